"""Opening a partition, after everything that can have happened to its changelog and its folder."""

import asyncio
import shutil
import time
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import pytest
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import ProducerFenced

from mtlkt.errors import MtlktError
from streams.identity import UNFINISHED
from streams.kafka import partition as partition_module
from streams.kafka.clients import disposed, new_producer, send_records
from streams.kafka.partition import Partition
from streams.kafka.reader import TopicReader
from streams.kafka.topics import open_topics
from tests.support.topics import read


@pytest.fixture
def opened(kafka, tmp_path):
    topics = open_topics(replace(kafka, partitions=1))

    @asynccontextmanager
    async def open_partition(folder, **changes):
        try:
            with closing(Partition(replace(topics, **changes), 0, tmp_path / folder)) as partition:
                await partition.open()
                yield partition
        finally:
            await disposed()

    return open_partition


async def commit(partition, rows):
    await partition.commit({}, {}, dict(rows), partition.next_input + 1)


def rows_of(partition):
    return dict(partition.table.scan(b"", b"\xff"))


@asynccontextmanager
async def open_transaction(kafka, writer, topic, rows):
    producer = new_producer(kafka, transactional_id=f"{kafka.prefix}-{writer}")
    await producer.start()
    await producer.begin_transaction()
    await send_records(producer, kafka.topic(topic), 0, rows.items())
    yield producer
    await producer.stop()


def test_a_stale_folder_and_an_empty_one_both_reach_what_was_committed(kafka, opened):
    async def scenario():
        async with opened("stale") as partition:
            await commit(partition, {b"kept": b"1", b"changed": b"1", b"deleted": b"1"})
        async with opened("other") as partition:
            await commit(partition, {b"changed": b"2", b"deleted": None, b"large": b"x" * 900_000})
            await commit(partition, {b"%d" % n: b"y" * 1000 for n in range(3000)})
        async with open_transaction(kafka, 0, "changelog", {b"kept": b"never committed"}):
            for folder in ("stale", "empty"):
                async with opened(folder) as partition:
                    rows = rows_of(partition)
                    assert (rows[b"kept"], rows[b"changed"], b"deleted" in rows) == (b"1", b"2", False)
                    assert (len(rows), partition.next_input) == (3003, 3)

    asyncio.run(scenario())


def test_a_folder_that_lost_its_latest_writes_to_a_power_cut_catches_up(opened, tmp_path):
    async def scenario():
        async with opened("live") as partition:
            await commit(partition, {b"row": b"flushed"})
            partition.table.spill()
            partition.table.disk.flush()
            await commit(partition, {b"row": b"in memory"})
            shutil.copytree(tmp_path / "live", tmp_path / "after the cut")
        async with opened("after the cut") as partition:
            assert (rows_of(partition), partition.next_input) == ({b"row": b"in memory"}, 2)

    asyncio.run(scenario())


def test_the_last_owner_is_fenced_and_its_table_is_left_as_it_was(kafka, opened):
    async def scenario():
        async with opened("old") as old:
            await commit(old, {b"row": b"1"})
            async with opened("new"):
                with pytest.raises(ProducerFenced):
                    await old.commit({"predictions": [(b"key", b"late")]}, {}, {b"row": b"2"}, 9)
            assert (rows_of(old), old.next_input) == ({b"row": b"1"}, 1)

    asyncio.run(scenario())
    assert read(kafka, "predictions") == []


def test_a_send_that_the_broker_refuses_commits_nothing(cluster, kafka, opened):
    async def scenario():
        async with opened("folder") as partition:
            cluster.configure(kafka.topic("predictions"), {"max.message.bytes": "1000"})
            with pytest.raises(Exception, match="MessageSizeTooLarge"):
                await partition.commit({"predictions": [(b"key", b"x" * 2000)]}, {}, {b"row": b"1"}, 1)
        async with opened("folder") as partition:
            assert (rows_of(partition), partition.next_input) == ({}, 0)

    asyncio.run(scenario())


def test_compaction_that_drops_tombstones_and_empties_markers_brings_no_row_back(cluster, kafka, opened, monkeypatch):
    empty_markers, is_abort_marker = [], PartitionRecords._contains_abort_marker

    def count_empty_markers(records, batch):
        markers = list(batch)
        empty_markers.extend([batch] * (not markers))
        return is_abort_marker(records, iter(markers))

    def changelog_keys():
        with TopicReader(kafka, "changelog") as reader:
            return {key for chunk in reader.read() for key, _ in chunk.rows}

    monkeypatch.setattr(PartitionRecords, "_contains_abort_marker", count_empty_markers)

    async def scenario():
        async with opened("old") as partition:
            await commit(partition, {b"erased": b"1", b"kept": b"1"})
        async with opened("other") as partition:
            await commit(partition, {b"erased": None})
        async with (
            open_transaction(kafka, "left", "changelog", {b"kept": b"aborted"}),
            new_producer(kafka, transactional_id=f"{kafka.prefix}-left"),
        ):
            pass  # The abort marker is now that producer's last batch, which the cleaner empties but keeps.
        eager = {"segment.ms": "100", "delete.retention.ms": "100", "min.cleanable.dirty.ratio": "0"}
        cluster.configure(kafka.topic("changelog"), eager)
        deadline = time.monotonic() + 60
        while not empty_markers or b"erased" in changelog_keys():
            assert time.monotonic() < deadline, "the changelog was not compacted"
            async with opened(f"empty {time.monotonic_ns()}") as partition:
                await commit(partition, {})
            await asyncio.sleep(0.2)
        async with opened("old", tombstone_seconds=0.1) as partition:
            assert rows_of(partition) == {b"kept": b"1"}

    asyncio.run(scenario())


@pytest.mark.parametrize("topic", ["changelog", "predictions"])
def test_a_transaction_without_its_marker_is_noticed_before_anything_is_written(kafka, opened, monkeypatch, topic):
    monkeypatch.setattr(partition_module, "MARKER_SECONDS", 0.3)

    async def scenario():
        # Fencing does not settle another id's transaction, so the partition is as if its marker had been lost.
        async with open_transaction(kafka, "lost", topic, {b"row": b"hidden"}) as producer:
            with pytest.raises(MtlktError, match=rf"hanging transaction \({kafka.prefix}.{topic} at offset 0\)"):
                async with opened("folder"):
                    pass
            await producer.abort_transaction()
        async with opened("folder") as partition:
            assert rows_of(partition) == {}

    asyncio.run(scenario())


def test_a_folder_with_a_commit_that_kafka_does_not_have_is_refused(opened, monkeypatch):
    async def scenario():
        async with opened("ahead") as partition:
            await commit(partition, {b"row": b"1"})
            producer = partition._writer._producer
            monkeypatch.setattr(producer, "commit_transaction", producer.abort_transaction)
            await commit(partition, {b"row": b"2"})
            partition.table.spill()
        with pytest.raises(MtlktError, match=r"holds a commit that .*changelog has lost: delete the folder"):
            async with opened("ahead"):
                pass

    asyncio.run(scenario())


def test_an_unfinished_rebuild_is_not_served(opened):
    async def scenario():
        async with opened("rebuilding") as partition:
            await commit(partition, {UNFINISHED: b"1"})
        with pytest.raises(MtlktError, match="has not finished"):
            async with opened("worker"):
                pass

    asyncio.run(scenario())
