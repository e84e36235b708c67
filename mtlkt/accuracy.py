"""The latest predictions beside their answers. They are in memory only, and name nobody."""

from typing import NamedTuple

import numpy as np

LATEST = 10_000
BINS = 1000


class Observed(NamedTuple):
    """What monitoring counts of a batch."""

    actions: np.ndarray  # These three are for each event.
    has_question: np.ndarray  # 0 for all but answers.
    question_count: np.ndarray  # 0 if nobody had met the question.
    chances: np.ndarray  # These two are for each answer that the seed does not hold.
    correct: np.ndarray


class Scoreboard:
    def __init__(self) -> None:
        self._cells = np.zeros(LATEST, np.int64)  # 2 * the bin of p_correct + correct
        self._count = 0

    def add(self, chances: np.ndarray, correct: np.ndarray) -> None:
        cells = (2 * np.minimum(chances * BINS, BINS - 1).astype(np.int64) + correct)[-LATEST:]
        self._cells.put(np.arange(self._count, self._count + len(cells)), cells, mode="wrap")
        self._count = min(self._count + len(cells), LATEST + (self._count + len(cells)) % LATEST)

    def counts(self) -> np.ndarray:
        """[BINS, 2]: the wrong and the right answers at each `p_correct`. Those of several trackers add up."""
        return np.bincount(self._cells[: self._count], minlength=2 * BINS).reshape(BINS, 2)
