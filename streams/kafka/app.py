"""The Faust app. Faust runs the group, the agent and the timer; the tables and their transactions are the engine's."""

import asyncio
import logging
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import faust
from aiokafka import errors
from faust.app import base

from mtlkt.errors import MtlktError
from mtlkt.events import BATCH_EVENTS
from streams.kafka.assignor import Assignor
from streams.kafka.consumer import FAUST_LOG, SESSION_SECONDS, BatchConsumer, BatchSchema, GroupThread, NoTables
from streams.kafka.engine import Arrivals, KafkaEngine
from streams.kafka.erasing import drop_unused_folders
from streams.kafka.headers import stop_reading_headers
from streams.monitoring.vitals import Vitals

log = logging.getLogger(__name__)
for library in ("faust", "mode"):
    logging.getLogger(library).setLevel(logging.ERROR)

Epoch = tuple[int, int, int, int]

PATIENCE_SECONDS = 2.0  # A restore has the worker to itself for so long. Then the open partitions are served beside it.
_SILENCE_SECONDS = 5
_BATCH_BYTES = 16 << 20
_MOST_REFUSALS = 3
_LEASE_SECONDS = SESSION_SECONDS - 2  # The group gives a silent member's partitions away only after its session.
# These pass by themselves: the broker is away, or the partitions have another owner.
_PASSING = (
    TimeoutError,
    errors.KafkaTimeoutError,
    errors.ProducerFenced,
    errors.CommitFailedError,
    errors.IllegalStateError,
)


@dataclass
class Batch:
    """It grows until the agent takes it."""

    epoch: Epoch
    arrivals: Arrivals
    taken: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_full(self) -> bool:
        count = sum(map(len, self.arrivals.records.values()))
        return not self.taken.is_set() and (count >= BATCH_EVENTS or self.arrivals.size >= _BATCH_BYTES)

    def extend(self, more: Arrivals) -> None:
        for number, records in more.records.items():
            self.arrivals.records.setdefault(number, []).extend(records)
        self.arrivals.size += more.size
        self.arrivals.positions, self.arrivals.caught_up = more.positions, more.caught_up
        self.arrivals.ends = more.ends


class App(faust.App):
    """`ended` is set, with its cause if there is one, when no more batches may be processed."""

    logger = FAUST_LOG

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    def __init__(self, engine: KafkaEngine, folder: Path, member: str, url: str) -> None:
        settings = engine.topics.settings
        super().__init__(
            settings.prefix,
            broker="kafka://127.0.0.1",  # Only picks the driver: the address is in `settings.client`.
            canonical_url=url,
            datadir=folder / "faust",
            TableManager=NoTables,
            PartitionAssignor=Assignor,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            loop=asyncio.get_running_loop(),
        )
        self.transport.Consumer = BatchConsumer  # type: ignore[misc]
        self.engine, self.member = engine, member
        self.ended: asyncio.Future[BaseException | None] = asyncio.Future()
        self.busy = asyncio.Lock()  # Held while the engine works.
        self._batch: Batch | None = None  # The latest, taken or not.
        self._in_hand: Batch | None = None
        self._came_round = time.monotonic()
        self._lease: tuple[Epoch | None, float] = None, 0.0  # Until when no other worker can have our partitions.
        self._setbacks = self._refusals = self._late_restores = 0
        self._owned_in = -1  # The group's generation in which the open partitions were last known to be ours.
        self.agent(self.topic(settings.topic("actions"), schema=BatchSchema(), acks=False), name="track")(self._track)
        self.on_partitions_revoked.connect(self._finish_batch)
        self.timer(1, name="offsets")(self._publish_offsets)

    @property
    def group(self) -> GroupThread:
        return self.consumer.group  # type: ignore[attr-defined]

    @property
    def epoch(self) -> Epoch:
        """Changes when a rebalance starts, when it assigns, after a setback, and when a long restore ends.

        An older batch is fetched again.
        """
        return self.rebalancing_count, self.consumer_generation_id, self._setbacks, self._late_restores

    @property
    def is_settled(self) -> bool:
        """The open partitions, with any that are being restored, are exactly those of the latest assignment."""
        return not self.rebalancing and self._batch is not None and self._batch.epoch == self.epoch

    @property
    def serving(self) -> Set[int]:
        """The partitions that can be read. A worker that was frozen or cut off may hold others' old tables."""
        epoch, until = self._lease
        is_sure = self.is_settled and not self.ended.done() and epoch == self.epoch and time.monotonic() < until
        return self.engine.partitions.keys() if is_sure else set()

    @property
    def owners(self) -> dict[int, str]:
        """Each partition's worker, as of the last assignment that we heard of."""
        workers = self.assignor.external_topics_metadata()  # type: ignore[attr-defined]
        return {number: url for url, topics in workers.items() for numbers in topics.values() for number in numbers}

    def vitals(self) -> Vitals:
        """With partitions, a batch comes round twice a second, if only an empty one. A restore is not silence."""
        engine, served = self.engine, len(self.serving)
        is_due = self._in_hand is not None or (self.is_settled and bool(engine.partitions))
        restored = engine.restoration.share_done if engine.restoration else 1.0
        is_silent = time.time() - engine.statistics.heard_at > _LEASE_SECONDS
        if engine.restoration:
            unready = f"restoring: {restored:.0%}" + ", but Kafka is silent" * is_silent
        elif not self.is_settled:
            unready = "waiting for its partitions"
        elif served < len(engine.partitions) or is_silent:
            unready = "Kafka is silent"
        else:
            unready = None
        return Vitals(
            unready,
            time.monotonic() - self._came_round if is_due else 0.0,
            *engine.lag([batch.arrivals for batch in (self._in_hand, self._batch) if batch]),
            partitions=engine.topics.partitions,
            served=served,
            restored=restored,
            rebalances=self.rebalancing_count,
        )

    def end(self, cause: BaseException | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(cause)

    async def attend(self) -> None:
        """For ever: keep our place in the group, and say when Kafka is silent."""
        while True:
            await asyncio.sleep(_SILENCE_SECONDS)
            if (silence := time.time() - self.engine.statistics.heard_at) > _SILENCE_SECONDS:
                log.warning("waiting for Kafka at %s, silent for %.0f s", self.engine.topics.settings.servers, silence)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.group.ask(self.group.stay()), 1)
            if self.is_settled and not self.engine.restoration:
                drop_unused_folders(self.engine.folder, self.engine.partitions)

    async def next_batch(self) -> Batch | None:
        """One step of the fetch loop. Only it seeks or fetches, so the two cannot race."""
        epoch, batch = self.epoch, self._batch
        if self.rebalancing or self.ended.done():
            await asyncio.sleep(0.02)
        elif batch is None or batch.epoch != epoch:
            await self._take_over(epoch)
        elif self.engine.restoration and self.engine.restoration.task.done():
            self._late_restores += 1
        elif batch.is_full:
            with suppress(TimeoutError):  # A rebalance may have thrown the batch away.
                await asyncio.wait_for(batch.taken.wait(), 0.1)
        elif arrivals := await self._fetch(epoch):
            if batch.taken.is_set():
                self._batch = Batch(epoch, arrivals)
                return self._batch
            batch.extend(arrivals)
        return None

    async def _track(self, batches: faust.StreamT[Batch]) -> None:
        async for batch in batches:
            async with self.busy:
                batch.taken.set()
                if batch.epoch == self.epoch and not self.ended.done():
                    self._in_hand = batch
                    with self._guarded():
                        await self.engine.process(batch.arrivals)
                        if batch.arrivals.records:
                            self._refusals = 0
                    self._in_hand, self._came_round = None, time.monotonic()

    async def _fetch(self, epoch: Epoch) -> Arrivals | None:
        try:
            arrivals = await self.group.ask(self.group.fetch())
        except Exception as error:
            if isinstance(error, UnicodeDecodeError) and stop_reading_headers():
                error = errors.KafkaError("a record with a header whose name is not UTF-8")
            async with self.busy:
                if epoch == self.epoch:
                    self._fail(error)
            return None
        return arrivals if epoch == self.epoch else None

    async def _take_over(self, epoch: Epoch) -> None:
        """Not in the assignment's callback, during which heartbeats stop. Gives up when another rebalance starts."""
        async with self.busy:
            with self._guarded():
                task = asyncio.ensure_future(self._open(epoch))
                while not (await asyncio.wait([task], timeout=0.05))[0]:
                    if epoch != self.epoch or self.ended.done():
                        task.cancel()
                if not task.cancelled() and (epoch == self.epoch or task.exception() is None):
                    task.result()
        if epoch[2] != self._setbacks:
            await asyncio.sleep(1)

    async def _open(self, epoch: Epoch) -> None:
        assigned = await self.group.ask(self.group.confirmed_assignment())
        if not 0 <= epoch[1] - self._owned_in <= 1:  # Others may have had them in a generation that we missed.
            await self.engine.stop_restoring()
            self.engine.release(set(self.engine.partitions))
        self._owned_in = epoch[1]
        starts = await self.engine.take_over(assigned, PATIENCE_SECONDS)
        await self.group.ask(self.group.move_to(starts))
        self._batch, self._came_round = Batch(epoch, Arrivals()), time.monotonic()
        self._batch.taken.set()
        await self._publish_offsets()
        if lacking := sorted(assigned - starts.keys()):
            log.info("restoring partitions %s, and serving %s meanwhile", lacking, sorted(starts))
        else:
            log.info("serving partitions %s", sorted(assigned))

    async def _finish_batch(self, *_: Any, **__: Any) -> None:
        """Let the batch in hand commit before the next owner fences it, and fence no next owner ourselves."""
        async with self.busy:
            await self.engine.stop_restoring()

    async def _publish_offsets(self, *_: Any) -> None:
        """For tools that watch the group's lag. Only a current member can commit, so it also renews the lease."""
        offsets = {number: partition.next_input for number, partition in self.engine.partitions.items()}
        lease = self.epoch, time.monotonic() + _LEASE_SECONDS
        if offsets:
            with suppress(TimeoutError, errors.KafkaError):
                await asyncio.wait_for(self.group.ask(self.group.publish(offsets)), _LEASE_SECONDS)
                self._lease = lease

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """No error may reach Faust, which would restart the agent and go on to the next batch."""
        try:
            yield
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """After a failure of Kafka's, start again from what it has committed. Any other ends the worker."""
        if not isinstance(error, errors.KafkaError | TimeoutError):
            return self.end(error)
        cause = " ".join(repr(error.__cause__ or error).split())
        self._refusals += not (isinstance(error, _PASSING) or error.retriable)
        if self._refusals >= _MOST_REFUSALS:
            return self.end(MtlktError(f"Kafka at {self.engine.topics.settings.servers} keeps refusing: {cause}"))
        what = "fenced" if isinstance(error, errors.ProducerFenced) else f"Kafka failed with {cause}"
        log.warning("%s: starting again from the last commit", what)
        self._setbacks += 1
        try:
            self.engine.discard()
        except Exception as worse:
            self.end(worse)
        return None
