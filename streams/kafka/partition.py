"""One partition's table: a RocksDB that follows a changelog. Kafka decides what happened; RocksDB only follows."""

import asyncio
import logging
import shutil
import struct
import time
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition

from mtlkt.errors import MtlktError
from mtlkt.table import Rows
from streams.buffer import MEMORY_BYTES, BufferedTable
from streams.identity import require_finished
from streams.kafka.clients import Records, reading
from streams.kafka.settings import Topic
from streams.kafka.topics import Topics
from streams.kafka.writer import NEXT_INPUT, Writer
from streams.purging import Purger
from streams.rocks import RocksTable

log = logging.getLogger(__name__)

# Local only: the offset of the last changelog record that was applied, and when the table was last up to date.
APPLIED = b"\xffapplied"
_APPLIED = struct.Struct("<qd")
_OWN_TOPICS: tuple[Topic, ...] = ("changelog", "log", "predictions", "alerts", "rejected", "statistics")
MARKER_SECONDS = 15.0
_REPORT_SECONDS = 2.0


class Partition:
    """Open it, then commit one batch at a time. After any error, close it."""

    def __init__(self, topics: Topics, number: int, folder: Path) -> None:
        self.number, self._topics, self._folder = number, topics, folder
        self._changelog = TopicPartition(topics.settings.topic("changelog"), number)
        self._disk = RocksTable(folder, durable=False)
        self._writer = Writer(topics.settings, number)
        self.next_input = 0  # As committed.
        self.restored = 0.0  # The share of the changelog that has been read.
        self.tended_at = time.monotonic()  # When its chores were last done.

    async def open(self) -> None:
        """Fence first: then the last owner's transaction is settled, and the changelog is still."""
        await self._writer.start()
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20, "max_partition_fetch_bytes": 4 << 20}
        async with reading(self._topics.settings, **options) as reader:
            await self._restore(reader, await self._settled_end(reader))
        require_finished(self._disk, f"the topics {self._topics.settings.prefix}.*")
        self.table, self.purger = BufferedTable(self._disk, MEMORY_BYTES), Purger(self._disk)
        self.next_input = int(self.table.get([NEXT_INPUT])[0] or 0)

    async def commit(
        self, outputs: Mapping[Topic, Records], forwards: Mapping[int, Records], rows: Rows, next_input: int
    ) -> None:
        """Make a batch durable."""
        rows[NEXT_INPUT] = b"%d" % next_input
        # A crash before Kafka has committed: the next owner aborts the transaction, and does the batch again.
        offsets = await self._writer.commit({**outputs, "changelog": rows.items()}, forwards)
        # A crash from here until RocksDB flushes: the next owner reads these rows from the changelog.
        if offsets["changelog"] >= 0:
            rows[APPLIED] = _APPLIED.pack(offsets["changelog"], time.time())
        self.table.write(rows)
        self.next_input = next_input

    async def publish_statistics(self, sums: Records) -> None:
        await self._writer.commit({"statistics": sums})

    def close(self) -> None:
        self._writer.close()
        self._disk.close()  # Rows that still wait are read from the changelog next time.

    async def _settled_end(self, committed: AIOKafkaConsumer) -> int:
        """The changelog's end, once no topic that only we write has a transaction open.

        A broker can lose a transaction's markers. Its rows are then hidden, and our next commit would adopt them.
        """
        own = [TopicPartition(self._topics.settings.topic(topic), self.number) for topic in _OWN_TOPICS]
        deadline = time.monotonic() + MARKER_SECONDS
        async with reading(self._topics.settings) as uncommitted:
            ends = await uncommitted.end_offsets(own)
            while hanging := {tp: at for tp, at in (await committed.end_offsets(own)).items() if at < ends[tp]}:
                if time.monotonic() > deadline:
                    places = ", ".join(f"{tp.topic} at offset {at}" for tp, at in sorted(hanging.items()))
                    raise MtlktError(
                        f"partition {self.number} has a hanging transaction ({places}): abort it with "
                        "kafka-transactions.sh, as docs/kafka.md says"
                    )
                await asyncio.sleep(0.2)
        return ends[self._changelog]

    async def _restore(self, reader: AIOKafkaConsumer, end: int) -> None:
        """Read from the last record applied, not the next: if Kafka has none from there on, it has lost a commit."""
        began = time.time()
        stored = self._disk.get([APPLIED])[0]
        start, fresh_at = _APPLIED.unpack(stored) if stored else (0, began)
        is_behind = end > start + 2  # That record, and its transaction's marker.
        if is_behind and began - fresh_at > self._topics.tombstone_seconds / 2:
            log.warning("%s is so old that it may have missed deletions: restoring it from nothing", self._folder)
            self._wipe()
            stored, start, fresh_at = None, 0, began
        reader.assign([self._changelog])
        reader.seek(self._changelog, start)
        position, last, reported = start, None, began
        while position < end:  # By position: markers and aborted records have offsets, but never arrive.
            if records := (await reader.getmany(timeout_ms=20)).get(self._changelog):
                last = records[-1].offset
                applied = [(APPLIED, _APPLIED.pack(last, fresh_at))]
                self._disk.write(chain(((record.key, record.value) for record in records), applied))
            position = await reader.position(self._changelog)
            self.restored = min(1.0, (position - start) / (end - start))
            if time.time() - reported > _REPORT_SECONDS:
                reported = time.time()
                log.info("partition %d: %.0f%% restored", self.number, 100 * self.restored)
        if last is not None:
            self._disk.write({APPLIED: _APPLIED.pack(last, began)})
        elif stored:
            raise MtlktError(
                f"{self._folder} holds a commit that {self._changelog.topic} has lost: delete the folder, and the "
                "worker will go on from what Kafka has"
            )
        self.restored = 1.0
        log.info("partition %d: restored from offset %d to %d in %.1f s", self.number, start, end, time.time() - began)

    def _wipe(self) -> None:
        self._disk.close()
        discarded = self._folder.with_suffix(".old")  # Or a crash could leave half a database under its name.
        shutil.rmtree(discarded, ignore_errors=True)
        shutil.rmtree(self._folder.rename(discarded))
        self._disk = RocksTable(self._folder, durable=False)
