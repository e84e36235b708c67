"""The embedded engine, live: requests that wait together are committed together, and a timer looks for absence.

All of it runs on the event loop. rocksdict holds the GIL while it writes, so a thread would gain nothing; and this
way a route can read the tracker and its table at any moment, and sees only what is committed.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from mtlkt.events import BATCH_EVENTS, Event
from mtlkt.records import Alert, Prediction
from streams.embedded.engine import EmbeddedEngine
from streams.engine import Answers, Overloaded, Unavailable
from streams.model_watch import ModelWatch
from streams.monitoring import flow
from streams.monitoring.vitals import Vitals

MAX_WAITING_EVENTS = 50_000
ABSENCE_CHECK_SECONDS = 5.0

_STOPPED = "the engine has stopped: send these events again, with the same ids, once it is back"


class _Request(NamedTuple):
    events: list[Event]
    reply: asyncio.Future[Answers]
    arrived: float


class Service:
    def __init__(self, engine: EmbeddedEngine, watch: ModelWatch, clock: Callable[[], float] = time.time) -> None:
        self.engine, self.watch, self._clock = engine, watch, clock
        self._waiting: deque[_Request] = deque()
        self._waiting_events = 0
        self._arrival = asyncio.Event()
        self._stopped = False
        self._came_round = time.monotonic()

    def vitals(self) -> Vitals:
        now = time.monotonic()
        return Vitals(
            unready="the engine has stopped" if self._stopped else None,
            silent_seconds=now - self._came_round,
            lag_records=self._waiting_events,
            lag_seconds=now - self._waiting[0].arrived if self._waiting else 0.0,
        )

    async def submit(self, events: list[Event]) -> Answers:
        if self._stopped:
            raise Unavailable(_STOPPED)
        if self._waiting_events + len(events) > MAX_WAITING_EVENTS:
            raise Overloaded(f"{self._waiting_events:,} events are waiting: send these again shortly")
        request = _Request(events, asyncio.get_running_loop().create_future(), time.monotonic())
        self._waiting.append(request)
        self._waiting_events += len(events)
        self._arrival.set()
        return await request.reply

    async def run(self) -> None:
        """Serve until cancelled. Any error ends it, and whoever is waiting is told so."""
        try:
            while True:
                await self._serve_until(time.monotonic() + ABSENCE_CHECK_SECONDS)
                self.watch.swap(self.engine.tracker)
                # Only when caught up: a waiting event may be the one that shows a student to be present.
                while not self._waiting and self.engine.close_absent(self._clock()) is not None:
                    await self._commit_all()
        finally:
            self._stopped = True
            for request in self._waiting:
                if not request.reply.done():
                    request.reply.set_exception(Unavailable(_STOPPED))

    async def _serve_until(self, deadline: float) -> None:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._arrival.wait()
            await self._commit_all()

    async def _commit_all(self) -> None:
        await asyncio.sleep(0)  # Let in the requests that arrived during the last commit.
        while self._waiting:
            self.watch.swap(self.engine.tracker)
            self._commit(self._next_group())
            await asyncio.sleep(0)
        self._came_round = time.monotonic()
        self._arrival.clear()

    def _next_group(self) -> list[_Request]:
        """Whole requests, so that each is committed entirely or not at all."""
        group: list[_Request] = []
        size = 0
        for request in self._waiting:
            size += len(request.events)
            if group and size > BATCH_EVENTS:
                break
            group.append(request)
        return group

    def _commit(self, group: list[_Request]) -> None:
        answers = self.engine.track([event for request in group for event in request.events], self._clock())
        start, self._came_round = 0, time.monotonic()
        for events, reply, arrived in group:
            flow.LATENCY.observe_times(self._came_round - arrived, len(events))
            self._waiting.popleft()
            self._waiting_events -= len(events)
            predictions = answers.predictions[start : start + len(events)]
            start += len(events)
            if not reply.cancelled():
                reply.set_result(Answers(predictions, _caused_by(predictions, answers.alerts)))


def _caused_by(predictions: list[Prediction], alerts: list[Alert]) -> list[Alert]:
    if not alerts:
        return []
    causes = {(prediction.student_id, prediction.sequence) for prediction in predictions}
    return [alert for alert in alerts if (alert.student_id, alert.sequence) in causes]
