"""A state folder: the tracker's rows and the log, which change together or not at all."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.records import Alert, Prediction
from mtlkt.table import Rows
from streams.embedded import watermark
from streams.embedded.log import FAMILIES, Log
from streams.frozen_folder import data_files
from streams.identity import IDENTITY, UNFINISHED, Identity, require_finished
from streams.log_records import decode_log_record, log_rows
from streams.rocks import Damaged, RocksTable

if TYPE_CHECKING:
    from mtlkt.tracker import Batch

Said = tuple[Prediction, tuple[Alert, ...]]  # About one event.

_DATABASE = "embedded"
_ORIGIN = b"o"


class State:
    def __init__(self, folder: Path, table: RocksTable) -> None:
        self.folder, self.table = folder, table
        self.log = Log(table)

    @classmethod
    def open(cls, folder: Path, *, durable: bool = True) -> Self:
        """To write. It is made if it is missing, and no other process can open it so until it is closed."""
        if (folder / "kafka-state").exists():
            raise MtlktError(f"{folder} is a Kafka worker's folder: give --kafka, or another --state")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls._whole(folder, durable=durable, read_only=False)

    @classmethod
    def snapshot(cls, folder: Path) -> Self:
        """To read, as of one commit, whether or not an engine is serving from it. Take a new one to see more."""
        state = cls._whole(folder, durable=False, read_only=True)
        require_finished(state.table, folder)
        return state

    @classmethod
    def _whole(cls, folder: Path, *, durable: bool, read_only: bool) -> Self:
        """RocksDB opens some damaged folders as if they held less, or nothing."""
        database = folder / _DATABASE
        try:
            if not (database / "CURRENT").exists():
                if database.is_dir() and data_files(database):
                    raise Damaged(f"{database} has lost its file CURRENT")
                if read_only:
                    raise MtlktError(f"{folder} holds no state of the embedded engine")
            committed = watermark.read(database)
            state = cls(folder, RocksTable(database, durable=durable, families=FAMILIES, read_only=read_only))
            if lost := max(committed - state.log.end, 0):
                state.table.close()
                raise Damaged(f"{database} has lost the last {lost:,} of its log's {committed:,} records")
        except Damaged as error:
            raise Damaged(f"{error}. The state is damaged: restore a backup into a new folder") from None
        return state

    def begin(self, identity: Identity, *, finished: bool = True) -> None:
        """Start a state's life, in place of whatever was here."""
        marks = {} if finished else {UNFINISHED: b"1"}
        watermark.write(self.table.folder, 0)
        self.table.replace_all({**identity.rows(), _ORIGIN: secrets.token_hex(16).encode(), **marks})
        self.log = Log(self.table)

    @property
    def origin(self) -> str:
        return (self.table.get([_ORIGIN])[0] or b"").decode()

    def identity(self) -> Identity:
        """Whatever its format."""
        identity = Identity.from_rows(self.table.scan(*keys.span(IDENTITY)))
        if identity is None:
            raise MtlktError(f"{self.folder} holds no state yet")
        return identity

    def tracker_rows(self) -> Iterator[tuple[bytes, bytes]]:
        return (row for row in self.table.scan() if not row[0].startswith((IDENTITY, _ORIGIN)))

    def commit(self, batch: "Batch", arrived: float) -> None:
        self.log.append(log_rows(batch, arrived), batch.rows)
        watermark.write(self.table.folder, self.log.end)

    def erase(self, log_keys: list[bytes], rows: Rows) -> None:
        self.log.erase(log_keys, rows)
        watermark.write(self.table.folder, self.log.end)

    def recall(self, log_keys: list[bytes]) -> list[Said]:
        records = (decode_log_record(entry.record) for entry in self.log.find(log_keys))
        return [(record.prediction, record.alerts) for record in records]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.table.close()
