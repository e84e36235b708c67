"""Reading what a topic has committed, from stored offsets: for the trainer, backups and rebuilds."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaTimeoutError

from mtlkt.errors import MtlktError
from streams.kafka.settings import KafkaSettings, Topic
from streams.kafka.topics import blocking_client, explained

_PATIENCE_SECONDS = 60


def _is_abort_marker(_: object, batch: Any) -> bool:
    """Compaction can leave a marker's batch with no record in it. kafka-python raises; Java's client reads on."""
    return batch.is_control_batch and any(marker.abort for marker in batch)


Fetcher.PartitionRecords._contains_abort_marker = _is_abort_marker


class Chunk(NamedTuple):
    partition: int
    rows: list[tuple[bytes, bytes | None]]  # Keys and values, in order. None is a tombstone.
    next_offset: int  # Store this with what is made of the rows, and read on from it.


class TopicReader:
    """One topic, read-committed, in no consumer group. `ends` is what was committed when it was opened."""

    def __init__(self, settings: KafkaSettings, topic: Topic) -> None:
        self._settings, self._name = settings, settings.topic(topic)
        with explained(settings):
            self._consumer = KafkaConsumer(
                **blocking_client(settings),
                isolation_level="read_committed",
                enable_auto_commit=False,
                allow_auto_create_topics=False,
                auto_offset_reset="none",
                fetch_max_wait_ms=50,
                max_partition_fetch_bytes=4 << 20,
            )
            try:
                numbers = self._consumer.partitions_for_topic(self._name)
                if not numbers:
                    raise MtlktError(f"Kafka at {settings.servers} has no topic {self._name}: check --prefix")
                partitions = [TopicPartition(self._name, number) for number in sorted(numbers)]
                self._firsts = self._consumer.beginning_offsets(partitions)
                self.ends = {tp.partition: end for tp, end in sorted(self._consumer.end_offsets(partitions).items())}
            except BaseException:
                self.close()
                raise

    def read(self, starts: Mapping[int, int] | None = None, partitions: Iterable[int] | None = None) -> Iterator[Chunk]:
        """One partition after another, each from its offset in `starts`, or its beginning, up to `ends`."""
        for number in self.ends if partitions is None else partitions:
            with explained(self._settings):
                yield from self._read(TopicPartition(self._name, number), (starts or {}).get(number))

    def _read(self, tp: TopicPartition, start: int | None) -> Iterator[Chunk]:
        position, end = self._firsts[tp] if start is None else start, self.ends[tp.partition]
        if position > end:
            raise MtlktError(f"partition {tp.partition} of {tp.topic} ends at offset {end}, before {position}")
        self._consumer.assign([tp])
        self._consumer.seek(tp, position)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while position < end:  # By position: markers and aborted records have offsets, but never arrive.
            records = self._consumer.poll(100, max_records=10_000).get(tp, ())
            if (reached := min(self._consumer.position(tp), end)) > position:
                position = reached
                yield Chunk(tp.partition, [(r.key, r.value) for r in records if r.offset < end], position)
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise KafkaTimeoutError(f"no answer for partition {tp.partition} of {tp.topic}")

    def close(self) -> None:
        self._consumer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
