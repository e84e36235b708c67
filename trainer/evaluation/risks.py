"""Judging both risks, on the rows after which a held-out student's episode was still open."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.records import RISKS
from trainer.evaluation.alerts import kept_promise, trade_off
from trainer.evaluation.contender import Contender, Learned, Training
from trainer.evaluation.metrics import Sample, best_kappa_threshold
from trainer.evaluation.pool import Figures, Pool, calibration_curve, roc_curve, score
from trainer.fitting.episodes import OpenRows, open_rows
from trainer.fitting.loop import Curve
from trainer.fitting.settings import TooLittleData

AFTER = (1, 3, 5)
SLICES = ("all", *(f"after_{problems}" for problems in AFTER))


def slices_of(folded: Folded, events: np.ndarray) -> np.ndarray:
    """[events, SLICES]. A problem counts from its first action: to pick its last would tell whether it was left."""
    first, problems = folded.out.results["first"][events] != 0, folded.out.episodes["problems"][events]
    return np.stack([np.ones(len(events), bool), *(first & (problems == count) for count in AFTER)], 1)


def flag(
    tuning_labels: np.ndarray, tuning_risks: np.ndarray, tuning_slices: np.ndarray, risks: np.ndarray
) -> np.ndarray:
    """[rows, RISKS, SLICES]: 1 at or above the threshold that gave the best kappa, else 0; -1 if there was none."""
    flags = np.empty((len(risks), len(RISKS), len(SLICES)), np.int8)
    for risk, part in np.ndindex(flags.shape[1:]):
        chosen = tuning_slices[:, part]
        threshold = best_kappa_threshold(tuning_labels[chosen, risk], tuning_risks[chosen, risk])
        flags[:, risk, part] = -1 if threshold is None else risks[:, risk] >= threshold
    return flags


class RiskTrials:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        self.contenders, self.rows, self.risks, self.flags = contenders, Pool(), Pool(), Pool()
        self.curves: dict[str, list[Curve]] = {contender.name: [] for contender in contenders}
        self.promises: list[Figures] = []
        self.reason: str | None = None  # Why the risks cannot be judged.
        self._episodes = 0

    def add(self, training: Training, folded: Folded, end: float, learn: Callable[[Contender], Learned]) -> None:
        rows, fitted = open_rows(folded, training.settings.rules, end), training.fitted
        if fitted.model.risk is None:
            self.reason = fitted.figures["risks"]["reason"].removeprefix("risks are null: ")
        if self.reason:
            return
        self.promises.append(fitted.figures["risks"]["alerts"])
        if not len(rows):
            return
        taught, tuning = training.current.folded, training.tuning_rows
        tuning_slices = slices_of(taught, tuning.events)
        for contender in self.contenders:
            try:
                learned = learn(contender)
            except TooLittleData as error:
                self.reason = f"{contender.title}: {error}"
                return
            risks = learned.predictor.predict(folded, rows.events).astype(np.float64)
            tuning_risks = learned.predictor.predict(taught, tuning.events).astype(np.float64)
            self.risks.add({contender.name: risks})
            self.flags.add({contender.name: flag(tuning.labels, tuning_risks, tuning_slices, risks)})
            self.curves[contender.name].append(learned.curve)

        self.rows.add(vars(replace(rows, episodes=rows.episodes + self._episodes)))
        self.rows.add(
            {
                "student": folded.columns.rows["student"][rows.events],
                "slices": slices_of(folded, rows.events),
                "fold": np.full(len(rows), len(self.promises) - 1),
                "thresholds": np.tile(fitted.model.thresholds, (len(rows), 1)),
            }
        )
        self._episodes += rows.episodes.max() + 1

    def figures(self, sample_of: Callable[[np.ndarray, np.ndarray], Sample]) -> Figures:
        if self.reason or not self._episodes:
            return {"reason": self.reason or "no held-out student has an episode whose outcome is known"}
        rows = OpenRows(*(self.rows[name] for name in OpenRows.__dataclass_fields__))
        return {
            "models": {contender.name: contender.describe() for contender in self.contenders},
            "episodes": len(np.unique(rows.episodes)),
            **{
                name: self._of_risk(risk, rows, sample_of(self.rows["student"], rows.labels[:, risk].copy()))
                for risk, name in enumerate(RISKS)
            },
            "training": {name: curves for name, curves in self.curves.items() if any(curves)},
        }

    def _of_risk(self, risk: int, rows: OpenRows, whole: Sample) -> Figures:
        plotted = {each.name: self.risks[each.name] for each in self.contenders if each.role in ("ours", "baseline")}
        alerting = rows.warnings(self.risks[self.contenders[0].name] >= self.rows["thresholds"], risk)
        promises = [promise[RISKS[risk]] for promise in self.promises]
        return {
            "episodes": len(np.unique(rows.episodes[whole.labels])),
            "slices": {name: self._score(whole, risk, part) for part, name in enumerate(SLICES)},
            "roc": {name: roc_curve(whole.labels, risks[:, risk]) for name, risks in plotted.items()},
            "calibration": {name: calibration_curve(whole.labels, risks[:, risk]) for name, risks in plotted.items()},
            "trade_off": {name: trade_off(rows.warnings(risks, risk)) for name, risks in plotted.items()},
            "alerts": kept_promise(alerting, whole, self.rows["fold"], promises),
        }

    def _score(self, whole: Sample, risk: int, part: int) -> Figures:
        chosen = self.rows["slices"][:, part]
        sample = whole.take(chosen)

        def measure(name: str) -> dict[str, np.ndarray]:
            risks, flags = self.risks[name][chosen, risk], self.flags[name][chosen, risk, part]
            return {
                "auc": sample.auc(risks),
                "kappa": sample.kappa(flags == 1) * (np.nan if flags.min() < 0 else 1),
                "calibration_error": sample.calibration_error(risks),
            }

        return score(sample, self.contenders, measure)
