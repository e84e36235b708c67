"""aiokafka, as we use it. Every use of its private names, outside Faust's consumer, is here."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaError
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from mtlkt.errors import MtlktError
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import MAX_BATCH_BYTES

Records = Iterable[tuple[bytes | None, bytes | None]]  # Keys and values.

_stopping: set[asyncio.Task[None]] = set()


def _is_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a marker's batch with no record in it. aiokafka raises; Java's client reads on."""
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


def _is_news(record: logging.LogRecord) -> bool:
    """After a broken or cancelled connection, aiokafka leaves it and copies of its error for asyncio to report."""
    error = record.exc_info and record.exc_info[1]
    return not (isinstance(error, KafkaError) or record.getMessage().startswith("Unclosed AIOKafka"))


PartitionRecords._contains_abort_marker = _is_abort_marker
# The parser's own record has the key, value, offset and timestamp. Copying it would double the cost of reading.
PartitionRecords._consumer_record = lambda _, tp, record: record
# The wait while the broker is still closing our last transaction: 20 ms unless changed.
sender.BACKOFF_OVERRIDE = 0.002
logging.getLogger("asyncio").addFilter(_is_news)


def new_producer(settings: KafkaSettings, **options: Any) -> AIOKafkaProducer:
    return AIOKafkaProducer(**settings.client, enable_idempotence=True, max_batch_size=MAX_BATCH_BYTES, **options)


@asynccontextmanager
async def reading(settings: KafkaSettings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer in no group, which never skips what it cannot find."""
    consumer = AIOKafkaConsumer(**settings.client, auto_offset_reset="none", **options)
    try:
        await consumer.start()
        yield consumer
    finally:
        dispose(consumer)


def dispose(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """Stop a client without waiting: while a broker is down, stopping does not return."""

    async def stop() -> None:
        with suppress(Exception):
            await client.stop()

    task = asyncio.ensure_future(stop())
    _stopping.add(task)
    task.add_done_callback(_stopping.discard)


async def disposed() -> None:
    """Give the clients a moment to stop, before the loop does."""
    if _stopping:
        await asyncio.wait(_stopping, timeout=1)


async def send_records(producer: AIOKafkaProducer, topic: str, partition: int, records: Records) -> int:
    """Send in order, and return the last one's offset, or -1. Awaits each reply: a commit does not check them."""
    offset = -1
    for batch in _pack(producer, records):
        reply = await (await producer.send_batch(batch, topic, partition=partition))
        offset = reply.offset + batch.record_count() - 1 if reply.offset >= 0 else -1
    return offset


async def finish_all(steps: Iterable[Awaitable[Any]]) -> list[Any]:
    """Run these together. The first error is raised only once all have ended, so nothing is left running."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _pack(producer: AIOKafkaProducer, records: Records) -> list[BatchBuilder]:
    """Fill the compiled builders directly: the public `append` around them costs twice what they do."""
    batches = [producer.create_batch()]
    append, count, now, headers = batches[-1]._builder.append, 0, int(time.time() * 1000), []  # type: ignore[var-annotated]
    for key, value in records:
        if append(count, now, key, value, headers) is None:
            batches[-1]._relative_offset = count
            batches.append(producer.create_batch())
            append, count = batches[-1]._builder.append, 0
            if append(count, now, key, value, headers) is None:
                raise MtlktError(f"a record of {len(value or b''):,} bytes does not fit a Kafka batch")
        count += 1
    batches[-1]._relative_offset = count
    return batches if count else []
