"""The embedded service, with all else that the HTTP app asks of an engine: reads, alerts and erasure."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from itertools import islice

from mtlkt import keys
from mtlkt.events import BATCH_EVENTS
from mtlkt.reads.query import Query, Reply
from mtlkt.records import Alert
from streams.embedded.engine import EmbeddedEngine
from streams.embedded.erasing import commit_erasure
from streams.embedded.retraining import cache_folder
from streams.embedded.service import Service
from streams.embedded.state import State
from streams.erasure import Ledger, Receipt, milliseconds
from streams.log_records import decode_log_record
from streams.model_watch import ModelWatch
from streams.purging import Purger
from trainer.periodic.cache import LogCache

_LOOK_SECONDS = 0.1
_PURGE_CHECK_SECONDS = 1.0


class LoggedAlerts:
    """The alerts in the log's records. A position is the log's."""

    def __init__(self, state: State) -> None:
        self._state = state

    async def ends(self) -> list[int]:
        return [self._state.log.end]

    async def read(self, starts: Sequence[int]) -> AsyncGenerator[tuple[list[Alert], list[int]], None]:
        (position,) = starts
        while True:
            entries = list(islice(self._state.log.after(position), BATCH_EVENTS // 4))
            position = entries[-1].position if entries else self._state.log.end
            records = [decode_log_record(entry.record) for entry in entries if b'"alerts":[' in entry.record]
            yield [alert for record in records for alert in record.alerts], [position]
            await asyncio.sleep(0 if position < self._state.log.end else _LOOK_SECONDS)


class AnsweringService(Service):
    def __init__(self, engine: EmbeddedEngine, watch: ModelWatch, state: State, ledger: Ledger) -> None:
        super().__init__(engine, watch)
        self._state, self._ledger = state, ledger
        self.alerts = LoggedAlerts(state)

    async def ask(self, query: Query[Reply]) -> Reply:
        self.watch.swap(self.engine.tracker)  # As the next answer would.
        return query.ask(self.engine.tracker.source([self._state.table], time.time()))

    async def erase(self, student_id: str) -> Receipt:
        digest, when = keys.student_digest(student_id), milliseconds(time.time())
        in_ledger = await asyncio.to_thread(self._ledger.add, digest, when)
        receipt = commit_erasure(self._state, digest, when, in_ledger)
        await asyncio.to_thread(LogCache(cache_folder(self._state.folder)).forget, student_id)
        return receipt

    async def purge(self) -> None:
        """A job to run beside `run`."""
        purger = Purger(self._state.table)
        while True:
            purger.tick()
            await asyncio.sleep(_PURGE_CHECK_SECONDS)
