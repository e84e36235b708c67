"""The real service, in a process that is killed at a chosen step. It is forked with its imports done, to be quick."""

import multiprocessing
import os
import resource
import signal
from contextlib import contextmanager
from itertools import count

import httpx

from mtlkt import Tracker
from streams.embedded import server, service
from streams.embedded.engine import EmbeddedEngine
from streams.embedded.service import Service
from streams.embedded.state import State
from streams.http import events
from streams.http.app import create_app
from streams.http.server import listen, run_server, url_of
from streams.rocks import RocksTable
from trainer.logs.wire import Wire
from trainer.store import ModelStore

Tracker().track(student_id="warm-up", skill_ids=["warm-up"], correct=True, event_id="warm-up")

# The call at which each step crashes, and whether before it, within its write or after it.
STEPS = {
    "before the state is begun": (State, "begin", "before"),
    "while the state is begun": (RocksTable, "flush", "before"),
    "while waiting for the commit": (Service, "_commit", "before"),
    "after the fold": (State, "commit", "before"),
    "within the write": (State, "commit", "within"),
    "after the write": (State, "commit", "after"),
    "before the reply": (events, "json_reply", "after"),
    "while a repeat is answered": (State, "recall", "after"),
    "after closing": (EmbeddedEngine, "close_absent", "after"),
}


processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__])


@contextmanager
def doomed(folder, now, step=None, call=1):
    with listen("127.0.0.1", 0) as listener:
        process, url = processes.Process(target=serve, args=(folder, listener, now, step, call)), url_of(listener)
        process.start()
    try:
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield process, client
    finally:
        process.kill()
        process.join()


def serve(folder, listener, now, step=None, call=1):
    if step:
        _arm(folder, *STEPS[step], call)
    service.ABSENCE_CHECK_SECONDS = 0.01
    with server.open_service(ModelStore(folder / "models"), folder / "state") as opened:
        opened._clock = lambda: now
        run_server(create_app(opened, Wire()), listener, opened.run)


def _arm(folder, owner, name, when, call):
    real, calls = getattr(owner, name), count(1)

    def crashing(*arguments):
        only_timers = name == "commit" and not arguments[1].events
        if only_timers or next(calls) != call:
            return real(*arguments)
        if when == "within":
            _die_within_the_next_write(folder)
        if when != "before":
            real(*arguments)
        return os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, crashing)


def _die_within_the_next_write(folder):
    """The kernel writes up to the limit on a file's size, and then kills as abruptly as SIGKILL does."""
    size = max(folder.glob("state/embedded/*.log")).stat().st_size
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + 3000, size + 3000))
