"""Judging alerts: an episode gets at most one, at the first row that reaches the threshold while there is time."""

from dataclasses import replace

import numpy as np

from trainer.evaluation.metrics import Sample, estimate
from trainer.evaluation.pool import Figures
from trainer.fitting.thresholds import MIN_ALERTS, Warnings

POINTS = 30


def _peaks(warnings: Warnings) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's first row, and its highest risk."""
    _, firsts, episodes = np.unique(warnings.episodes, return_index=True, return_inverse=True)
    peaks = np.zeros(len(firsts))
    np.maximum.at(peaks, episodes, warnings.risks)
    return firsts, peaks


def trade_off(warnings: Warnings) -> list[Figures]:
    """Precision, recall and lead, from the highest threshold that gives enough alerts down to the lowest."""
    peaks = np.sort(_peaks(warnings)[1])[::-1]
    if (count := np.count_nonzero(peaks)) < MIN_ALERTS:
        return []
    thresholds = np.unique(peaks[np.geomspace(MIN_ALERTS, count, POINTS).round().astype(int) - 1])
    return [warnings.at(threshold) for threshold in thresholds[::-1]]


def kept_promise(alerting: Warnings, rows: Sample, folds: np.ndarray, promises: list[Figures]) -> Figures:
    """What each fold's version promised, and what held-out students got. The risk is 1 where it would alert, else 0."""

    def got(chosen: np.ndarray | bool) -> Figures:
        own = replace(alerting, risks=alerting.risks * chosen, labels=alerting.labels & chosen)
        return {key: value for key, value in own.at(1).items() if key != "threshold"}

    by_fold = [{"promised": promise, "got": got(folds == fold)} for fold, promise in enumerate(promises)]
    firsts, peaks = _peaks(alerting)
    episodes, alerted = rows.take(firsts), peaks > 0
    promised = sum(fold["got"]["alerts"] * (fold["promised"].get("precision") or 0) for fold in by_fold)
    return got(True) | {
        "promised_precision": promised / int(alerted.sum()) if alerted.any() else None,
        "precision": estimate(episodes.take(alerted).mean(episodes.labels[alerted])),
        "recall": estimate(episodes.take(episodes.labels).mean(alerted[episodes.labels])),
        "folds": by_fold,
    }
