"""Storage for a replay that keeps no state. It stays in memory while it is small, and does only what is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, TYPE_CHECKING

import msgspec

from mtlkt import keys
from mtlkt.records import Prediction
from streams.buffer import BufferedTable
from streams.embedded.state import Said
from streams.rocks import RocksTable, using_little_memory

if TYPE_CHECKING:
    from mtlkt.tracker import Batch

MEMORY_BYTES = 128 << 20  # With torch and a large log beside it, a replay stays under 2 GB.

_encode = msgspec.msgpack.Encoder().encode
_decode_many = msgspec.msgpack.Decoder(list[Prediction]).decode
_decode_one = msgspec.msgpack.Decoder(Prediction).decode


class Scratch:
    """Predictions are appended to a file, a batch at a time, and indexed only if a repeat asks for one."""

    def __init__(self, disk: RocksTable, spool: IO[bytes]) -> None:
        self.table = BufferedTable(disk, MEMORY_BYTES, kept=False)
        self._disk, self._spool = disk, spool
        self._sizes: list[int] = []  # Of the batches in the spool.

    def commit(self, batch: "Batch", arrived: float) -> None:
        self.table.write(batch.rows)
        self._sizes.append(self._spool.write(_encode(batch.predictions)))

    def recall(self, log_keys: list[bytes]) -> list[Said]:
        """With no alerts: this replay has given them already."""
        if log_keys:
            self._index_spool()
        return [(_decode_one(row or b""), ()) for row in self._disk.families["predictions"].get(log_keys)]

    def _index_spool(self) -> None:
        self._spool.seek(0)
        for packed in map(self._spool.read, self._sizes):
            rows = [(keys.log_key(one.student_id, one.sequence), _encode(one)) for one in _decode_many(packed)]
            self._disk.write({}, predictions=rows)
        self._spool.seek(0)
        self._spool.truncate()
        self._sizes.clear()


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    with (
        using_little_memory(),
        TemporaryDirectory(prefix="mtlkt-") as folder,
        RocksTable(Path(folder), durable=False, families=["predictions"]) as disk,
        TemporaryFile() as spool,
    ):
        yield Scratch(disk, spool)
