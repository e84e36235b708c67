"""A log made ready for training: who is held out, and the fold that gives each row its inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtlkt.columns import Columns
from mtlkt.fold.step import Folded, fold
from mtlkt.index import number
from mtlkt.rules import EpisodeRules
from mtlkt.state.workspace import Workspace
from mtlkt.statistics import Seed, Statistics
from mtlkt.table import MemoryTable

GROUPS = 4  # Of training students. Each is trained with the Phi and the typed answers of the other three.
VALIDATION = GROUPS


def is_validation(students: np.ndarray) -> np.ndarray:
    """One student in ten, by the hash in `Columns.rows["student"]`: the same ones in every log and every round."""
    return students % np.uint64(10) == 0


def group_of(students: np.ndarray) -> np.ndarray:
    return np.where(
        is_validation(students), VALIDATION, (students // np.uint64(10) % np.uint64(GROUPS)).astype(np.int64)
    )


def fold_all(columns: Columns, rules: EpisodeRules, statistics: Statistics | None = None) -> Folded:
    """Fold a whole log in its own order, from no state."""
    return fold(columns, Workspace(columns, MemoryTable(), statistics or Statistics()).desk, rules)


@dataclass
class Pass:
    """One fold of the log: training students one after another, then the validation students."""

    folded: Folded
    order: np.ndarray  # Each row's place in the columns that were given.
    statistics: Statistics
    fresh: np.ndarray

    @cached_property
    def groups(self) -> np.ndarray:
        return group_of(self.folded.columns.rows["student"])

    @cached_property
    def validation_answers(self) -> np.ndarray:
        return self.folded.answers[self.groups[self.folded.answers] == VALIDATION]

    @cached_property
    def training_answers(self) -> np.ndarray:
        return self.folded.answers[self.groups[self.folded.answers] != VALIDATION]


class TrainingLog:
    """Each pass takes the students in a new order, so a row meets other statistics in every epoch.

    They always come from rows before it, and never hold its own student's later answers.
    """

    def __init__(
        self,
        columns: Columns,
        rules: EpisodeRules,
        random: np.random.Generator,
        fresh: np.ndarray | None,
        seed: Seed | None,
    ) -> None:
        self.columns, self.rules, self.random = columns, rules, random
        ids = columns.rows["id"]
        slots, firsts = number(ids)
        self._kept = ((ids == 0) | (firsts[slots] == np.arange(len(ids)))).nonzero()[0]  # Not the repeats.
        self._students, firsts = number(columns.rows["student"][self._kept])
        self._held_out = is_validation(columns.rows["student"][self._kept[firsts]])
        self._last_ranks = random.random(len(firsts)) + 1
        self._fresh = np.ones(len(columns), bool) if fresh is None else fresh
        # Sums that hold this log's own answers would show a row its label.
        self._seed = None if seed is None or seed.holds(ids).any() else seed
        self.refold()

    def refold(self) -> Pass:
        vars(self).pop("current", None)  # Free the last pass first: it is most of the memory.
        ranks = np.where(self._held_out, self._last_ranks, self.random.random(len(self._held_out)))
        order = self._kept[ranks.argsort().argsort()[self._students].argsort(kind="stable")]
        statistics = Statistics(self._seed)
        self.current = Pass(
            fold_all(self.columns.take(order), self.rules, statistics), order, statistics, self._fresh[order]
        )
        return self.current

    def seed(self) -> Seed:
        statistics = self.current.statistics
        return statistics.to_seed(np.concatenate([statistics.seed.event_ids, self.columns.rows["id"]]))
