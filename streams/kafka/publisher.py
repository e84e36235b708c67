"""Putting events on the actions topic, each on its student's home partition."""

import asyncio
from collections import defaultdict

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from mtlkt.events import Event, encode_json
from streams.engine import Answers, Overloaded, Unavailable
from streams.kafka.clients import dispose, finish_all, new_producer, send_records
from streams.kafka.homes import homes
from streams.kafka.topics import Topics

MAX_WAITING_EVENTS = 50_000
_FEW = 20


def by_home(events: list[Event], partitions: int) -> dict[int, list[tuple[bytes, bytes]]]:
    """The events as records of the actions topic, in order, for each partition."""
    keys = [event.student_id.encode() for event in events]
    records = defaultdict(list)
    for home, key, event in zip(homes(keys, partitions).tolist(), keys, events, strict=True):
        records[home].append((key, encode_json(event)))
    return records


class Publisher:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, topics: Topics, patience_seconds: float) -> None:
        self._topics, self._patience_seconds = topics, patience_seconds
        self._producer: AIOKafkaProducer | None = None
        self._connecting = asyncio.Lock()
        self._waiting = 0

    async def submit(self, events: list[Event]) -> Answers:
        """Return once Kafka holds the events. Their predictions come later, on a topic."""
        if self._waiting >= MAX_WAITING_EVENTS:
            raise Overloaded(f"{self._waiting:,} events are waiting for Kafka")
        self._waiting += len(events)
        try:
            async with asyncio.timeout(self._patience_seconds):
                producer = await self._connected()
                records = by_home(events, self._topics.partitions)
                await finish_all(self._send(producer, home, rows) for home, rows in records.items())
        except (KafkaError, TimeoutError) as error:
            self.close()  # After a lost batch, the broker would refuse this producer's sequence numbers.
            raise Unavailable(
                f"Kafka did not confirm the events ({str(error) or 'no answer'}): send them again, with their ids"
            ) from None
        finally:
            self._waiting -= len(events)
        return Answers([], [])

    def close(self) -> None:
        if self._producer is not None:
            dispose(self._producer)
            self._producer = None

    async def _connected(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                producer = new_producer(self._topics.settings)
                try:
                    await producer.start()
                except BaseException:
                    dispose(producer)
                    raise
                self._producer = producer
            return self._producer

    async def _send(self, producer: AIOKafkaProducer, home: int, records: list[tuple[bytes, bytes]]) -> None:
        topic = self._topics.settings.topic("actions")
        if len(records) > _FEW:
            await send_records(producer, topic, home, records)
        else:  # One by one costs more for each, but lets small requests share a round trip.
            await finish_all([await producer.send(topic, value, key, partition=home) for key, value in records])
