"""Where the tracker's rows live, as the tracker sees it. Engines bring RocksDB; a notebook gets a dictionary."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping
from typing import Protocol

Rows = dict[bytes, bytes | None]  # None deletes the row.
_FEW = 100


class Table(Protocol):
    """The tracker only reads. It returns the rows that changed, and their owner commits them."""

    def get(self, keys: list[bytes]) -> list[bytes | None]: ...

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The rows with `start <= key < stop`, in order."""
        ...


class MemoryTable:
    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}  # Change them with `write`.
        self._ordered: list[bytes] | None = None  # The keys, once a scan has needed them.

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self.rows.get, keys))

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        if self._ordered is None:
            self._ordered = sorted(self.rows)
        found = self._ordered[bisect_left(self._ordered, start) : bisect_left(self._ordered, stop)]
        return iter([(key, self.rows[key]) for key in found])

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        if self._ordered is not None:
            self._reorder(rows)
        for key, row in rows.items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row

    def _reorder(self, rows: Mapping[bytes, bytes | None]) -> None:
        """Keep the order through a few changes, as when reads and single events take turns."""
        moved = [key for key, row in rows.items() if (key in self.rows) == (row is None)]
        if self._ordered is None or len(moved) > _FEW:
            self._ordered = None
            return
        for key in moved:
            if key in self.rows:
                del self._ordered[bisect_left(self._ordered, key)]
            else:
                insort(self._ordered, key)
