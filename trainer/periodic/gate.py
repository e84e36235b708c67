"""Whether a candidate may replace the current version: both are scored on the same validation students."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mtlkt.records import RISKS
from trainer.fitting.scores import log_loss
from trainer.store import Verdict

LEAST_ROWS, LEAST_STUDENTS = 200, 5
RECENT_ROWS = 10_000  # If fewer than this are new, the latest before them are judged too.
LOSS_NOISE_CAP = 0.02  # As a share of the current log loss: no amount of noise excuses more.
CALIBRATION_NOISE_CAP = 0.02
NEGLIGIBLE = 0.001  # In either measure. An outcome that never happens has figures near 0, and no noise.
FORGETTING_CAP = 0.02  # As a share of the log loss on earlier answers.
_BINS, _RESAMPLES = 10, 200


class Scored(NamedTuple):
    """One prediction of one model."""

    rows: np.ndarray  # Places in the sample.
    labels: np.ndarray
    chances: np.ndarray | None  # None if the model does not make this prediction.


class Change(NamedTuple):
    current: float
    candidate: float
    allowed: float  # The rise that does not count as worse.

    @property
    def worse(self) -> bool:
        return not self.candidate <= self.current + self.allowed  # So NaN is worse.


def judge(
    candidate: Mapping[str, Scored],
    current: Mapping[str, Scored],
    against: str,
    students: np.ndarray,
    arrived: np.ndarray,
    fresh: np.ndarray,
) -> Verdict:
    """`students`, `arrived` and `fresh` (new since the current version) describe each event of the sample."""
    figures: dict[str, Any] = {}
    faults = []
    for name in "p_correct", *RISKS:
        (rows, labels, ours), theirs = candidate[name], current[name].chances
        by_arrival, who = np.lexsort((rows, arrived[rows])), students[rows]
        new, old = by_arrival[fresh[rows[by_arrival]]], by_arrival[~fresh[rows[by_arrival]]]
        recent = by_arrival[-max(RECENT_ROWS, len(new)) :]
        figures[name] = {"rows": len(recent), "students": len(np.unique(who[recent]))}
        if ours is None:
            faults += [] if theirs is None else [f"it has no {name}, and {against} has"]
        elif not _enough(who[recent]):
            faults += [] if name in RISKS else [f"{len(recent):,} answers of validation students are too few to judge"]
        else:
            changes = _compare(labels[recent], ours[recent], None if theirs is None else theirs[recent], who[recent])
            if name == "p_correct" and theirs is not None:
                # With no allowance here, a series of promotions cannot drift downhill.
                changes["log_loss"] = changes["log_loss"]._replace(allowed=0.0)
                changes |= _signs_of_spoiling(labels, ours, theirs, who, new, old[-RECENT_ROWS:])
            figures[name] |= {measure: change._asdict() for measure, change in changes.items()}
            faults += [_describe(name, measure, change) for measure, change in changes.items() if change.worse]
    reason = "; ".join(faults) or _describe("p_correct", "log_loss", Change(**figures["p_correct"]["log_loss"]))
    return Verdict(not faults, against, reason, figures)


def _signs_of_spoiling(
    labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray, who: np.ndarray, new: np.ndarray, old: np.ndarray
) -> dict[str, Change]:
    """A fault upstream spoils the validation students' answers too, and fitting those best is no merit.

    So the candidate must keep what was known of earlier answers, and know more of new ones than their frequency.
    """
    changes = {}
    if _enough(who[old]):
        before = log_loss(labels[old], theirs[old])
        changes["earlier_log_loss"] = Change(before, log_loss(labels[old], ours[old]), FORGETTING_CAP * before)
    if _enough(who[new]):
        blind = log_loss(labels[new], np.full(len(new), labels[new].mean()))
        changes["new_log_loss"] = Change(blind, log_loss(labels[new], ours[new]), 0.0)
    return changes


def _enough(who: np.ndarray) -> bool:
    return len(who) >= LEAST_ROWS and len(np.unique(who)) >= LEAST_STUDENTS


def _describe(name: str, measure: str, change: Change) -> str:
    note = " for a constant guess, so the new answers look like noise" if measure == "new_log_loss" else ""
    return f"{name} {measure.replace('_', ' ')} {change.candidate:.4f} against {change.current:.4f}{note}"


def _compare(labels: np.ndarray, ours: np.ndarray, theirs: np.ndarray | None, who: np.ndarray) -> dict[str, Change]:
    """A rise is allowed up to two standard errors, from resampling whole students, and never past its cap."""
    _, student = np.unique(who, return_inverse=True)
    count, random = int(student.max()) + 1, np.random.default_rng(0)

    def change(measure: Callable[..., np.ndarray], reference: np.ndarray, cap: float) -> Change:
        # Each measure is a sum of absolute totals over a number of rows, and a resample only reweights students.
        totals, sizes = [measure(labels, each, student, count) for each in (reference, ours)], np.bincount(student)

        def both(weights: np.ndarray) -> list[float]:
            return [float(np.abs(weights @ each).sum() / (weights @ sizes)) for each in totals]

        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
        noise = float(np.diff([both(draw) for draw in draws]).std())
        before, after = both(np.ones(count))
        return Change(before, after, max(NEGLIGIBLE, min(2 * noise, cap)))

    if theirs is None:  # A first risk meets the outcome's frequency in these very rows, which is calibrated.
        return {"log_loss": change(_loss_totals, np.full(len(labels), labels.mean()), np.inf)}
    return {
        "log_loss": change(_loss_totals, theirs, LOSS_NOISE_CAP * log_loss(labels, theirs)),
        "calibration_error": change(_error_totals, theirs, CALIBRATION_NOISE_CAP),
    }


def _losses(labels: np.ndarray, chances: np.ndarray) -> np.ndarray:
    chances = chances.astype(np.float64)
    return -np.log(np.clip(np.where(labels, chances, 1 - chances), 1e-7, 1))


def _loss_totals(labels: np.ndarray, chances: np.ndarray, student: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(student, _losses(labels, chances), count)[:, None]


def _error_totals(labels: np.ndarray, chances: np.ndarray, student: np.ndarray, count: int) -> np.ndarray:
    """Each student's predicted less observed successes, in each of ten bins of equal count."""
    bins = np.searchsorted(np.quantile(chances, np.arange(1, _BINS) / _BINS), chances)
    return np.bincount(student * _BINS + bins, chances.astype(np.float64) - labels, count * _BINS).reshape(count, _BINS)
