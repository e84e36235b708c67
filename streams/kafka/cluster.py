"""The whole cluster, as one worker's HTTP app sees it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from msgspec.json import Decoder

from mtlkt.events import Event
from mtlkt.reads.query import Query, Reply
from mtlkt.reads.students import AboutStudent
from mtlkt.records import Alert
from streams.engine import Answers, Unavailable
from streams.erasure import Receipt
from streams.kafka.app import App
from streams.kafka.clients import finish_all, reading
from streams.kafka.erasing import PATIENCE_SECONDS, request_erasure
from streams.kafka.homes import homes
from streams.kafka.peers import Peers
from streams.kafka.publisher import Publisher
from streams.kafka.topics import Topics
from streams.monitoring.vitals import Vitals

_decode_alert = Decoder(Alert).decode
_CLIENTS_AT_ONCE = 4  # Of each kind that a request makes for itself.


class AlertsTopic:
    """Every worker streams the alerts of all partitions. A position is their offsets, so any can resume any."""

    def __init__(self, topics: Topics) -> None:
        self._settings, self._turns = topics.settings, asyncio.Semaphore(_CLIENTS_AT_ONCE)
        self._partitions = [TopicPartition(topics.settings.topic("alerts"), n) for n in range(topics.partitions)]

    async def ends(self) -> list[int]:
        async with self._turns, self._reading() as reader:
            ends = await reader.end_offsets(self._partitions)
        return [ends[tp] for tp in self._partitions]

    async def read(self, starts: Sequence[int]) -> AsyncGenerator[tuple[list[Alert], list[int]], None]:
        async with self._reading() as reader:
            firsts = await reader.beginning_offsets(self._partitions)
            reader.assign(self._partitions)
            for tp, start in zip(self._partitions, starts, strict=True):
                reader.seek(tp, max(start, firsts[tp]))
            while True:
                fetched = await reader.getmany(timeout_ms=500, max_records=1000)
                alerts = [_decode_alert(record.value) for records in fetched.values() for record in records]
                yield alerts, [await reader.position(tp) for tp in self._partitions]

    @asynccontextmanager
    async def _reading(self) -> AsyncIterator[AIOKafkaConsumer]:
        try:
            async with reading(self._settings, isolation_level="read_committed", fetch_max_wait_ms=200) as reader:
                yield reader
        except KafkaError as error:
            raise Unavailable(f"cannot read the alerts topic ({error!r})") from None


class Cluster:
    """`app` is set once the worker has started."""

    def __init__(self, topics: Topics, publisher: Publisher, peers: Peers, lineage: str) -> None:
        self._topics, self._publisher, self._peers, self._lineage = topics, publisher, peers, lineage
        self._erasing = asyncio.Semaphore(_CLIENTS_AT_ONCE)
        self.alerts = AlertsTopic(topics)
        self.app: App | None = None

    def vitals(self) -> Vitals:
        return self.app.vitals() if self.app else Vitals("starting", partitions=self._topics.partitions, served=0)

    async def submit(self, events: list[Event]) -> Answers:
        return await self._publisher.submit(events)

    async def erase(self, student_id: str) -> Receipt | None:
        async with self._erasing:
            return await request_erasure(self._topics, self._lineage, student_id, PATIENCE_SECONDS)

    async def ask(self, query: Query[Reply]) -> Reply:
        """Each partition that is needed answers exactly once, from its owner, or there is no reply."""
        app, needed = self._started(), self._needed(query)
        own = [number for number in needed if number in app.serving]
        owners, others = app.owners, defaultdict(list)
        for number in needed:
            if number not in own:
                if number not in owners:
                    raise Unavailable(
                        f"partition {number} has no worker yet; if this lasts, two may --advertise the same address"
                    )
                others[owners[number]].append(number)
        parts = {own[0]: self.read(query, own)} if own else {}
        if others:
            told = await finish_all(self._peers.parts(url, query, its) for url, its in others.items())
            parts.update(zip((its[0] for its in others.values()), told, strict=True))
        # In one order, whoever was asked: partitions can disagree, as on a question's skills.
        return query.merge([part for first in sorted(parts) for part in parts[first]])

    def read(self, query: Query[Any], numbers: list[int]) -> list[Any]:
        """The parts from these partitions, if this worker is sure that they are its own."""
        app = self._started()
        if missing := set(numbers) - app.serving:
            raise Unavailable(f"partition {min(missing)} is moving or being restored, or its worker cannot reach Kafka")
        tables = [app.engine.partitions[number].table for number in numbers]
        return query.parts(app.engine.tracker.source(tables, time.time()))

    def _needed(self, query: Query[Any]) -> list[int]:
        if isinstance(query, AboutStudent):
            return homes([query.student_id.encode()], self._topics.partitions).tolist()
        return list(range(self._topics.partitions))

    def _started(self) -> App:
        if self.app is None:
            raise Unavailable("this worker is starting")
        return self.app
