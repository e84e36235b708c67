"""Gathering the held-out rows of every fold, and scoring each contender on a slice of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from trainer.evaluation.contender import Contender
from trainer.evaluation.metrics import Sample, equal_bins, estimate

LEAST_STUDENTS, LEAST_OF_AN_OUTCOME = 5, 10  # A smaller slice gets no figures.
ROC_POINTS = 100
Figures = dict[str, Any]


class Pool:
    """Named arrays, each joined from the folds' parts."""

    def __init__(self) -> None:
        self._parts: dict[Any, list[np.ndarray]] = defaultdict(list)

    def add(self, arrays: Mapping[Any, np.ndarray]) -> None:
        for name, array in arrays.items():
            self._parts[name].append(array)

    def __getitem__(self, name: Any) -> np.ndarray:
        if len(parts := self._parts[name]) > 1:
            parts[:] = [np.concatenate(parts)]
        return parts[0]


def is_enough(sample: Sample) -> bool:
    size = sample.describe()
    rarer = min(size["positive"], size["rows"] - size["positive"])
    return size["students"] >= LEAST_STUDENTS and rarer >= LEAST_OF_AN_OUTCOME


def score(sample: Sample, contenders: Sequence[Contender], measure: Callable[[str], dict[str, np.ndarray]]) -> Figures:
    """`measure` gives a contender's metrics on the sample. Differences in AUC are taken within each resample."""
    if not is_enough(sample):
        return sample.describe() | {"models": None}
    metrics = {contender.name: measure(contender.name) for contender in contenders}
    for contender in contenders:
        if contender.against:
            metrics[contender.name]["auc_difference"] = (
                metrics[contender.name]["auc"] - metrics[contender.against]["auc"]
            )
    models = {name: {key: estimate(values) for key, values in own.items()} for name, own in metrics.items()}
    return sample.describe() | {"models": models}


def roc_curve(labels: np.ndarray, chances: np.ndarray) -> Figures:
    """Evenly spaced points along it."""
    slots = np.unique(-chances, return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(slots, kind).cumsum()) / max(kind.sum(), 1) for kind in (~labels, labels))
    along = false + true
    chosen = np.unique(along.searchsorted(np.linspace(0, along[-1], ROC_POINTS)))
    return {"false_positive_rate": false[chosen].tolist(), "true_positive_rate": true[chosen].tolist()}


def calibration_curve(labels: np.ndarray, chances: np.ndarray) -> Figures:
    bins = [rows for rows in equal_bins(chances) if len(rows)]
    return {
        "predicted": [float(chances[rows].mean()) for rows in bins],
        "observed": [float(labels[rows].mean()) for rows in bins],
    }
