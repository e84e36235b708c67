"""The tracker: events in; predictions, alerts and changed rows out. Engines only move the bytes and commit."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mtlkt import keys
from mtlkt.accuracy import Observed, Scoreboard
from mtlkt.alerts import in_time, raise_alerts
from mtlkt.columns import Columns
from mtlkt.errors import BadEvent, BadModel
from mtlkt.events import BATCH_EVENTS, Event, to_event
from mtlkt.fold.step import Folded, fold
from mtlkt.model import PRIOR, Model
from mtlkt.reads.checking import checked
from mtlkt.reads.notebook import Reads
from mtlkt.reads.query import Source
from mtlkt.reads.students import StudentQuery
from mtlkt.records import RISKS, Alert, Prediction
from mtlkt.rules import EpisodeRules
from mtlkt.state import absence, at_risk, bank, classes, erasure, repeats, sums
from mtlkt.state.workspace import Workspace
from mtlkt.statistics import Seed, Statistics
from mtlkt.table import MemoryTable, Rows, Table


@dataclass
class Batch:
    """What some events led to. `rows` must be committed, all or none, before their table is used again."""

    events: Sequence[Event] = ()  # Without the repeats.
    predictions: list[Prediction] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rows: Rows = field(default_factory=dict)
    repeats: dict[int, int] = field(default_factory=dict)  # A repeat's place among those given: its first sequence.
    observed: Observed | None = None
    changed_sums: Sequence[bytes] = ()  # Their keys among `rows`.


class Tracker(Reads):
    """In a notebook, call `track` and the reads. An engine calls `process` with its own tables. Not thread-safe."""

    def __init__(self, model: Model = PRIOR, seed: Seed | None = None, rules: EpisodeRules | None = None) -> None:
        self.rules = rules or model.rules
        self.statistics = Statistics(seed)
        self.table = MemoryTable()
        self.alerts: list[Alert] = []  # From `track`.
        self._tracked: dict[tuple[str, int], Prediction] = {}  # To answer repeats with.
        self.use(model)

    def use(self, model: Model) -> None:
        """Change the model between batches. No state depends on the weights, so it is right from its first event."""
        if model.risk and model.rules != self.rules:
            raise BadModel(f"version {model.name} was trained with {model.rules}, but the state has {self.rules}")
        self.model = model
        self.scoreboard = Scoreboard()  # Or it would credit this model with the predictions of the last.

    def track(self, event: Event | Mapping[str, Any] | None = None, /, **fields: Any) -> Prediction:
        """Apply one event, given whole or as keywords. A repeat gets its first prediction."""
        return self._track([to_event(fields if event is None else event)])[0]

    def track_many(self, events: Iterable[Event | Mapping[str, Any]]) -> list[Prediction]:
        """Apply events in order. If one is bad, none is applied."""
        accepted = []
        for index, event in enumerate(events):
            try:
                accepted.append(to_event(event))
            except BadEvent as error:
                raise BadEvent(error.field, f"{error.reason} (event {index})") from None
        batches = (accepted[start : start + BATCH_EVENTS] for start in range(0, len(accepted), BATCH_EVENTS))
        return [prediction for batch in batches for prediction in self._track(batch)]

    def erase(self, student_id: str | int) -> None:
        """Forget a student whom `track` has met. Their answers stay in the difficulty sums."""
        who = checked(StudentQuery, student_id=student_id).student_id
        self.table.write(erasure.erase(self.table, keys.student_digest(who)).rows)
        self.alerts = [alert for alert in self.alerts if alert.student_id != who]
        self._tracked = {original: said for original, said in self._tracked.items() if said.student_id != who}

    def source(self, tables: Sequence[Table], now: float | None) -> Source:
        """What a query of `mtlkt.reads` is given."""
        return Source(self.model, self.rules, self.statistics, self.scoreboard, tables, now)

    def own_source(self) -> Source:
        return self.source([self.table], now=None)

    def process(
        self,
        events: Sequence[Event],
        table: Table,
        now: float | Sequence[float] | np.ndarray,
        alerted: Sequence[Collection[str]] | None = None,
    ) -> Batch:
        """Apply checked events, in order. `now` is their arrival in seconds since 1970, or that of each.

        To fold a log again, give the kinds of alert that each event raised the first time as `alerted`.
        """
        if not events:
            return Batch()
        space = Workspace(Columns.of(events), table, self.statistics)
        arrivals = np.full(len(events), now, np.float64)
        originals, known = repeats.find_repeats(space)
        is_new = (originals == np.arange(len(events))) & (known == 0)
        if not is_new.all():
            new = is_new.nonzero()[0]
            batch = self.process([events[i] for i in new], table, arrivals[new], alerted and [alerted[i] for i in new])
            known[is_new] = [prediction.sequence for prediction in batch.predictions]
            batch.repeats = {i: int(known[originals[i]]) for i in (~is_new).nonzero()[0].tolist()}
            return batch

        folded = fold(space.columns, space.desk, self.rules, arrivals)
        chances, risks = self.model.predict(folded)
        if alerted is None:
            over = (risks >= self.model.thresholds) & in_time(folded.out.episodes, self.rules)
        else:
            over = np.array([[risk in kinds for risk in RISKS] for kinds in alerted])
        alerts = raise_alerts(events, folded, risks, over, self.model.name, arrivals)
        unseen = folded.answers[space.desk.slots["counted"][folded.answers] != 0]  # Not the training log again.
        given, counters = space.columns.rows, folded.out.counters
        graded = chances[unseen], given["correct"][unseen]
        self.scoreboard.add(*graded)
        observed = Observed(given["action"], counters["has_question"], counters["question_count"], *graded)
        pages = repeats.seal(space)
        rows = space.changes()
        for index in absence.moved_timers, at_risk.moved, classes.joined:
            rows |= index(space, events)
        share = self.statistics.shares.of(table, len(self.statistics.sums))
        own_sums, names = sums.grown(space, share)
        for more in pages, own_sums, names, bank.learnt(space, events, share):
            rows |= more
        predictions = _predictions(events, folded, chances, risks, self.model.name)
        return Batch(events, predictions, alerts, rows, observed=observed, changed_sums=list(own_sums))

    def close_absent(self, table: Table, now: float, until: float | None = None) -> Batch | None:
        """Close some of the episodes that students have left. Commit and call again, until there is nothing.

        Live, call it only when caught up. At the end of a file, `until` is the file's latest timestamp.
        """
        limit, clock = (now, now) if until is None else (until, None)
        found = absence.sweep(table, self.rules.absence_seconds, limit, clock)
        if found is None:
            return None
        batch = self.process(found.closes, table, now)
        found.rearm(batch.rows)
        return batch

    def _track(self, events: list[Event]) -> list[Prediction]:
        try:
            batch = self.process(events, self.table, now=0.0)
            self.table.write(batch.rows)
        except BaseException:  # A notebook goes on after an interrupt, so the statistics must not stay ahead.
            self.statistics.reset()
            self.statistics.add(self.table.scan(*keys.span(keys.SUMS)))
            raise
        self.alerts += batch.alerts
        self._tracked.update({(p.student_id, p.sequence): p for p in batch.predictions if p.event_id})
        fresh = iter(batch.predictions)
        return [
            self._tracked[event.student_id, batch.repeats[i]] if i in batch.repeats else next(fresh)
            for i, event in enumerate(events)
        ]


def _predictions(
    events: Sequence[Event], folded: Folded, chances: np.ndarray, risks: np.ndarray, model: str
) -> list[Prediction]:
    # The networks work in single precision; further digits would only lengthen the records.
    mastery = iter(folded.out.mastery.round(7).tolist())
    numbers = zip(
        folded.out.results["sequence"].tolist(), chances.round(7).tolist(), *risks.round(7).T.tolist(), strict=True
    )
    return [
        Prediction(
            event.event_id,
            event.student_id,
            event.action,
            event.question_id,
            event.correct,
            event.timestamp,
            sequence,
            chance if chance == chance else None,  # NaN is not equal to itself.
            dict(zip(event.skill_ids, mastery, strict=False)),
            wheelspin if wheelspin == wheelspin else None,
            stopout if stopout == stopout else None,
            model,
        )
        for event, (sequence, chance, wheelspin, stopout) in zip(events, numbers, strict=True)
    ]
