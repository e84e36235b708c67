"""`mtlkt serve --kafka`: a worker's start and its end."""

import asyncio
import gc
import logging
import os
import socket
import time
from contextlib import closing
from pathlib import Path

from aiokafka.errors import KafkaError
from xxhash import xxh3_64_hexdigest

from mtlkt import Tracker
from mtlkt.errors import MtlktError
from streams.erasure import Ledger
from streams.http.app import create_app
from streams.http.server import run_server, url_of
from streams.http.tokens import Tokens
from streams.identity import Identity
from streams.kafka.app import App
from streams.kafka.clients import disposed
from streams.kafka.cluster import Cluster
from streams.kafka.engine import KafkaEngine
from streams.kafka.erasing import Eraser
from streams.kafka.identity import Folder, State, propose_state, read_state
from streams.kafka.intake import Intake
from streams.kafka.peers import Peers
from streams.kafka.publisher import Publisher
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import NoTopics, Silent, Topics, Unreachable, open_topics
from streams.model_watch import ModelWatch
from streams.monitoring.routes import monitor
from trainer.logs.wire import Wire
from trainer.store import ModelStore

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 10
_STOP_SECONDS = 10
_NEWCOMER_SECONDS = 60


def run(
    settings: KafkaSettings,
    store: ModelStore,
    state: Path,
    listener: socket.socket,
    skip_expired: bool,
    wire: Wire,
    input_format: str,
    tokens: Tokens | None,
    url: str,
) -> None:
    """Work until SIGINT or SIGTERM, or raise what went wrong. The other workers reach this one at `url`."""
    folder = Folder(state)
    with folder.held(), ModelWatch(store) as watch:
        topics, found = _connect(settings, folder, store, watch)
        # The group hands a returning member its old assignment, which names its address.
        member = xxh3_64_hexdigest(
            ascii((folder.tie_to(settings, found), socket.gethostname(), state.resolve(), url)).encode()
        )
        tracker = found.identity.tracker(watch.model)
        # The first event loads the fold's compiled code: better now, while no partition waits for us.
        Tracker(watch.model).track(student_id="warm-up", skill_ids=["warm-up"], correct=True, event_id="warm-up")
        lineage, peers = found.identity.lineage, Peers(found.header.secret)
        del found  # The seed's bytes can be large.
        publisher, intake = Publisher(topics, _REQUEST_SECONDS), Intake(topics, wire, input_format)
        cluster, eraser = Cluster(topics, publisher, peers, lineage), Eraser(Ledger(store, lineage), lineage)

        async def work() -> None:
            with (
                closing(KafkaEngine(topics, state, intake, tracker, watch, eraser, skip_expired)) as engine,
                closing(publisher),
            ):
                cluster.app = App(engine, state, member, url)
                await _work(cluster.app)
            await peers.close()
            await disposed()

        log.info("predicting with %s", watch.model.name)
        log.info("listening at %s, for the topics %s.* at %s", url_of(listener), settings.prefix, settings.servers)
        http = create_app(cluster, wire, tokens)
        http.include_router(peers.router(cluster.read))
        monitor(http, cluster.vitals, watch, state)
        run_server(http, listener, work)


def _connect(settings: KafkaSettings, folder: Folder, store: ModelStore, watch: ModelWatch) -> tuple[Topics, State]:
    """A worker that has run before waits for Kafka. To a new one, silence more likely means a wrong address.

    Where a broker answers, even a new one waits a while: Kafka takes some seconds to notice that another has died.
    """
    deadline = time.monotonic() + _NEWCOMER_SECONDS
    while True:
        try:
            topics = open_topics(settings, create=not folder.is_used)
            state = read_state(settings) or propose_state(topics, Identity.new(store, watch.model))
        except NoTopics:
            raise folder.foreign(settings) from None
        except Unreachable as error:
            if not folder.is_used and (isinstance(error, Silent) or time.monotonic() > deadline):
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

    tasks = [asyncio.ensure_future(job) for job in (run_faust(), app.attend(), app.engine.statistics.follow())]
    for task in tasks:
        task.add_done_callback(lambda ended: app.end(None if ended.cancelled() else ended.exception()))
    gc.freeze()  # Or each full collection walks the millions of objects that the libraries made on import.
    try:
        cause = await asyncio.shield(app.ended)
    except asyncio.CancelledError:
        cause = None
    app.end()
    if isinstance(cause, KafkaError):
        cause = MtlktError(f"Kafka at {app.engine.topics.settings.servers} failed: {cause!r}")
    if (await asyncio.wait([asyncio.ensure_future(_stop(app, tasks))], timeout=_STOP_SECONDS))[1]:
        # Faust's thread would wait for Kafka for ever. This is as safe as kill -9.
        log.error("stopping without an answer from Kafka%s", f", after: {cause}" if cause else "")
        os._exit(bool(cause))
    if cause:
        raise cause


async def _stop(app: App, tasks: list[asyncio.Task[None]]) -> None:
    async with app.busy:
        await app.engine.stop_restoring()
        await app.group.ask(app.group.leave())
    for task in tasks:
        task.cancel()
    await app.stop()
