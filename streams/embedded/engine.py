"""Events in, durable answers out: the embedded engine's commit, shared by `serve` and `replay`."""

import logging
from typing import Protocol

from mtlkt import Model, Tracker, keys
from mtlkt.errors import MtlktError
from mtlkt.events import Event
from mtlkt.records import Alert
from mtlkt.table import Table
from mtlkt.tracker import Batch
from streams.embedded.erasing import settle
from streams.embedded.state import Said, State
from streams.engine import Answers
from streams.erasure import Ledger
from streams.identity import Identity
from streams.monitoring.flow import Stopwatch
from streams.monitoring.tally import COMMITTED
from trainer.store import ModelStore

log = logging.getLogger(__name__)


class Storage(Protocol):
    @property
    def table(self) -> Table: ...

    def commit(self, batch: Batch, arrived: float) -> None: ...

    def recall(self, log_keys: list[bytes]) -> list[Said]:
        """What was said about events of earlier commits."""
        ...


class EmbeddedEngine:
    """After any error, throw it away: the tracker's memory is ahead of what was committed."""

    def __init__(self, tracker: Tracker, storage: Storage) -> None:
        self.tracker, self.storage = tracker, storage
        self.repeats = 0

    def track(self, events: list[Event], now: float) -> Answers:
        """One prediction for each event. A repeat gets what its original got."""
        stopwatch = Stopwatch()
        batch = self.tracker.process(events, self.storage.table, now)
        stopwatch.lap("track")
        # Crash here: nothing has changed, and the sender has no answer.
        if batch.events:
            self.storage.commit(batch, now)
            stopwatch.lap("commit")
        COMMITTED.add(batch)
        self.repeats += len(batch.repeats)
        # Crash here: all of it has changed. The sender has no answer, sends again, and gets what the log holds.
        return self._with_repeats(events, batch) if batch.repeats else Answers(batch.predictions, batch.alerts)

    def close_absent(self, now: float, until: float | None = None) -> list[Alert] | None:
        """End a batch of the episodes that students have left, and return their outcomes. None if none is due."""
        batch = self.tracker.close_absent(self.storage.table, now, until)
        if batch is None:
            return None
        self.storage.commit(batch, now)
        COMMITTED.add(batch)
        return batch.alerts

    def _with_repeats(self, events: list[Event], batch: Batch) -> Answers:
        said = {(prediction.student_id, prediction.sequence): prediction for prediction in batch.predictions}
        originals = {index: (events[index].student_id, sequence) for index, sequence in batch.repeats.items()}
        earlier = [original for original in dict.fromkeys(originals.values()) if original not in said]
        recalled = self.storage.recall([keys.log_key(*original) for original in earlier])
        said.update(zip(earlier, (prediction for prediction, _ in recalled), strict=True))
        fresh = iter(batch.predictions)
        return Answers(
            [said[originals[index]] if index in originals else next(fresh) for index in range(len(events))],
            [alert for _, alerts in recalled for alert in alerts] + batch.alerts,
        )


def open_tracker(state: State, store: ModelStore, model: Model) -> Tracker:
    """The tracker of this state. A new state takes its seed and its rules from the model."""
    identity = Identity.read(state.table, state.folder)
    if identity is None:
        if state.log.end:
            raise MtlktError(f"{state.folder} has a log and no identity: restore a backup")
        identity = Identity.new(store, model)
        state.begin(identity)
    settle(state, Ledger(store, identity.lineage))
    tracker = identity.tracker(model)
    tracker.statistics.add(state.table.scan(*keys.span(keys.SUMS)))
    return tracker


def note_if_empty(store: ModelStore) -> None:
    """An empty store is fine, but it is also what a mistyped name looks like."""
    if store.current() is None:
        log.warning("no model is in use in %s: predicting with the built-in prior, with no risks", store)
