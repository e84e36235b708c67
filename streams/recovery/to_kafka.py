"""New Kafka topics as a target.

The first transaction marks every partition of the changelog as unfinished, and no worker serves one that is. The
last takes all the marks away. Every run has the same transactional id, so a later one fences an earlier.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from mtlkt import keys
from mtlkt.errors import MtlktError
from streams.identity import UNFINISHED, Identity
from streams.kafka.clients import Records, dispose, disposed, new_producer, send_records
from streams.kafka.homes import homes
from streams.kafka.identity import propose_state, read_state
from streams.kafka.reader import TopicReader
from streams.kafka.settings import KafkaSettings, Topic
from streams.kafka.topics import administering, open_topics
from streams.recovery.copy import Row, heading
from streams.recovery.unread import Actions

Send = tuple[Topic, int, Records]

_STATE_TOPICS: tuple[Topic, ...] = ("log", "statistics", "identity", "changelog")  # The marks are deleted last.
_PATIENCE_SECONDS = 60
_TRANSACTION_SECONDS = 600  # The last one may carry a long backlog. Brokers allow 900 unless told otherwise.


class KafkaTarget:
    def __init__(self, settings: KafkaSettings, loop: asyncio.Runner, unread: Callable[[], Iterable[Actions]]) -> None:
        self._settings, self._loop, self._unread = settings, loop, unread
        self._producer: AIOKafkaProducer | None = None

    def begin(self, identity: Identity, partitions: int) -> None:
        if self._settings.partitions not in (None, partitions):
            raise MtlktError(f"the backup's number of partitions is {partitions}: `mtlkt rebuild` changes it")
        self._partitions = partitions
        settings = replace(self._settings, partitions=partitions)
        topics = open_topics(settings)
        self._commit([])  # Fences an interrupted run, and settles its last transaction.
        if self._is_unfinished():
            self._delete_state()
            topics = open_topics(settings)
        elif any(map(self._has_records, _STATE_TOPICS)):
            raise MtlktError(f"the topics {settings.prefix}.* already hold a state: give a new prefix")
        self._commit(self._marks(b"1"))
        # A worker gives the topics an identity before it reads a changelog: any that comes later sees the marks.
        if read_state(settings) is not None or propose_state(topics, identity).identity != identity:
            raise MtlktError(f"a worker has started on {settings.prefix}.*: stop it, and run this again")

    def add_log(self, records: list[bytes]) -> None:
        headings = list(map(heading, records))
        keyed = [(each.key, record) for each, record in zip(headings, records, strict=True)]
        self._commit(self._by_home("log", [each.student_id.encode() for each in headings], keyed))

    def add_rows(self, partition: int, rows: list[Row]) -> None:
        # The workers would publish the sums too, but slowly, and predict without each other's meanwhile.
        sums = [row for row in rows if row[0].startswith(keys.SUMS)]
        self._commit([("changelog", partition, rows), ("statistics", partition, sums)])

    def finish(self) -> None:
        # The workers forward a record whose key is not its student's.
        carried = (self._by_home("actions", [key or b"" for key, _ in rows], rows) for rows in self._unread())
        self._commit(chain(chain.from_iterable(carried), self._marks(None)))

    def disconnect(self) -> None:
        async def stop(producer: AIOKafkaProducer) -> None:
            dispose(producer)
            await disposed()

        if self._producer is not None:
            self._loop.run(stop(self._producer))
            self._producer = None

    def _marks(self, value: bytes | None) -> list[Send]:
        return [("changelog", partition, [(UNFINISHED, value)]) for partition in range(self._partitions)]

    def _by_home(self, topic: Topic, students: list[bytes], records: Records) -> list[Send]:
        by_home = defaultdict(list)
        for home, record in zip(homes(students, self._partitions).tolist(), records, strict=True):
            by_home[home].append(record)
        return [(topic, home, its_records) for home, its_records in by_home.items()]

    def _commit(self, sends: Iterable[Send]) -> None:
        try:
            self._loop.run(self._transaction(sends))
        except (KafkaError, TimeoutError) as error:
            raise MtlktError(f"Kafka at {self._settings.servers} failed ({error!r}): run this again") from None

    async def _transaction(self, sends: Iterable[Send]) -> None:
        if self._producer is None:
            self._producer = new_producer(
                self._settings,
                transactional_id=f"{self._settings.prefix}-restore",
                transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
            )
            await asyncio.wait_for(self._producer.start(), _PATIENCE_SECONDS)
        await self._producer.begin_transaction()
        for topic, partition, records in sends:
            sending = send_records(self._producer, self._settings.topic(topic), partition, records)
            await asyncio.wait_for(sending, _PATIENCE_SECONDS)  # aiokafka would retry for ever.
        await asyncio.wait_for(self._producer.commit_transaction(), _PATIENCE_SECONDS)

    def _is_unfinished(self) -> bool:
        """A mark is its partition's first record, and its tombstone the last of that run."""
        marked = False
        with TopicReader(self._settings, "changelog") as reader:
            for key, value in chain.from_iterable(chunk.rows for chunk in reader.read(partitions=[0])):
                if key == UNFINISHED:
                    marked = value is not None
                if not marked:
                    break
        return marked

    def _has_records(self, topic: Topic) -> bool:
        with TopicReader(self._settings, topic) as reader:
            return any(chunk.rows for chunk in reader.read())

    def _delete_state(self) -> None:
        """Not the actions: producers may be writing to that topic already."""
        self.disconnect()
        with administering(self._settings) as admin:
            for name in map(self._settings.topic, _STATE_TOPICS):
                admin.delete_topics([name])
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while name in admin.list_topics():
                    if time.monotonic() > deadline:
                        raise MtlktError(f"Kafka has not deleted {name}, left by an interrupted run: run this again")
                    time.sleep(0.05)


@contextmanager
def kafka_target(settings: KafkaSettings, unread: Callable[[], Iterable[Actions]] = list) -> Iterator[KafkaTarget]:
    """`unread` gives records for the new actions topic. They are committed with the last of the state."""
    with asyncio.Runner() as loop:
        target = KafkaTarget(settings, loop, unread)
        try:
            yield target
        finally:
            target.disconnect()
