"""Where the tracker's rows live, as the tracker sees it. Engines bring RocksDB; a notebook gets a dictionary."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from typing import Protocol

Rows = dict[bytes, bytes | None]  # None deletes the row.
_FEW = 50_000  # Written keys. To place more costs as much as to sort all.


class Table(Protocol):
    """The tracker only reads. It returns the rows that changed, and their owner commits them."""

    def get(self, keys: list[bytes]) -> list[bytes | None]: ...

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The rows with `start <= key < stop`, in order."""
        ...


class MemoryTable:
    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}  # Change them with `write`.
        self._ordered: list[bytes] | None = None  # The keys, as of the last scan.
        self._written: set[bytes] = set()  # Since then.

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self.rows.get, keys))

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        ordered = self._in_order()
        found = ordered[bisect_left(ordered, start) : bisect_left(ordered, stop)]
        return iter([(key, self.rows[key]) for key in found])

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        if self._ordered is not None:
            self._written.update(rows)
            if len(self._written) > _FEW:
                self._ordered, self._written = None, set()
        for key, row in rows.items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row

    def _in_order(self) -> list[bytes]:
        """The order outlasts a few changes, as when reads and single events take turns."""
        ordered = self._ordered = sorted(self.rows) if self._ordered is None else self._ordered
        for key in self._written:
            ordered[bisect_left(ordered, key) : bisect_right(ordered, key)] = [key] * (key in self.rows)
        self._written.clear()
        return ordered
