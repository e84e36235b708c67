"""Metrics, each computed for the students as they are and for many resamples of them.

A metric is an array: place 0 is its value, and the rest are its values in the resamples. NaN where it has none.
"""

from dataclasses import dataclass

import numpy as np

from mtlkt.jit import kernel

RESAMPLES = 500
BINS = 10
Estimate = dict[str, float] | None  # Its value, and the low and high ends of its 95% interval.


def resample(students: int, seed: int) -> np.ndarray:
    """[students, 1 + RESAMPLES]: how often each student is drawn. All models meet the same draws."""
    random, draws = np.random.default_rng(seed), np.ones((students, 1 + RESAMPLES))
    for column in range(1, 1 + RESAMPLES):
        draws[:, column] = np.bincount(random.integers(students, size=students), minlength=students)
    return draws


def estimate(metric: np.ndarray) -> Estimate:
    resampled = metric[1:][np.isfinite(metric[1:])]
    if not np.isfinite(metric[0]) or not len(resampled):
        return None
    low, high = np.quantile(resampled, (0.025, 0.975))
    return {"value": float(metric[0]), "low": float(low), "high": float(high)}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom != 0)


def equal_bins(chances: np.ndarray) -> list[np.ndarray]:
    return np.array_split(chances.argsort(kind="stable"), BINS)


@dataclass
class Sample:
    """Some rows, with what happened in each. A student's rows are drawn together, because they are alike."""

    draws: np.ndarray
    students: np.ndarray
    labels: np.ndarray

    def take(self, chosen: np.ndarray) -> "Sample":
        return Sample(self.draws, self.students[chosen], self.labels[chosen])

    def describe(self) -> dict[str, int]:
        return {"rows": len(self.labels), "students": len(np.unique(self.students)), "positive": int(self.labels.sum())}

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.students, values, len(self.draws)) @ self.draws

    def mean(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.total(values), self.total(np.ones(len(values))))

    def auc(self, chances: np.ndarray) -> np.ndarray:
        order, sums = chances.argsort(), np.zeros((5, self.draws.shape[1]))
        _rank(chances[order].astype(np.float64), self.labels[order], self.students[order], self.draws, sums)
        return _ratio(sums[0], sums[1] * sums[2])

    def accuracy(self, chances: np.ndarray) -> np.ndarray:
        return self.mean((chances >= 0.5) == self.labels)

    def rmse(self, chances: np.ndarray) -> np.ndarray:
        return np.sqrt(self.mean((chances - self.labels) ** 2))

    def log_loss(self, chances: np.ndarray) -> np.ndarray:
        return self.mean(-np.log(np.where(self.labels, chances, 1 - chances).clip(1e-7)))

    def calibration_error(self, chances: np.ndarray) -> np.ndarray:
        """The mean gap between chance and outcome, over ten bins of equal count.

        Resampling adds noise, and noise widens every gap, so the resamples are moved back to centre on the value.
        """
        gaps = chances - self.labels
        by_student = [np.bincount(self.students[rows], gaps[rows], len(self.draws)) for rows in equal_bins(chances)]
        errors = _ratio(abs(np.stack(by_student) @ self.draws).sum(0), self.total(np.ones(len(gaps))))
        errors[1:] = (errors[1:] - np.nanmedian(errors[1:]) + errors[0]).clip(0)
        return errors

    def kappa(self, decisions: np.ndarray) -> np.ndarray:
        counts = map(self.total, (decisions & self.labels, decisions, self.labels, np.ones(len(decisions))))
        return _kappa(*counts)


def _kappa(hits: np.ndarray, flagged: np.ndarray, positive: np.ndarray | int, rows: np.ndarray | int) -> np.ndarray:
    """Cohen's."""
    return _ratio(2.0 * (hits * rows - flagged * positive), flagged * (rows - positive) + positive * (rows - flagged))


def best_kappa_threshold(labels: np.ndarray, chances: np.ndarray) -> float | None:
    """Rows at or above it are flagged. None where the labels are all alike."""
    if not 0 < labels.sum() < len(labels):
        return None
    thresholds, slots = np.unique(chances, return_inverse=True)
    hits, flagged = (np.bincount(slots, weights)[::-1].cumsum()[::-1] for weights in (labels, None))
    return float(thresholds[_kappa(hits, flagged, labels.sum(), len(labels)).argmax()])


@kernel
def _rank(chances: np.ndarray, labels: np.ndarray, students: np.ndarray, draws: np.ndarray, sums: np.ndarray) -> None:
    """Over sorted rows, count the pairs of a positive and a negative that are in order. A tie is half of one."""
    in_order, negatives, positives, tied_negatives, tied_positives = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(chances)):
        tied, drawn = tied_positives if labels[i] else tied_negatives, draws[students[i]]
        for r in range(len(drawn)):
            tied[r] += drawn[r]
        if i + 1 == len(chances) or chances[i + 1] != chances[i]:
            for r in range(len(drawn)):
                in_order[r] += tied_positives[r] * (negatives[r] + 0.5 * tied_negatives[r])
                negatives[r] += tied_negatives[r]
                positives[r] += tied_positives[r]
                tied_negatives[r] = tied_positives[r] = 0.0
