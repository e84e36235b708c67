"""Rows in memory in front of RocksDB, for a table that can be made again: from a changelog, a log or a file."""

from collections.abc import Collection, Iterator
from itertools import islice, repeat
from typing import Any

from mtlkt.table import Rows
from streams.rocks import RocksTable

MEMORY_BYTES = 256 << 20  # For all the partitions of a worker.
MOST_WAITING = 50_000  # Rows. Writing these takes about a tenth of a second.
_PART_ROWS = 10_000
_ROW_OVERHEAD = 220  # Two bytes objects, and their places in two dictionaries.
_UNKNOWN: Any = object()  # None is a row that is known not to exist.


class BufferedTable:
    """Keeps the rows that were read or written. One that changes many times while it waits costs RocksDB one write.

    If the disk's copy is `kept` after a crash, few rows wait and all are written together: the disk always holds the
    table as it was after some whole `write`. If not, they wait for as long as there is memory.
    """

    def __init__(self, disk: RocksTable, memory_bytes: int, *, kept: bool = True) -> None:
        self.disk, self.memory_bytes, self._kept = disk, memory_bytes, kept
        self._rows: Rows = {}
        self._waiting: Rows = {}
        self._most_bytes = 0  # A bound: it counts a row again each time that it changes.
        self._holds_all = disk.last_key() is None

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        if self._holds_all:
            return list(map(self._rows.get, keys))
        rows = list(map(self._rows.get, keys, repeat(_UNKNOWN)))
        if places := [place for place, row in enumerate(rows) if row is _UNKNOWN]:
            missing = [keys[place] for place in places]
            found = self.disk.get(missing)
            for place, row in zip(places, found, strict=True):
                rows[place] = row
            self._rows.update(zip(missing, found, strict=True))
            self._count(found)
        return rows

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        self.spill()
        return self.disk.scan(start, stop)

    def write(self, rows: Rows) -> None:
        self._rows.update(rows)
        self._waiting.update(rows)
        if self._kept and len(self._waiting) > MOST_WAITING:
            self.spill()
        self._count(rows.values())

    def spill(self) -> None:
        """Give RocksDB the rows that wait."""
        if not self._kept:
            rows = iter(self._waiting.items())
            while part := list(islice(rows, _PART_ROWS)):  # RocksDB copies a write twice.
                self.disk.write(part)
        elif self._waiting:
            self.disk.write(self._waiting)
        self._waiting.clear()

    def _count(self, added: Collection[bytes | None]) -> None:
        self._most_bytes += _size(added)
        room = self.memory_bytes - _ROW_OVERHEAD * len(self._rows)
        if self._most_bytes > room:
            self._most_bytes = _size(self._rows.values())
            if self._most_bytes > room - self.memory_bytes / 4:
                self.spill()
                self._rows.clear()
                self._most_bytes, self._holds_all = 0, False


def _size(rows: Collection[bytes | None]) -> int:
    return sum(map(len, filter(None, rows)))
