"""Where the tracker's rows live, as the tracker sees it. Engines bring RocksDB; a notebook gets a dictionary."""

from collections.abc import Iterator, Mapping
from typing import Protocol

Rows = dict[bytes, bytes | None]  # None deletes the row.


class Table(Protocol):
    """The tracker only reads. It returns the rows that changed, and their owner commits them."""

    def get(self, keys: list[bytes]) -> list[bytes | None]: ...

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The rows with `start <= key < stop`, in order."""
        ...


class MemoryTable:
    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self.rows.get, keys))

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        return iter(sorted((key, row) for key, row in self.rows.items() if start <= key < stop))

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        for key, row in rows.items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row
