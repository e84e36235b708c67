"""The tracker over this worker's partitions. It knows nothing of Faust, and is given one thing to do at a time."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping, Set
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from heapq import nsmallest
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from aiokafka import TopicPartition

from mtlkt import Tracker
from mtlkt.errors import MtlktError
from mtlkt.events import encode_json
from mtlkt.tracker import Batch
from streams.buffer import MEMORY_BYTES
from streams.kafka.clients import Records, finish_all, reading
from streams.kafka.erasing import Eraser
from streams.kafka.intake import Intake
from streams.kafka.partition import Partition
from streams.kafka.restoration import Restoration
from streams.kafka.settings import Topic
from streams.kafka.statistics import SharedStatistics
from streams.kafka.topics import Topics
from streams.log_records import log_rows
from streams.model_watch import ModelWatch
from streams.monitoring import flow
from streams.monitoring.tally import COMMITTED

log = logging.getLogger(__name__)

CHORE_SECONDS = 2.0
_ROUNDS_FOR_A_READ = 6
_stamp = attrgetter("timestamp")  # In milliseconds.


@dataclass
class Arrivals:
    """What has been fetched from the actions topic, by partition."""

    records: dict[int, list[Any]] = field(default_factory=dict)
    positions: dict[int, int] = field(default_factory=dict)  # Past markers and aborted records too.
    caught_up: bool = False  # Kafka had nothing more for any of our partitions.
    size: int = 0  # Of the records, in bytes.
    ends: dict[int, int] = field(default_factory=dict)  # Of what can be read, as last heard.


class KafkaEngine:
    """`partitions` holds those that are restored and ours. After any error, `discard` them."""

    def __init__(
        self,
        topics: Topics,
        folder: Path,
        intake: Intake,
        tracker: Tracker,
        watch: ModelWatch,
        eraser: Eraser,
        skip_expired: bool,
    ) -> None:
        self.topics, self.intake, self.tracker = topics, intake, tracker
        self.folder, self._watch, self._eraser, self._skip_expired = folder, watch, eraser, skip_expired
        self.statistics = SharedStatistics(topics, folder / f"statistics-{topics.ids['statistics']}", tracker)
        self.partitions: dict[int, Partition] = {}
        self._chores_at, self._computing = time.monotonic(), asyncio.Lock()
        self.restoration: Restoration | None = None  # Of the partitions that are ours and not yet among those.
        self._discarded: set[int] = set()

    def lag(self, fetched: list[Arrivals]) -> tuple[int, float]:
        """The offsets that are not committed, and the age in seconds of the oldest such record among these."""
        done = {number: partition.next_input for number, partition in self.partitions.items()}
        ends = {number: end for arrivals in fetched for number, end in arrivals.ends.items() if number in done}
        stamps = [
            records[0].timestamp / 1000
            for arrivals in fetched
            for number, records in arrivals.records.items()
            if number in done and records[-1].offset >= done[number]
        ]
        now = time.time()
        return sum(max(0, end - done[number]) for number, end in ends.items()), now - min([now, *stamps])

    async def take_over(self, numbers: Set[int], patience: float | None = None) -> dict[int, int]:
        """Own exactly these partitions, and return where to read on in those that are open. It may be cancelled.

        If some are open, it waits for the others only for `patience` seconds. Call it again when they are restored.
        """
        self.release(self.partitions.keys() - numbers)
        if discarded := (numbers & self._discarded) - self.partitions.keys():  # They have little to catch up on.
            await self._restore(discarded, patience)
        self._discarded.clear()
        await self._restore(numbers - self.partitions.keys(), patience)
        for partition in self.partitions.values():
            partition.table.memory_bytes = MEMORY_BYTES // len(self.partitions)
        return await self._starts()

    async def stop_restoring(self) -> None:
        if self.restoration:
            await self.restoration.stop()
            self.restoration = None

    def release(self, numbers: Set[int]) -> None:
        for number in sorted(numbers):
            partition = self.partitions.pop(number)
            self.statistics.disown(number, partition.table)
            partition.close()

    def discard(self) -> None:
        """Forget all that may not have been committed. A restoration has none of that, and goes on."""
        self._discarded.update(self.partitions)
        self._close_partitions()
        self.statistics.reset()

    def close(self) -> None:
        if self.restoration:
            self.restoration.close()
        self._close_partitions()
        self.statistics.close()

    async def process(self, arrivals: Arrivals) -> None:
        """While one partition waits for its commit, the next is tracked."""
        self._watch.swap(self.tracker)
        await finish_all(
            self._apply(self.partitions[number], records, arrivals.positions[number])
            for number, records in arrivals.records.items()
        )
        if arrivals.caught_up:  # Rows wait only during a backlog, so that no live event or read pays for many.
            for table in (each.table for each in self.partitions.values() if each.table.has_waiting):
                async with self._turn():
                    table.spill()
        await finish_all(self._chores(partition, arrivals) for partition in self._due_for_chores())

    def _due_for_chores(self) -> list[Partition]:
        """Their turns are spread evenly, so that no event waits for the chores of all."""
        step = CHORE_SECONDS / max(len(self.partitions), 1)
        turns = int((time.monotonic() - self._chores_at) / step)
        self._chores_at += turns * step
        return nsmallest(turns, self.partitions.values(), key=attrgetter("tended_at")) if turns else []

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Partitions compute one at a time. Between two, the loop comes round often enough to answer a read."""
        async with self._computing:
            for _ in range(_ROUNDS_FOR_A_READ):
                await asyncio.sleep(0)
            yield

    async def _apply(self, partition: Partition, records: list[Any], next_input: int) -> None:
        """An erasure has a transaction of its own, between those of the events before it and after it."""
        assert records[0].offset >= partition.next_input, "the consumer was not moved to the table's offset"
        start = 0
        for place in self._eraser.places(records):
            if start < place:
                await self._track(partition, records[start:place], records[place].offset)
            await self._eraser.apply(partition, records[place])
            start = place + 1
        await self._track(partition, records[start:], next_input)

    async def _track(self, partition: Partition, records: list[Any], next_input: int) -> None:
        async with self._turn():
            now, stopwatch = time.time(), flow.Stopwatch()
            events, forwards, rejected, faults, skipped = self.intake.sort(partition.number, records, now)
            stopwatch.lap("decode")
            batch = self.tracker.process(events, partition.table, now)
            stopwatch.lap("track")
        await partition.commit({**_outputs(batch, now), "rejected": rejected}, forwards, batch.rows, next_input)
        stopwatch.lap("commit")
        self.statistics.changed(partition.number, batch.changed_sums)
        COMMITTED.add(batch)
        flow.LATENCY.observe_all((time.time() - np.fromiter(map(_stamp, records), float) / 1000).clip(min=0))
        flow.count_rejected(faults)
        flow.SKIPPED.inc(skipped)
        flow.FORWARDED.inc(sum(map(len, forwards.values())))

    async def _chores(self, partition: Partition, arrivals: Arrivals) -> None:
        seconds, partition.tended_at = min(time.monotonic() - partition.tended_at, 10), time.monotonic()
        # Or the expiry of a marker that follows the last event would look like lost input.
        if (position := arrivals.positions[partition.number]) > partition.next_input:
            await partition.commit({}, {}, {}, position)
        # With a backlog, a student who seems absent may have events waiting.
        now, until = time.time(), time.monotonic() + CHORE_SECONDS / 2 / len(self.partitions)
        while arrivals.caught_up and (batch := self.tracker.close_absent(partition.table, now)):
            await partition.commit(_outputs(batch, now), {}, batch.rows, partition.next_input)
            COMMITTED.add(batch)
            if time.monotonic() > until:
                break
        await self._eraser.purge(partition)
        if due := self.statistics.take_due(partition.number, seconds):
            async with self._turn():
                sums = partition.table.get(due)
            await partition.publish_statistics(zip(due, sums, strict=True))

    async def _restore(self, numbers: Set[int], patience: float | None) -> None:
        if self.restoration and self.restoration.numbers != numbers:
            await self.stop_restoring()
        if numbers:
            restoration = self.restoration = self.restoration or Restoration(self.topics, self.folder, numbers)
            await asyncio.wait([restoration.task], timeout=patience if self.partitions else None)
            if restoration.task.done():
                await self._adopt(restoration)

    async def _adopt(self, restoration: Restoration) -> None:
        try:
            restoration.task.result()
            await self.statistics.caught_up.wait()
            for number, partition in sorted(restoration.partitions.items()):
                await asyncio.sleep(0)  # Counting a large question bank takes most of a second.
                await self._eraser.settle(partition)
                self.statistics.own(number, partition.table)
                self.partitions[number] = restoration.partitions.pop(number)
        finally:
            restoration.close()
            self.restoration = None

    async def _starts(self) -> dict[int, int]:
        name = self.topics.settings.topic("actions")
        partitions = [TopicPartition(name, number) for number in self.partitions]
        async with reading(self.topics.settings) as reader:
            firsts: Mapping[TopicPartition, int] = await reader.beginning_offsets(partitions)
        starts = {}
        for tp, first in firsts.items():
            wanted = self.partitions[tp.partition].next_input
            if first > wanted:
                loss = f"Kafka deleted offsets {wanted} to {first - 1} of {name}, partition {tp.partition}, unread"
                if not self._skip_expired:
                    raise MtlktError(f"{loss}: start once with --skip-expired, and send those events again")
                log.error("%s: going on without them", loss)
            starts[tp.partition] = max(first, wanted)
        return starts

    def _close_partitions(self) -> None:
        while self.partitions:
            self.partitions.popitem()[1].close()


def _outputs(batch: Batch, now: float) -> dict[Topic, Records]:
    encoded = list(map(encode_json, batch.predictions))
    return {
        "predictions": [
            (each.student_id.encode(), text) for each, text in zip(batch.predictions, encoded, strict=True)
        ],
        "alerts": [(each.student_id.encode(), encode_json(each)) for each in batch.alerts],
        "log": log_rows(batch, now, encoded),
    }
