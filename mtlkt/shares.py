"""What each table is known to hold about each question, skill or assignment, so that an event need not read it again.

Every table has rows for the whole question bank. In a large one, reading those costs as much as reading the student.
"""

from typing import NamedTuple

import numpy as np

from mtlkt.fold.layout import SUMS
from mtlkt.jit import kernel
from mtlkt.table import Table

SUMS_BYTES, TAGS_BYTES = 320 << 20, 32 << 20  # For all the tables of a tracker: 12 tables of 200,000 questions.

# Most sums are counts, and a table's own count for one question is small. An id with a larger one is not kept.
_REAL_NAMES = "weight pull residual after_wrong_residual crowd slope slope_weight log_time log_time_squares"
_REALS = np.array([SUMS.fields[name][1] // 8 for name in _REAL_NAMES.split()])  # type: ignore[index]
_COUNTS = np.setdiff1d(np.arange(SUMS.itemsize // 8), _REALS)
_OWN_SUMS = np.dtype([("reals", "f8", len(_REALS)), ("counts", "u2", len(_COUNTS)), ("known", "?")], align=True)


class Share(NamedTuple):
    """Each array goes by the slots of the totals, as far as its memory does. Zeros mean that nothing is known."""

    sums: np.ndarray  # The table's own, for `recall_sums` and `keep_sums`.
    tags: np.ndarray  # A hash of the template and skills that the question's latest event named.


class Shares:
    """Like the totals, they run ahead of a table until its batch is committed. No one else may change those rows."""

    def __init__(self) -> None:
        self._shares: dict[Table, Share] = {}
        self._slots = 0

    def of(self, table: Table, slots: int) -> Share:
        """For totals with so many slots. Each table gets an equal part of the memory."""
        if table not in self._shares or slots != self._slots:
            self._slots = slots
            self._shares.setdefault(table, Share(np.zeros(0, _OWN_SUMS), np.zeros(0, np.uint64)))
            for each, (sums, tags) in self._shares.items():
                self._shares[each] = Share(self._fitted(sums, SUMS_BYTES), self._fitted(tags, TAGS_BYTES))
        return self._shares[table]

    def forget(self, table: Table) -> None:
        self._shares.pop(table, None)
        self._slots = 0  # The others may now grow.

    def _fitted(self, old: np.ndarray, memory_bytes: int) -> np.ndarray:
        size = max(min(self._slots, memory_bytes // old.itemsize // len(self._shares)), 1)
        if size == len(old):
            return old
        new = np.zeros(size, old.dtype)
        new[: len(old)] = old[:size]
        return new


@kernel
def recall_sums(held: np.ndarray, slots: np.ndarray, sums: np.ndarray, unknown: np.ndarray) -> int:
    """Fill in a row of `sums` for each slot that is known. List the places of the others, and return their number."""
    count = 0
    for i in range(len(slots)):
        if slots[i] < len(held) and held[slots[i]].known:
            entry = held[slots[i]]
            for j in range(len(_REALS)):
                sums[i, _REALS[j]] = entry.reals[j]
            for j in range(len(_COUNTS)):
                sums[i, _COUNTS[j]] = entry.counts[j]
        else:
            unknown[count] = i
            count += 1
    return count


@kernel
def keep_sums(held: np.ndarray, slots: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(slots)):
        if slots[i] < len(held):
            entry, is_exact = held[slots[i]], True
            for j in range(len(_REALS)):
                entry.reals[j] = sums[i, _REALS[j]]
            for j in range(len(_COUNTS)):
                entry.counts[j] = np.int64(sums[i, _COUNTS[j]])
                is_exact &= entry.counts[j] == sums[i, _COUNTS[j]]
            entry.known = is_exact
