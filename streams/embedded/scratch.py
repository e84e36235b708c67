"""Storage for a replay that keeps no state. It stays in memory while it is small, and does only what is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, TYPE_CHECKING

import msgspec

from mtlkt import keys
from mtlkt.records import Prediction
from mtlkt.table import Rows
from streams.embedded.state import Said
from streams.rocks import RocksTable

if TYPE_CHECKING:
    from mtlkt.tracker import Batch

MEMORY_BYTES = 256 << 20
_ROW_OVERHEAD = 150  # Two bytes objects and a dictionary's slot.

_encode = msgspec.json.Encoder().encode
_decode_many = msgspec.json.Decoder(list[Prediction]).decode
_decode_one = msgspec.json.Decoder(Prediction).decode


class BufferedTable:
    """A table whose writes wait in a dictionary, where a row that changes a thousand times costs RocksDB one."""

    def __init__(self, disk: RocksTable, memory_bytes: int) -> None:
        self._disk, self._memory_bytes = disk, memory_bytes
        self._rows: Rows = {}
        self._most_bytes = 0  # A bound: it counts a row again each time that it changes.
        self._spilled = False

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        rows = self._rows
        if not self._spilled:
            return list(map(rows.get, keys))
        missing = [key for key in keys if key not in rows]
        stored = dict(zip(missing, self._disk.get(missing), strict=True))
        return [rows[key] if key in rows else stored[key] for key in keys]

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        self.spill()
        return self._disk.scan(start, stop)

    def write(self, rows: Rows) -> None:
        self._rows.update(rows)
        self._most_bytes += _size(rows)
        if self._most_bytes > self._memory_bytes:
            self._most_bytes = _size(self._rows)
            if self._most_bytes > self._memory_bytes * 0.75:
                self.spill()

    def spill(self) -> None:
        rows = self._rows
        while rows:  # In parts, since RocksDB copies a write twice.
            self._disk.write([rows.popitem() for _ in range(min(len(rows), 10_000))])
            self._spilled = True
        self._most_bytes = 0


class Scratch:
    """Predictions are appended to a file, a line for each batch, and indexed only if a repeat asks for one."""

    def __init__(self, disk: RocksTable, spool: IO[bytes]) -> None:
        self.table = BufferedTable(disk, MEMORY_BYTES)
        self._disk, self._spool = disk, spool

    def commit(self, batch: "Batch", arrived: float) -> None:
        self.table.write(batch.rows)
        self._spool.write(_encode(batch.predictions) + b"\n")

    def recall(self, log_keys: list[bytes]) -> list[Said]:
        """With no alerts: this replay has given them already."""
        if log_keys:
            self._index_spool()
        return [(_decode_one(row or b""), ()) for row in self._disk.families["predictions"].get(log_keys)]

    def _index_spool(self) -> None:
        self._spool.seek(0)
        for line in self._spool:
            rows = [(keys.log_key(one.student_id, one.sequence), _encode(one)) for one in _decode_many(line)]
            self._disk.write({}, predictions=rows)
        self._spool.seek(0)
        self._spool.truncate()


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    with (
        TemporaryDirectory(prefix="mtlkt-") as folder,
        RocksTable(Path(folder), durable=False, families=["predictions"]) as disk,
        TemporaryFile() as spool,
    ):
        yield Scratch(disk, spool)


def _size(rows: Rows) -> int:
    return sum(map(len, filter(None, rows.values()))) + _ROW_OVERHEAD * len(rows)
