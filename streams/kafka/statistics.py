"""Sharing difficulty statistics between partitions.

Each partition publishes its own sums, as absolute values, to a compacted topic, and each worker keeps a copy of that
topic on disk. The totals in memory are the seed, the tables of our partitions, and the copy of all the others.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaTimeoutError

from mtlkt import Tracker, keys
from mtlkt.table import Table
from streams.kafka.clients import reading
from streams.kafka.topics import Topics
from streams.rocks import RocksTable

# Every worker reads all that is published, so the partitions share a budget. It gives way to the limit on waiting.
ROWS_A_SECOND = 4_000
LONGEST_WAIT_SECONDS = 30
_BUFFER_BYTES = 48 << 20
_CHUNK = 20_000
_AT_ONCE = 500  # A read may be waiting.
_POSITION = b"p"  # Like each row of the copy, it follows its partition's number.


class SharedStatistics:
    def __init__(self, topics: Topics, folder: Path, tracker: Tracker) -> None:
        self._topics, self._totals = topics, tracker.statistics
        self._copy = RocksTable(folder, durable=False, own_buffer_bytes=_BUFFER_BYTES)
        self._unpublished: dict[int, dict[bytes, None]] = {}  # For each of our partitions; the longest waiting first.
        self.caught_up = asyncio.Event()
        self.heard_at = time.time()  # When Kafka last answered, for every partition.
        self.reset()

    def reset(self) -> None:
        """Own no partition, and forget what was added to the totals without being committed."""
        self._unpublished.clear()
        self._totals.reset()
        for number in range(self._topics.partitions):
            start, stop = (_prefix(number) + bound for bound in keys.span(keys.SUMS))
            rows = ((key[len(_prefix(number)) :], row) for key, row in self._copy.scan(start, stop))
            while chunk := list(islice(rows, _CHUNK)):
                self._totals.add(chunk)

    def own(self, number: int, table: Table) -> None:
        """Count this table instead of the copy. Where they differ, its last owner had not yet published."""
        self._unpublished[number] = dict.fromkeys(self._exchange(number, table, sign=1))

    def disown(self, number: int, table: Table) -> None:
        del self._unpublished[number]
        self._totals.shares.forget(table)
        self._exchange(number, table, sign=-1)

    def changed(self, number: int, sums_keys: Iterable[bytes]) -> None:
        self._unpublished[number].update(zip(sums_keys, repeat(None)))

    def take_due(self, number: int, seconds: float) -> list[bytes]:
        """The keys that this partition should publish, `seconds` after it last did."""
        waiting = self._unpublished[number]
        rate = max(ROWS_A_SECOND / self._topics.partitions, len(waiting) / LONGEST_WAIT_SECONDS)
        due = list(islice(waiting, int(rate * seconds) + 1))
        for key in due:
            del waiting[key]
        return due

    async def follow(self) -> None:
        """Keep the copy and the totals up to date, for ever."""
        while True:
            with suppress(KafkaConnectionError, KafkaTimeoutError):  # Kafka went away while we connected.
                await self._follow()
            await asyncio.sleep(1)

    async def _follow(self) -> None:
        name = self._topics.settings.topic("statistics")
        partitions = [TopicPartition(name, number) for number in range(self._topics.partitions)]
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 1000, "fetch_max_bytes": 4 << 20}
        async with reading(self._topics.settings, **options) as reader:
            ends = await reader.end_offsets(partitions)
            reader.assign(partitions)
            for tp in partitions:
                reader.seek(tp, int(self._copy.get([_prefix(tp.partition) + _POSITION])[0] or 0))
            while True:
                if not self.caught_up.is_set() and await _has_reached(reader, ends):
                    self.caught_up.set()
                wait_ms = 1000 if self.caught_up.is_set() else 20
                for tp, records in (await reader.getmany(timeout_ms=wait_ms, max_records=_CHUNK)).items():
                    for start in range(0, len(records), _AT_ONCE):
                        self._apply(tp.partition, records[start : start + _AT_ONCE])
                        await asyncio.sleep(0)
                self.heard_at = max(self.heard_at, min(reader.last_poll_timestamp(tp) or 0 for tp in partitions) / 1000)

    def close(self) -> None:
        self._copy.close()

    def _apply(self, number: int, records: list[Any]) -> None:
        prefix = _prefix(number)
        latest = {record.key: record.value for record in records}
        stored = {prefix + key: row for key, row in latest.items()}
        if number not in self._unpublished:
            self._totals.add(_present(zip(latest, self._copy.get(list(stored)), strict=True)), -1)
            self._totals.add(_present(latest.items()))
        self._copy.write({**stored, prefix + _POSITION: b"%d" % (records[-1].offset + 1)})

    def _exchange(self, number: int, table: Table, sign: int) -> list[bytes]:
        """Add the table's sums less the copy's. Sums are never deleted, so the table has every key of the copy."""
        differing, prefix, rows = [], _prefix(number), table.scan(*keys.span(keys.SUMS))
        while chunk := list(islice(rows, _CHUNK)):
            copies = self._copy.get([prefix + key for key, _ in chunk])
            pairs = [(key, row, copy) for (key, row), copy in zip(chunk, copies, strict=True) if row != copy]
            self._totals.add([(key, row) for key, row, _ in pairs], sign)
            self._totals.add(_present((key, copy) for key, _, copy in pairs), -sign)
            differing += [key for key, _, _ in pairs]
        return differing


def _prefix(number: int) -> bytes:
    return number.to_bytes(4, "big")


def _present(rows: Iterable[tuple[bytes, bytes | None]]) -> list[tuple[bytes, bytes]]:
    return [(key, row) for key, row in rows if row is not None]


async def _has_reached(reader: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> bool:
    return all([await reader.position(tp) >= end for tp, end in ends.items()])
