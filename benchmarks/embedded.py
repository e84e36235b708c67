"""The embedded service over HTTP, then its start, backup, restore and rebuild on the state that this leaves."""

import time
from contextlib import closing
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.bench import mtlkt, step
from benchmarks.figures import Figure, Work
from mtlkt.events import encode_json
from tests.support.serving import serving, wait_for

EVENTS, BATCH, SINGLES = {"small": 20_000, "large": 150_000}, 1_000, 500


class Filled(NamedTuple):
    folder: Path  # Holds `state`.
    events: int
    batched_a_second: float
    single_seconds: list[float]

    @property
    def given(self):
        return f"{self.events:,} events"


def post(bench):
    for size in EVENTS:
        filled = _filled(bench, size)
        p50, p99 = 1000 * np.percentile(filled.single_seconds, (50, 99))
        yield Figure(Work("POST /v1/events, durable, one event: p50", " ms", 5, 2), size, f"after {filled.given}", p50)
        yield Figure(Work("POST /v1/events, durable, one event: p99", " ms"), size, f"after {filled.given}", p99)
        work = Work(f"POST /v1/events, durable, batches of {BATCH:,}: events", "/s", 15_000, 25_000, rate=True)
        yield Figure(work, size, filled.given, filled.batched_a_second)


def second_start(bench):
    for size in EVENTS:
        filled, began = _filled(bench, size), time.monotonic()
        with serving(filled.folder, "--models", bench.models) as service:
            wait_for(lambda: service.client.get("/readyz").is_success)
            seconds = time.monotonic() - began
            service.stop()
        yield Figure(Work("serve until ready, trained models, second start", " s", 5), size, filled.given, seconds)


def backup(bench):
    for size in EVENTS:
        filled, (file, seconds) = _filled(bench, size), _backup(bench, size)
        yield _rate("backup", size, filled, seconds)
        yield Figure(Work("backup: size an event", " B"), size, filled.given, file.stat().st_size / filled.events)


def restore(bench):
    for size in EVENTS:
        filled, (file, _) = _filled(bench, size), _backup(bench, size)
        _, seconds = mtlkt("restore", file, "--state", filled.folder / "restored", "--models", bench.models)
        yield _rate("restore", size, filled, seconds)


def rebuild(bench):
    for size in EVENTS:
        filled = _filled(bench, size)
        states = "--from-state", filled.folder / "state", "--to-state", filled.folder / "rebuilt"
        yield _rate("rebuild", size, filled, mtlkt("rebuild", *states, "--models", bench.models)[1])


def _rate(command, size, filled, seconds):
    return Figure(Work(f"{command}, start included: events", "/s"), size, filled.given, filled.events / seconds)


@cache
def _backup(bench, size):
    folder = _filled(bench, size).folder
    return folder / "backup.zip", mtlkt("backup", folder / "backup.zip", "--state", folder / "state")[1]


@cache
def _filled(bench, size):
    """The events go in batches, and then a few more one by one."""
    count, folder, models = bench.scaled(EVENTS[size]), bench.folder / f"embedded-{size}", bench.models
    events = bench.simulated(count + bench.scaled(SINGLES))
    batches = [encode_json(events[at : min(at + BATCH, count)]) for at in range(0, count, BATCH)]
    folder.mkdir(exist_ok=True)
    with step("Posting"), serving(folder, "--models", models, "--train-every", "off") as service:
        port = service.client.base_url.port
        batched, singles = _post_all(port, batches), _post_all(port, map(encode_json, events[count:]))
        service.stop()
    return Filled(folder, count, count / sum(batched), singles)


def _post_all(port, bodies):
    """The seconds that each took, one after another on one connection."""
    seconds = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for body in bodies:
            began = time.perf_counter()
            connection.request("POST", "/v1/events", body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            content = reply.read()
            seconds.append(time.perf_counter() - began)
            assert reply.status == 200, content[:500]
            assert not msgspec.json.decode(content).get("rejected"), content[-500:]
    return seconds
