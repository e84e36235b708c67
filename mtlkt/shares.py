"""What each table is known to hold about each question, skill or assignment, so that an event need not read it again.

Every table has rows for the whole question bank. In a large one, reading those costs as much as reading the student.
"""

from typing import NamedTuple

import numpy as np

from mtlkt.fold.layout import SUMS
from mtlkt.table import Table

SUMS_BYTES, TAGS_BYTES = 224 << 20, 32 << 20  # For all the tables of a tracker.
_OWN_SUMS = np.dtype([("row", "<f8", (SUMS.itemsize // 8,)), ("known", "?")], align=True)


class Share(NamedTuple):
    """Each array goes by the slots of the totals, as far as its memory does. Zeros mean that nothing is known."""

    sums: np.ndarray  # The table's own.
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
