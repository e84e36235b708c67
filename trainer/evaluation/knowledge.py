"""Judging `p_correct`: every contender on the same held-out answers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from mtlkt.fold.step import Folded
from trainer.evaluation.contender import Contender, Learned, Training
from trainer.evaluation.metrics import Sample
from trainer.evaluation.pool import Figures, Pool, calibration_curve, roc_curve, score
from trainer.fitting.loop import Curve
from trainer.fitting.scores import auc

METRICS = ("auc", "accuracy", "rmse", "log_loss", "calibration_error")
EARLY_ANSWERS = 10
HISTORY_EDGES = (0, 1, 3, 10, 30, 100, 300, 1000, 2**31)


class KnowledgeTrials:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        self.contenders, self.rows, self.chances = contenders, Pool(), Pool()
        self.curves: dict[str, list[Curve]] = {contender.name: [] for contender in contenders}
        self.folds: list[dict[str, float | None]] = []

    def add(self, training: Training, folded: Folded, learn: Callable[[Contender], Learned]) -> np.ndarray:
        """Judge one fold, and return the first contender's chances."""
        rows, results = folded.columns.rows[folded.answers], folded.out.results[folded.answers]
        labels, chances = rows["correct"] != 0, {}
        for contender in self.contenders:
            learned = learn(contender)
            chances[contender.name] = learned.predictor.predict(folded, folded.answers).astype(np.float64)
            self.curves[contender.name].append(learned.curve)
        self.chances.add(chances)
        self.folds.append({name: auc(labels, values) for name, values in chances.items()})
        is_new = (rows["question"] != 0) & ~np.isin(rows["question"], training.columns.rows["question"])
        self.rows.add(
            {
                "student": rows["student"].copy(),
                "label": labels,
                "first": results["first"] != 0,
                "history": results["answers"].copy(),
                "new": is_new,
            }
        )
        return chances[self.contenders[0].name]

    def figures(self, sample_of: Callable[[np.ndarray, np.ndarray], Sample]) -> Figures:
        whole, history = sample_of(self.rows["student"], self.rows["label"]), self.rows["history"]
        scored = partial(self._score, whole)
        slices = {
            "all": np.ones(len(history), bool),
            "first_attempts": self.rows["first"],
            "first_ten_answers": history < EARLY_ANSWERS,
            "new_questions": self.rows["new"],
        }
        return {
            "models": {contender.name: contender.describe() for contender in self.contenders},
            "slices": {name: scored(chosen, METRICS) for name, chosen in slices.items()},
            "by_history": [
                {"least": low, "most": min(high - 1, int(history.max()))}
                | scored((low <= history) & (history < high), ("auc", "accuracy"))
                for low, high in pairwise(HISTORY_EDGES)
                if low <= history.max()
            ],
            "auc_by_fold": self.folds,
            "roc": {name: roc_curve(whole.labels, self.chances[name]) for name in self.curves},
            "calibration": {name: calibration_curve(whole.labels, self.chances[name]) for name in self.curves},
            "training": {name: curves for name, curves in self.curves.items() if any(curves)},
        }

    def _score(self, whole: Sample, chosen: np.ndarray, metrics: Sequence[str]) -> Figures:
        sample = whole.take(chosen)

        def measure(name: str) -> dict[str, np.ndarray]:
            chances = self.chances[name][chosen]
            return {metric: getattr(sample, metric)(chances) for metric in metrics}

        return score(sample, self.contenders, measure)
