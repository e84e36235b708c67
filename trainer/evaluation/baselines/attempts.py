"""A log as the classic models see it: who tried what, and whether it was right."""

from functools import cached_property

import numpy as np

from mtlkt.columns import runs
from mtlkt.fold.step import Folded
from mtlkt.index import combine, number


class Attempts:
    """Some events of a folded log, in its order. An event with no skill has its assignment or question as one."""

    def __init__(self, folded: Folded, events: np.ndarray) -> None:
        columns, rows = folded.columns, folded.columns.rows[events]
        self.events, self.students, self.correct = events, rows["student"].copy(), rows["correct"] != 0
        self.first = folded.out.results["first"][events] != 0  # Of its problem. That is known before the answer.

        # One entry for each skill of each attempt.
        self.counts = np.maximum(rows["skill_count"], 1).astype(np.int64)
        self.starts = self.counts.cumsum() - self.counts
        self.owners = np.arange(len(events)).repeat(self.counts)
        self.skills, self.tagged = rows["unit"][self.owners], rows["skill_count"][self.owners] > 0
        self.places = runs(columns.skill_at[events], rows["skill_count"])  # Of the tagged ones, in `columns.skills`.
        self.skills[self.tagged] = columns.skills[self.places]

        self.main_skills = self.skills[self.starts]
        self.questions = np.where(rows["question"] != 0, rows["question"], self.main_skills)

    @classmethod
    def problems(cls, folded: Folded) -> "Attempts":
        """Each problem's first action. One that asks for help is wrong."""
        return cls(folded, folded.out.results["first"].nonzero()[0])

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def pairs(self) -> np.ndarray:
        """For each entry, a number for its student and skill."""
        return number(combine(self.students[self.owners], self.skills))[0]

    def mean_over_skills(self, entries: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, entries, len(self)) / self.counts

    def find(self, events: np.ndarray) -> np.ndarray:
        return self.events.searchsorted(events)


def sums_before(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the sum of the values of the earlier rows with the same key."""
    order = keys.argsort(kind="stable")
    running = values[order].cumsum() - values[order]
    sums = np.empty_like(running)
    sums[order] = running - running[keys[order].searchsorted(keys[order])]
    return sums
