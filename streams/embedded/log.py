"""The embedded log. Records lie in their order of arrival, and an index finds them by student and sequence.

    log     <position>            ->  <student> <sequence> <record>
    index   <student> <sequence>  ->  <position>

Positions are 1, 2, 3, ... Appending in key order spares RocksDB from ever rewriting the records, and lets a reader
take only what is new. An erasure deletes a student's entries, and appends a tombstone: an entry with no record.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mtlkt import keys
from streams.rocks import RocksTable, StorageError

FAMILIES = ("log", "index")

_KEY_BYTES = len(keys.log_key("", 0))
_VACANT = b"vacant"  # In the index: how many positions hold no record.


class Entry(NamedTuple):
    position: int
    key: bytes  # `keys.log_key`
    record: bytes  # For `decode_log_record`.


class Log:
    def __init__(self, table: RocksTable) -> None:
        self._table = table
        self._records, self._index = (table.families[name] for name in FAMILIES)
        self.end = int.from_bytes(self._records.last_key() or b"", "big")  # The latest position.

    @property
    def events(self) -> int:
        return self.end - int(self._index.get([_VACANT])[0] or 0)

    def after(self, position: int = 0, *, tombstones: bool = False) -> Iterator[Entry]:
        """The entries that came after this one, in order."""
        rows = self._records.scan(_packed(position + 1))
        return (_entry(*row) for row in rows if tombstones or len(row[1]) > _KEY_BYTES)

    def find(self, log_keys: list[bytes]) -> list[Entry]:
        """The entries of events that the state has counted."""
        positions = self._present(self._index.get(log_keys))
        return list(map(_entry, positions, self._present(self._records.get(positions))))

    def append(self, logged: Sequence[tuple[bytes, bytes]], rows: dict[bytes, bytes | None]) -> None:
        """Add these keys and records, in one atomic write with the rows of state that they changed."""
        positions = list(map(_packed, range(self.end + 1, self.end + 1 + len(logged))))
        self._table.write(
            rows,
            log=zip(positions, [key + record for key, record in logged], strict=True),
            index=zip([key for key, _ in logged], positions, strict=True),
        )
        self.end += len(logged)

    def erase(self, log_keys: list[bytes], rows: dict[bytes, bytes | None]) -> None:
        """Delete all of one student's entries, in one atomic write with the rows of state."""
        tombstone = {_packed(self.end + 1): log_keys[0]} if log_keys else {}
        vacant = self.end - self.events + len(log_keys) + len(tombstone)
        self._table.write(
            rows,
            log={**dict.fromkeys(self._present(self._index.get(log_keys))), **tombstone},
            index={**dict.fromkeys(log_keys), _VACANT: b"%d" % vacant},
        )
        self.end += len(tombstone)

    def _present(self, values: list[bytes | None]) -> list[bytes]:
        present = [value for value in values if value is not None]
        if len(present) < len(values):
            raise StorageError(f"{self._table.folder} has counted an event that is not in its log: restore a backup")
        return present


def _packed(position: int) -> bytes:
    return position.to_bytes(8, "big")


def _entry(position: bytes, value: bytes) -> Entry:
    return Entry(int.from_bytes(position, "big"), value[:_KEY_BYTES], value[_KEY_BYTES:])
