"""The embedded engine's state folder, as a source and as a target."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mtlkt.errors import MtlktError
from streams.embedded.state import State
from streams.identity import UNFINISHED, Identity
from streams.recovery.copy import Row, heading


class FolderSource:
    partitions = 1

    def __init__(self, state: State) -> None:
        self._state = state
        self.identity, self.events = state.identity(), state.log.events

    def log(self) -> Iterator[bytes]:
        return (entry.record for entry in self._state.log.after())

    def rows(self, partition: int) -> Iterator[Row]:
        return self._state.tracker_rows()


class FolderTarget:
    def __init__(self, state: State) -> None:
        if state.log.end and state.table.get([UNFINISHED]) == [None]:
            raise MtlktError(f"{state.folder} already holds {state.log.events:,} events: give a new folder")
        self._state = state

    def begin(self, identity: Identity, partitions: int) -> None:
        if partitions != 1:
            raise MtlktError(f"a state of {partitions} partitions becomes an embedded one with `mtlkt rebuild`")
        self._state.begin(identity, finished=False)

    def add_log(self, records: list[bytes]) -> None:
        self._state.log.append([(heading(record).key, record) for record in records], {})

    def add_rows(self, partition: int, rows: list[Row]) -> None:
        self._state.table.write(rows)

    def finish(self) -> None:
        self._state.table.write({UNFINISHED: None})
        self._state.table.flush()


@contextmanager
def folder_source(folder: Path, *, final: bool = False) -> Iterator[FolderSource]:
    """With `final`, no engine may be serving from it, now or until the block ends."""
    with State.snapshot(folder) as snapshot:
        if not final:
            yield FolderSource(snapshot)
            return
    with State.open(folder) as state:
        yield FolderSource(state)


@contextmanager
def folder_target(folder: Path) -> Iterator[FolderTarget]:
    with State.open(folder, durable=False) as state:
        yield FolderTarget(state)
