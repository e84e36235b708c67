"""From a log to a version: both networks, the seed, and the figures for its card."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from mtlkt.columns import Columns
from mtlkt.events import Event
from mtlkt.model import PRIOR, Model
from mtlkt.networks.config import RISK
from mtlkt.networks.files import networks_of
from mtlkt.networks.inference import make_ready
from mtlkt.networks.stepping import Stepper
from mtlkt.records import RISKS
from mtlkt.statistics import Seed
from trainer.fitting.episodes import OpenRows, open_rows
from trainer.fitting.knowledge import fit_knowledge
from trainer.fitting.log import VALIDATION, Pass, TrainingLog
from trainer.fitting.loop import Progress, pick_device
from trainer.fitting.risk import choose_thresholds, fit_risk
from trainer.fitting.scores import summary
from trainer.fitting.settings import FitSettings, TooLittleData

MIN_ANSWERS = 50
Scores = dict[str, tuple[np.ndarray, np.ndarray, np.ndarray | None]]


@dataclass
class Fitted:
    model: Model
    seed: Seed
    figures: dict[str, Any]
    last_pass: Pass
    validation_rows: OpenRows

    def score(self, model: Model) -> Scores:
        """For each prediction, on the validation students: the rows of the log, their labels and the model's word."""
        folded, order, answers = self.last_pass.folded, self.last_pass.order, self.last_pass.validation_answers
        chances = model.knowledge.predict(folded, answers) if len(answers) else np.empty(0)
        scores: Scores = {"p_correct": (order[answers], folded.columns.rows["correct"][answers] != 0, chances)}
        rows = self.validation_rows
        risks = model.risk.predict(folded, rows.events) if model.risk and len(rows) else None
        for risk, name in enumerate(RISKS):
            scores[name] = order[rows.events], rows.labels[:, risk], None if risks is None else risks[:, risk]
        return scores


def fit(
    events: Iterable[Event] | Columns,
    settings: FitSettings | None = None,
    *,
    start: Model | None = None,
    fresh: np.ndarray | None = None,
    seed: Seed | None = None,
    progress: Progress | None = None,
) -> Fitted:
    """Train on all but the validation students, who choose the weights, the calibration and the thresholds.

    With `start`, go on from its weights, mostly on the rows marked `fresh`. `seed` holds sums from before the log.
    """
    settings = settings or FitSettings()
    device, random = pick_device(settings.device), np.random.default_rng(settings.seed)
    old_knowledge, old_risk = networks_of(start or PRIOR)
    if old_knowledge is None or old_knowledge.config != settings.knowledge:
        old_knowledge = old_risk = fresh = None
    columns = events if isinstance(events, Columns) else Columns.of(events)
    log = TrainingLog(columns, settings.rules, random, fresh, seed)
    if (answers := len(log.current.training_answers)) < MIN_ANSWERS:
        raise TooLittleData(f"the log has {answers} answers to train on, and a model needs at least {MIN_ANSWERS}")

    def reporter(stage: str) -> Callable[[float], None]:
        return lambda share: progress(stage, round(share * 1000), 1000) if progress else None

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        knowledge, curve = fit_knowledge(log, settings, old_knowledge, device, reporter("Knowledge"))
        make_ready(knowledge)
        current = log.current
        model = Model("unnamed", knowledge, rules=settings.rules)
        figures = _describe(current) | {"knowledge": {"curve": curve, **knowledge.tasks}}
        rows = open_rows(current.folded, settings.rules)
        held_out = rows.take(current.groups[rows.events] == VALIDATION)
        try:
            if not settings.risks:
                raise TooLittleData("they were not asked for")
            if old_risk is None or old_risk.config != RISK[settings.preset] or start.rules != settings.rules:  # type: ignore[union-attr]
                old_risk, current = None, replace(current, fresh=np.ones_like(current.fresh))
            network, curve = fit_risk(current, rows, settings, old_risk, device, random, reporter("Risks"))
        except TooLittleData as error:
            figures["risks"] = {"reason": f"risks are null: {error}"}
        else:
            make_ready(network)
            stepper = Stepper(network)
            risks = stepper.predict(current.folded, held_out.events) if len(held_out) else np.empty((0, len(RISKS)))
            thresholds, promises = choose_thresholds(held_out, risks, settings.alert_precision)
            model = replace(model, risk=stepper, thresholds=thresholds)
            figures["risks"] = {"curve": curve, "alerts": promises}

    fitted = Fitted(model, log.seed(), figures, current, held_out)
    figures["validation"] = {
        name: summary(labels, chances) for name, (_, labels, chances) in fitted.score(model).items()
    }
    return fitted


def _describe(current: Pass) -> dict[str, Any]:
    columns, students = current.folded.columns, current.folded.desk.slots["student"]
    return {
        "data": {
            "events": len(columns),
            "answers": len(current.folded.answers),
            "students": len(current.folded.desk.students),
            "validation_students": len(np.unique(students[current.groups == VALIDATION])),
            "questions": int(np.count_nonzero(np.unique(columns.rows["question"]))),
            "skills": len(np.unique(columns.skills)),
        }
    }
