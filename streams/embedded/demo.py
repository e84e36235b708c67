"""`mtlkt demo`: the whole system on a simulated school, in a temporary folder."""

import asyncio
import socket
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import httpx
import msgspec
from rich.console import Console
from rich.text import Text

from mtlkt.events import BATCH_EVENTS, Event, encode_json
from mtlkt.records import Alert, Prediction
from streams.embedded.engine import EmbeddedEngine
from streams.embedded.server import open_service
from streams.http.app import create_app
from streams.http.events import Reply
from streams.http.page import open_in_browser
from streams.http.server import run_server, url_of
from streams.monitoring.routes import monitor
from streams.progress import stage_bar
from trainer.logs.wire import Wire
from trainer.simulator import School, simulate
from trainer.store import ModelStore

STUDENTS, PAST_DAYS, DAYS_TO_COME = 125, 42, 21
EVENTS_A_SECOND = 5

_HEADING = "student       skill       predicted  answer  mastery  wheel-spin  stop-out"
_OUTCOMES = {"mastered": "has mastered", "wheelspin": "is wheel-spinning on", "stopout": "has stopped out of"}
_RISKS = {"wheelspin": "wheel-spinning", "stopout": "stopping out"}


def run(listener: socket.socket, open_page: bool) -> None:
    notes, now = Console(stderr=True, highlight=False, soft_wrap=True), datetime.now(UTC)
    notes.print(f"Simulating {STUDENTS} students for {PAST_DAYS} days.")
    school = School(students=STUDENTS, days=PAST_DAYS + DAYS_TO_COME, end=now + timedelta(days=DAYS_TO_COME))
    events = simulate(school).events
    past = [event for event in events if event.timestamp and event.timestamp <= now]
    with TemporaryDirectory(prefix="mtlkt-demo-") as folder:
        store = ModelStore(Path(folder, "models"))
        notes.print(f"Training on their {len(past):,} events. With the first compilation, that takes half a minute.")
        _train(past, store)
        with open_service(store, Path(folder, "state")) as service:
            _catch_up(service.engine, past)
            url = url_of(listener)
            busiest = mode(event.class_id for event in events[len(past) :][: 60 * EVENTS_A_SECOND])
            page = f"{url}/#{urlencode({'class': busiest})}"
            notes.print(f"The teacher's page is at {page}", markup=False)
            notes.print("Each line is a reply from POST /v1/events. Ctrl-C stops it.\n")
            if open_page:
                open_in_browser(page)
            lessons = partial(_hold_lessons, url, events[len(past) :], notes)
            app = create_app(service, Wire())
            monitor(app, service.vitals, service.watch, Path(folder, "state"))
            run_server(app, listener, service.run, service.purge, lessons)


def _train(events: list[Event], store: ModelStore) -> None:
    with stage_bar("Starting") as progress:
        from trainer.fitting import FitSettings, fit

        fitted = fit(events, FitSettings(device="cpu"), progress=progress)
    store.promote(store.add(fitted.model, fitted.seed, figures=fitted.figures))


def _catch_up(engine: EmbeddedEngine, past: list[Event]) -> None:
    for start in range(0, len(past), BATCH_EVENTS):
        engine.track(past[start : start + BATCH_EVENTS], time.time())
    while engine.close_absent(time.time(), until=time.time()) is not None:
        pass


async def _hold_lessons(url: str, events: list[Event], notes: Console) -> None:
    """Post the events to come as a platform would, each with the present time."""
    screen = Console(highlight=False, soft_wrap=True)
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=None) as client:
        for number, event in enumerate(events):
            event.timestamp = datetime.now(UTC)
            try:
                response = await client.post("/v1/events", content=encode_json(event))
            except httpx.TransportError:  # The server is stopping.
                return
            reply = msgspec.json.decode(response.raise_for_status().content, type=Reply)
            if number % 30 == 0:
                screen.print(Text(_HEADING, "bold"))
            for line in (*map(_prediction_line, reply.predictions), *map(_alert_line, reply.alerts)):
                screen.print(line)
            await asyncio.sleep(1 / EVENTS_A_SECOND)
    notes.print("The lessons are over. The service goes on until Ctrl-C.")
    await asyncio.Event().wait()


def _prediction_line(prediction: Prediction) -> Text:
    skill, mastery = next(iter(prediction.mastery.items()), ("", None))
    did = {True: "right", False: "wrong", None: "help"}[prediction.correct]
    return Text(
        f"{prediction.student_id:<14}{skill:<12}{_share(prediction.p_correct):>9}  {did:<6}{_share(mastery):>9}"
        f"{_share(prediction.wheelspin):>12}{_share(prediction.stopout):>10}"
    )


def _alert_line(alert: Alert) -> Text:
    if alert.outcome:
        return Text(f"  {alert.student_id} {_OUTCOMES[alert.outcome]} {alert.assignment_id}: {alert.facts}", "cyan")
    return Text(f"  ALERT {alert.student_id} is at risk of {_RISKS[alert.kind]}: {alert.facts}", "bold yellow")


def _share(chance: float | None) -> str:
    return "" if chance is None else f"{chance:.0%}"
