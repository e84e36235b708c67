"""`mtlkt serve --kafka`: a worker's start and its end."""

import asyncio
import gc
import logging
import socket
import time
from contextlib import closing, suppress
from pathlib import Path

from aiokafka.errors import KafkaError
from xxhash import xxh3_64_hexdigest

from mtlkt.errors import MtlktError
from streams.engine import Identity
from streams.http.app import create_app
from streams.http.server import run_server, url_of
from streams.kafka.app import App
from streams.kafka.clients import disposed
from streams.kafka.engine import KafkaEngine
from streams.kafka.identity import Folder, State, propose_state, read_state
from streams.kafka.publisher import Publisher
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import NoTopics, Topics, Unreachable, open_topics
from streams.model_watch import ModelWatch
from trainer.store import ModelStore

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 10
_STOP_SECONDS = 5


def run(settings: KafkaSettings, store: ModelStore, state: Path, listener: socket.socket, skip_expired: bool) -> None:
    """Work until SIGINT or SIGTERM, or raise what went wrong."""
    folder, url = Folder(state), url_of(listener)
    with folder.held(), ModelWatch(store) as watch:
        topics, found = _connect(settings, folder, store, watch)
        # The group hands a returning member its old assignment, which names its address.
        member = xxh3_64_hexdigest(f"{folder.tie_to(settings, found)} {socket.gethostname()} {state.resolve()} {url}")
        tracker = found.identity.tracker(watch.model)
        del found  # The seed's bytes can be large.
        publisher = Publisher(topics, _REQUEST_SECONDS)

        async def work() -> None:
            with closing(KafkaEngine(topics, state, tracker, watch, skip_expired)) as engine, closing(publisher):
                await _work(App(engine, state, member, url))
            await disposed()

        log.info("listening at %s, for the topics %s.* at %s", url, settings.prefix, settings.servers)
        run_server(create_app(publisher), listener, work)


def _connect(settings: KafkaSettings, folder: Folder, store: ModelStore, watch: ModelWatch) -> tuple[Topics, State]:
    """A worker that has run before waits for Kafka. To a new one, silence more likely means a wrong address."""
    while True:
        try:
            topics = open_topics(settings, create=not folder.is_used)
            state = read_state(settings) or propose_state(topics, Identity.new(store, watch.model))
        except NoTopics:
            raise folder.foreign(settings) from None
        except Unreachable as error:
            if not folder.is_used:
                raise
            log.warning("waiting for Kafka: %s", error)
            time.sleep(1)
        else:
            state.require_fit(topics)
            return topics, state


async def _work(app: App) -> None:
    """Until cancelled or until something fails. Either way, finish the batch in hand and leave the group."""

    async def run_faust() -> None:
        await app.start()
        await app.wait_until_stopped()
        raise app.crash_reason or MtlktError("Faust stopped")

    tasks = [asyncio.ensure_future(job) for job in (run_faust(), app.engine.statistics.follow())]
    for task in tasks:
        task.add_done_callback(lambda ended: app.end(None if ended.cancelled() else ended.exception()))
    gc.freeze()  # Or each full collection walks the millions of objects that the libraries made on import.
    try:
        cause = await asyncio.shield(app.ended)
    except asyncio.CancelledError:
        cause = None
    app.end()
    with suppress(TimeoutError):  # While Kafka is away, neither can be done. The next owner settles the transaction.
        async with asyncio.timeout(_STOP_SECONDS), app.busy:
            await app.group.ask(app.group.leave())
    for task in tasks:
        task.cancel()
    with suppress(TimeoutError):
        await asyncio.wait_for(app.stop(), _STOP_SECONDS)
    if isinstance(cause, KafkaError):
        raise MtlktError(f"Kafka at {app.engine.topics.settings.servers} failed: {cause!r}")
    if cause:
        raise cause
