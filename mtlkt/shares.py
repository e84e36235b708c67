"""What each table is known to hold about each question, skill or assignment, so that an event need not read it again.

Every table has rows for the whole question bank. In a large one, reading those costs as much as reading the student.
"""

import numpy as np

from mtlkt.fold.layout import SUMS
from mtlkt.table import Table

MEMORY_BYTES = 256 << 20  # For all the tables of a tracker.

# One for each slot of the totals, as far as the memory goes. All zeros is an id of which nothing is known.
ENTRY = np.dtype(
    [
        ("sums", "<f8", (SUMS.itemsize // 8,)),  # The table's own.
        ("has_sums", "?"),
        ("tags", "<u8"),  # A hash of the template and skills that the question's latest event named.
    ],
    align=True,
)
_NONE = np.zeros(0, ENTRY)


class Shares:
    """Like the totals, they run ahead of a table until its batch is committed. No one else may change those rows."""

    def __init__(self) -> None:
        self._entries: dict[Table, np.ndarray] = {}

    def of(self, table: Table, slots: int) -> np.ndarray:
        """The table's entries, for totals with so many slots. Each table gets an equal part of the memory."""
        self._entries.setdefault(table, _NONE)
        size = max(min(slots, MEMORY_BYTES // ENTRY.itemsize // len(self._entries)), 1)
        for each, old in self._entries.items():
            if len(old) != size:
                new = self._entries[each] = np.zeros(size, ENTRY)
                new[: len(old)] = old[:size]
        return self._entries[table]

    def forget(self, table: Table) -> None:
        self._entries.pop(table, None)
