"""Faust's consumer, made to hand over a batch at a time. It and the assignor alone use Faust's private names."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Mapping
from typing import Any, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from mtlkt.events import BATCH_EVENTS
from streams.kafka.engine import Arrivals
from streams.kafka.topics import require_partitions

T = TypeVar("T")

FAUST_LOG = logging.getLogger("faust.services")  # Or a service would report each of its steps under our name.
SESSION_SECONDS = 6  # The least that a broker allows by default.
_FRESH_SECONDS = 3
# How long the broker may hold a fetch that finds nothing. In a backlog, a partition that was left out waits that long.
_BUSY_WAIT_MS, _IDLE_WAIT_MS = 100, 500


class BatchSchema(faust.Schema):
    def loads_value(self, app: Any, message: Message, **_: object) -> Any:
        return message.value


class NoTables(TableManager):
    logger = FAUST_LOG

    async def on_start(self) -> None:
        """Faust's own first waits a second for tables to be declared. Its recovery is what resumes the stream."""
        await self._update_channels()
        await self.recovery.start()


class GroupThread(driver.AIOKafkaConsumerThread):
    """The group's member, on a thread of its own so that a long batch delays no heartbeat."""

    app: Any
    logger = FAUST_LOG

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        """Faust's own reads uncommitted input, and lets a fetch wait 1.5 s."""
        settings = self.app.engine.topics.settings
        self._actions = settings.topic("actions")
        self._kafka = AIOKafkaConsumer(
            **settings.client,
            group_id=settings.prefix,
            group_instance_id=self.app.member,  # Restarted after a crash, we need not wait out our own session.
            partition_assignment_strategy=[self.app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            metadata_max_age_ms=5_000,  # Added partitions start a rebalance, in which they are noticed.
            fetch_max_wait_ms=_BUSY_WAIT_MS,
            fetch_max_bytes=8 << 20,
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=15_000,
        )
        return self._kafka

    async def ask(self, step: Coroutine[Any, Any, T]) -> T:
        """Run one of the methods below on the thread. Unlike Faust's `call_thread`, this can be cancelled."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(step, self.thread_loop))

    async def confirmed_assignment(self) -> set[int]:
        """Our partitions. Only a current member can commit, so one that was frozen or cut off fences nobody."""
        assigned = self._kafka.assignment()
        for tp in itertools.islice(assigned, 1):
            found = len(self._kafka.partitions_for_topic(self._actions))
            require_partitions(self._actions, found, self.app.engine.topics.partitions)
            await self._kafka.commit({tp: await self._kafka.committed(tp) or 0})
        return {tp.partition for tp in assigned}

    async def move_to(self, offsets: Mapping[int, int]) -> None:
        """Read from these offsets on, and nothing from our other partitions."""
        for tp in self._kafka.assignment():
            self._kafka.seek(tp, offsets.get(tp.partition, 0))  # While one has no position, none is fetched.
            (self._kafka.resume if tp.partition in offsets else self._kafka.pause)(tp)

    async def fetch(self) -> Arrivals:
        kafka = self._kafka
        fetched = await kafka.getmany(timeout_ms=500, max_records=BATCH_EVENTS)
        kafka._fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS if fetched else _IDLE_WAIT_MS
        positions = {tp: await kafka.position(tp) for tp in kafka.assignment() - kafka.paused()}
        fresh = (time.time() - _FRESH_SECONDS) * 1000
        return Arrivals(
            {tp.partition: records for tp, records in fetched.items()},
            {tp.partition: position for tp, position in positions.items()},
            all(
                (kafka.last_poll_timestamp(tp) or 0) > fresh and position >= kafka.last_stable_offset(tp)
                for tp, position in positions.items()
            ),
            sum(len(each.value or b"") + len(each.key or b"") for records in fetched.values() for each in records),
            {tp.partition: kafka.last_stable_offset(tp) or 0 for tp in positions},
        )

    async def stay(self) -> None:
        """Poll for nothing. It raises the group's errors, and without it a long restore would cost us our place."""
        await self._kafka.getmany(TopicPartition("", 0))

    async def publish(self, offsets: Mapping[int, int]) -> None:
        await self._kafka.commit({TopicPartition(self._actions, number): at for number, at in offsets.items()})

    async def leave(self) -> None:
        self._kafka._coordinator._group_instance_id = None  # A static member would keep its place until it expired.
        await self._kafka.stop()


class BatchConsumer(driver.Consumer):
    """One Faust event is one batch."""

    app: Any
    logger = FAUST_LOG
    _offsets = itertools.count()  # Faust drops a message whose offset is behind its partition's last.

    def _new_consumer_thread(self) -> GroupThread:
        self.group = GroupThread(self, loop=self.loop, beacon=self.beacon)
        return self.group

    async def perform_seek(self) -> None:
        """Ignore the group's offsets: each table knows its own."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for a stall takes a long restore for one."""

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        if (batch := await self.app.next_batch()) and (tp := min(self.assignment(), default=None)):
            offset, generation = next(self._offsets), self.app.consumer_generation_id
            yield tp, Message(*tp, offset, 0, 0, None, None, batch, None, 0, 0, generation_id=generation)
