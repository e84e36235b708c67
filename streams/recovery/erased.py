"""Leaving out of a copy the students who were erased after its source was made."""

from collections.abc import Iterator

from mtlkt import keys
from mtlkt.keys import DIGEST_BYTES
from mtlkt.state.erasure import erase
from mtlkt.table import MemoryTable, Rows
from streams.erasure import Ledger
from streams.recovery.copy import History, Row, Source, heading
from trainer.store import ModelStore

_FIRST = (1).to_bytes(8, "big")


class HistoryWithoutErased:
    def __init__(self, history: History, store: ModelStore) -> None:
        self._history = history
        self.identity, self.events = history.identity, history.events
        self._times = Ledger(store, history.identity.lineage).seconds()
        self.left_out: set[bytes] = set()  # Digests, once the log has been read.

    def log(self) -> Iterator[bytes]:
        return filter(self._keeps, self._history.log()) if self._times else self._history.log()

    def _keeps(self, record: bytes) -> bool:
        _, key, arrived = heading(record)
        digest = key[:DIGEST_BYTES]
        if key[DIGEST_BYTES:] == _FIRST and arrived <= self._times.get(digest, -1):
            self.left_out.add(digest)
        self.events -= digest in self.left_out
        return digest not in self.left_out


class SourceWithoutErased(HistoryWithoutErased):
    def __init__(self, source: Source, store: ModelStore) -> None:
        super().__init__(source, store)
        self._source, self.partitions = source, source.partitions

    def rows(self, partition: int) -> Iterator[Row]:
        changes = self._erasures(partition) if self.left_out else {}
        return ((key, kept) for key, row in self._source.rows(partition) if (kept := changes.get(key, row)) is not None)

    def _erasures(self, partition: int) -> Rows:
        """An erasure reads only the student's own rows and those of the classes."""
        excerpt, changes = MemoryTable(), Rows()
        theirs = {keys.STUDENTS + digest for digest in self.left_out}
        rows = self._source.rows(partition)
        excerpt.write(
            {key: row for key, row in rows if key[: 1 + DIGEST_BYTES] in theirs or key.startswith(keys.CLASSES)}
        )
        for digest in self.left_out:
            erased = erase(excerpt, digest).rows
            excerpt.write(erased)
            changes |= erased
        return changes
