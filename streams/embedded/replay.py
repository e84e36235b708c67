"""A log from a file, through the embedded engine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path

from mtlkt.events import Event
from mtlkt.records import Alert
from mtlkt.tracker import Batch
from streams.embedded.engine import EmbeddedEngine, open_tracker
from streams.embedded.scratch import open_scratch
from streams.embedded.state import Said, State
from streams.engine import Answers
from streams.identity import Identity
from streams.log_records import decode_log_record
from trainer.logs import Log
from trainer.store import ModelStore

_CHUNKS_A_BATCH = 4
_LARGE_LOG_ROWS = 1_000_000


def in_batches(log: Log) -> Iterator[list[Event]]:
    """A row that many events change is written once a batch, so batches are large, unless the log needs the memory."""
    chunks = iter(log)
    for first in chunks:
        yield list(chain(first, *islice(chunks, _CHUNKS_A_BATCH - 1 if log.rows <= _LARGE_LOG_ROWS else 0)))


class _KeptState:
    """A state that may hold an earlier run of the same file. That run's alerts are given again, once each."""

    def __init__(self, state: State) -> None:
        self.table = state.table
        self._state = state
        self._earlier = state.log.end
        self._given = bytearray(self._earlier // 8 + 1)  # A bit for each earlier position.
        self._last_repeated = 0

    def commit(self, batch: Batch, arrived: float) -> None:
        self._state.commit(batch, arrived)

    def recall(self, log_keys: list[bytes]) -> list[Said]:
        said = []
        for position, _, packed in self._state.log.find(log_keys):
            record = decode_log_record(packed)
            said.append((record.prediction, record.alerts if self._first_repeat(position) else ()))
        return said

    def earlier_closes(self) -> Iterator[list[Alert]]:
        """The outcomes that an earlier run added at the end of the file: they follow its last event in the log."""
        if self._last_repeated:
            entries = takewhile(lambda e: e.position <= self._earlier, self._state.log.after(self._last_repeated))
            records = (decode_log_record(entry.record) for entry in entries)
            closes = takewhile(lambda r: r.event.action == "close" and r.event.event_id is None, records)
            yield [alert for record in closes for alert in record.alerts]

    def _first_repeat(self, position: int) -> bool:
        byte, bit = position // 8, 1 << position % 8
        if position > self._earlier or self._given[byte] & bit:
            return False
        self._given[byte] |= bit
        self._last_repeated = max(self._last_repeated, position)
        return True


class Replay:
    def __init__(self, engine: EmbeddedEngine) -> None:
        self._engine = engine

    @property
    def repeats(self) -> int:
        return self._engine.repeats

    def track(self, events: list[Event]) -> Answers:
        return self._engine.track(events, time.time())

    def finish(self, latest: float) -> Iterator[list[Alert]]:
        """The outcomes of the episodes that students had left by the log's latest timestamp."""
        if isinstance(self._engine.storage, _KeptState):
            yield from self._engine.storage.earlier_closes()
        while (outcomes := self._engine.close_absent(time.time(), until=latest)) is not None:
            yield outcomes


@contextmanager
def open_replay(store: ModelStore, folder: Path | None) -> Iterator[Replay]:
    """With the store's current model, on the state in `folder` or on one that is thrown away."""
    model = store.load()
    if folder is None:
        with open_scratch() as scratch:
            yield Replay(EmbeddedEngine(Identity.new(store, model).tracker(model), scratch))
    else:
        with State.open(folder) as state:
            yield Replay(EmbeddedEngine(open_tracker(state, store, model), _KeptState(state)))
