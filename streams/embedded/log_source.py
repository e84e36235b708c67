"""The embedded log, as the periodic trainer reads it: from another process, while the engine serves."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mtlkt.errors import MtlktError
from mtlkt.events import BATCH_EVENTS
from streams.embedded.state import State
from streams.identity import Identity


class EmbeddedLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def origin(self) -> str:
        """No other state has it: a restored or rebuilt one has another."""
        with State.snapshot(self._folder) as state:
            return state.origin

    def identity(self) -> Identity:
        with State.snapshot(self._folder) as state:
            return state.identity()

    def read(self, position: bytes | None) -> Iterator[tuple[list[tuple[bytes, bytes | None]], bytes]]:
        """What has been committed since `position`, in chunks, each with the position after it."""
        with State.snapshot(self._folder) as state:
            start = int(position or 0)
            if start > state.log.end:
                raise MtlktError(f"the log in {self._folder} ends at record {state.log.end:,}, before {start:,}")
            entries = state.log.after(start, tombstones=True)
            while chunk := list(islice(entries, BATCH_EVENTS)):
                yield [(entry.key, entry.record or None) for entry in chunk], b"%d" % chunk[-1].position
