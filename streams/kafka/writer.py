"""A partition's transactions. Whoever started its writer last is the only one who can commit."""

import asyncio
from collections.abc import Mapping

from streams.kafka.clients import Records, dispose, finish_all, new_producer, send_records
from streams.kafka.settings import KafkaSettings, Topic
from streams.monitoring.flow import ABORTS

# The changelog row that holds the next offset of the actions topic. It is the last row of each of its transactions.
NEXT_INPUT = b"\xffinput"
COMMIT_SECONDS = 60


class Writer:
    """After any error, close it: only the next writer's start settles what became of the transaction."""

    def __init__(self, settings: KafkaSettings, number: int) -> None:
        self._settings, self._number = settings, number
        self._producer = new_producer(
            settings,
            transactional_id=f"{settings.prefix}-{number}",  # The partition's, not the worker's.
            transaction_timeout_ms=COMMIT_SECONDS * 1000,
        )

    async def start(self) -> None:
        """Fence the last writer. Kafka completes or aborts its open transaction first."""
        async with asyncio.timeout(COMMIT_SECONDS):
            await self._producer.start()

    async def commit(
        self, records: Mapping[Topic, Records], forwards: Mapping[int, Records] | None = None
    ) -> dict[Topic, int]:
        """Write to this partition of each topic, and `forwards` to those partitions of the actions: all or nothing.

        Returns the offset of each topic's last record, or -1.
        """
        topic, producer = self._settings.topic, self._producer
        sends = [(topic(name), self._number, rows) for name, rows in records.items()]
        sends += [(topic("actions"), home, rows) for home, rows in (forwards or {}).items()]
        with ABORTS.count_exceptions():
            async with asyncio.timeout(COMMIT_SECONDS):  # aiokafka would retry for ever.
                await producer.begin_transaction()
                offsets = await finish_all(send_records(producer, *send) for send in sends)
                await producer.commit_transaction()
        return dict(zip(records, offsets, strict=False))

    def close(self) -> None:
        dispose(self._producer)
