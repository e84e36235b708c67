"""`mtlkt serve`, embedded: its start and its end."""

import gc
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mtlkt import Tracker
from streams.embedded.answering import AnsweringService
from streams.embedded.engine import EmbeddedEngine, note_if_empty, open_tracker
from streams.embedded.retraining import METRICS_FILE, background_trainer, cache_folder
from streams.embedded.state import State
from streams.erasure import Ledger
from streams.http.app import create_app
from streams.http.server import run_server, url_of
from streams.http.tokens import Tokens
from streams.model_watch import ModelWatch
from streams.monitoring.routes import monitor
from trainer.logs.wire import Wire
from trainer.store import ModelStore

log = logging.getLogger(__name__)


@contextmanager
def open_service(store: ModelStore, folder: Path) -> Iterator[AnsweringService]:
    with State.open(folder) as state, ModelWatch(store) as watch:
        tracker = open_tracker(state, store, watch.model)
        note_if_empty(store)
        # The first event loads the fold's compiled code. Let it not be a student's.
        Tracker(watch.model).track(student_id="warm-up", skill_ids=["warm-up"], correct=True, event_id="warm-up")
        gc.freeze()  # Or each full collection walks all that the libraries made on import.
        log.info("%s holds %s events; predicting with %s", folder, f"{state.log.events:,}", watch.model.name)
        ledger = Ledger(store, state.identity().lineage)
        try:
            yield AnsweringService(EmbeddedEngine(tracker, state), watch, state, ledger)
        finally:
            gc.unfreeze()  # Or some of those libraries report leaks at exit.


def run(
    store: ModelStore, folder: Path, listener: socket.socket, wire: Wire, train_every: float, tokens: Tokens | None
) -> None:
    """Serve until SIGINT or SIGTERM, or raise what went wrong."""
    with open_service(store, folder) as service, background_trainer(folder, store.location, train_every):
        log.info("listening at %s", url_of(listener))
        app = create_app(service, wire, tokens)
        monitor(
            app, service.vitals, service.watch, folder, cache_folder(folder) / METRICS_FILE if train_every else None
        )
        run_server(app, listener, service.run, service.purge)
