"""Kafka's topics as a source. They are first copied to a temporary RocksDB, where deletions take effect."""

import heapq
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.fold.layout import STUDENT
from mtlkt.keys import DIGEST_BYTES
from mtlkt.state.packing import head_of
from streams.identity import UNFINISHED, unfinished
from streams.kafka.identity import read_state
from streams.kafka.reader import Chunk, TopicReader
from streams.kafka.settings import KafkaSettings, Topic
from streams.kafka.topics import open_topics
from streams.kafka.writer import NEXT_INPUT
from streams.recovery.copy import Row, heading
from streams.rocks import RocksTable

_MARKER_SECONDS = 30
_SHORT_PASS_SECONDS = 5


class Follower:
    """Reads a topic to its end, and at each later call what has been committed since."""

    def __init__(self, settings: KafkaSettings, topic: Topic) -> None:
        self._settings, self._topic = settings, topic
        self._offsets: dict[int, int] = {}

    def read_on(self) -> Iterator[Chunk]:
        with TopicReader(self._settings, self._topic) as reader:
            for chunk in reader.read(dict(self._offsets)):
                self._offsets[chunk.partition] = chunk.next_offset
                yield chunk


class KafkaHistory:
    """The log topic. It asks nothing of the others but the identity, so it can be read when they are damaged."""

    def __init__(self, settings: KafkaSettings, stage: RocksTable) -> None:
        state = read_state(settings)
        if state is None:
            raise MtlktError(f"the topics {settings.prefix}.* hold no state")
        self.settings, self.state, self.identity = settings, state, state.identity
        self.events = 0
        self.logged: set[int] = set()  # The partitions that have records.
        self._stage = stage
        self._log = Follower(settings, "log")
        self._places = count()
        self._deleted: dict[bytes, bytes] = {}  # A key, and the place of its last tombstone.

    def read_on(self) -> int:
        """Take what the log has committed since the last call, and return how many records that was."""
        found = 0
        for partition, records, _ in self._log.read_on():
            found += len(records)
            staged = []
            for key, record in records:
                place = _prefix(partition) + next(self._places).to_bytes(8, "big")
                if record is None:
                    self._deleted[key] = place
                elif self._wanted(key):
                    staged.append((place, record))
                    self.logged.add(partition)
            self._stage.write({}, log=staged)
            self.events += len(staged)
        if self._deleted:
            self.events = sum(1 for _ in self.log())
        return found

    def log(self) -> Iterator[bytes]:
        """The partitions are merged by the time of arrival, so that statistics grow much as they did."""
        merged = heapq.merge(*map(self._arrivals, sorted(self.logged)), key=lambda arrival: arrival[0])
        return (record for _, record in merged)

    def _wanted(self, key: bytes) -> bool:
        return True

    def _arrivals(self, partition: int) -> Iterator[tuple[float, bytes]]:
        for place, record in self._stage.families["log"].scan(_prefix(partition), _prefix(partition + 1)):
            _, key, arrived = heading(record)
            if place > self._deleted.get(key, b""):
                yield arrived, record


class KafkaSource(KafkaHistory):
    """Each partition as of one of its commits, while the workers go on: its changelog, and the log up to there."""

    def __init__(self, settings: KafkaSettings, stage: RocksTable) -> None:
        super().__init__(settings, stage)
        topics = open_topics(settings, create=False)
        self.state.require_fit(topics)
        self.partitions = topics.partitions
        self._sequences = self._read_changelog()
        # A transaction shows in each topic when its marker gets there, so the log can trail the changelog.
        counted = sum(self._sequences.values())
        self.read_on()
        deadline = time.monotonic() + _MARKER_SECONDS
        while self.events != counted:
            if time.monotonic() > deadline:
                raise MtlktError(f"{settings.topic('log')} has {self.events:,} of the state's {counted:,} events")
            time.sleep(0.2)
            self.read_on()

    def rows(self, partition: int) -> Iterator[Row]:
        rows = self._stage.scan(_prefix(partition), _prefix(partition + 1))
        return ((key, row) for place, row in rows if (key := place[len(_prefix(partition)) :]) != NEXT_INPUT)

    def _read_changelog(self) -> dict[bytes, int]:
        """Returns each student's sequence.

        During a long read, compaction can remove a row in favour of one beyond the end for which we are making.
        So read on to the new end, until that takes only a moment.
        """
        changelog, sequences = Follower(self.settings, "changelog"), {}
        took = float("inf")
        while took > _SHORT_PASS_SECONDS:
            last, began = took, time.monotonic()
            for partition, rows, _ in changelog.read_on():
                latest = dict(rows)
                self._stage.write({_prefix(partition) + key: row for key, row in latest.items()})
                for key, row in latest.items():
                    if len(key) == 1 + DIGEST_BYTES and key.startswith(keys.STUDENTS):
                        sequences[key[1:]] = int(head_of(row, STUDENT)["sequence"]) if row else 0
            if (took := time.monotonic() - began) > last:
                raise MtlktError("the changelog grows faster than it can be read: back up when the workers are quieter")
        if self._stage.get([_prefix(0) + UNFINISHED]) != [None]:
            raise unfinished(f"the topics {self.settings.prefix}.*")
        return sequences

    def _wanted(self, key: bytes) -> bool:
        return int.from_bytes(key[DIGEST_BYTES:], "big") <= self._sequences.get(key[:DIGEST_BYTES], 0)


@contextmanager
def open_stage() -> Iterator[RocksTable]:
    with (
        TemporaryDirectory(prefix="mtlkt-") as folder,
        RocksTable(Path(folder), durable=False, families=["log"]) as stage,
    ):
        yield stage


def _prefix(partition: int) -> bytes:
    return partition.to_bytes(4, "big")
