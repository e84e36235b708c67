"""The events that stopped workers had not yet read, which a rebuild must not leave behind."""

import logging
from collections.abc import Iterator
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from mtlkt.errors import MtlktError
from streams.identity import UNFINISHED, unfinished
from streams.kafka.reader import TopicReader
from streams.kafka.settings import Topic
from streams.kafka.topics import administering, blocking_client, explained
from streams.kafka.writer import NEXT_INPUT
from streams.recovery.from_kafka import Follower, KafkaHistory

log = logging.getLogger(__name__)

Actions = list[tuple[bytes, bytes | None]]


class Unread:
    """Make it after the history has been read. Then a worker's later commit is sure to be noticed by `read`."""

    def __init__(self, history: KafkaHistory) -> None:
        self._history, self._settings = history, history.settings
        self._intact = self._find_intact()
        self._starts: dict[int, int] = {}
        self.count = 0  # Of the records that `read` has given.
        if self._intact.get("changelog"):
            self._read_changelog()

    def read(self) -> Iterator[Actions]:
        """All that the actions topic has from the workers' offsets on. Raises if they have not been stopped."""
        if "actions" in self._intact:
            with self._settled("actions") as reader:
                for chunk in reader.read(*self._places(list(reader.ends))):
                    if chunk.rows:
                        self.count += len(chunk.rows)
                        yield chunk.rows
        self._settled("log").close()
        if self._history.read_on():
            raise MtlktError(f"workers are still serving {self._settings.prefix}.*: stop them, and run this again")

    def _settled(self, topic: Topic) -> TopicReader:
        """An open transaction hides all that comes after its first record, whoever wrote that."""
        name = self._settings.topic(topic)
        with explained(self._settings), closing(KafkaConsumer(**blocking_client(self._settings))) as consumer:
            ends = consumer.end_offsets([TopicPartition(name, each) for each in consumer.partitions_for_topic(name)])
        reader = TopicReader(self._settings, topic)
        if any(reader.ends[tp.partition] < end for tp, end in ends.items()):
            reader.close()
            raise MtlktError(
                f"{name} has an open transaction: stop the workers and the producers, and run this again. "
                "That of a killed worker ends within a minute or two"
            )
        return reader

    def _places(self, partitions: list[int]) -> tuple[dict[int, int], list[int]]:
        if not self._intact["actions"]:  # It was made again, and no worker reads such a topic.
            return {}, partitions
        if not self._intact.get("changelog"):
            name = self._settings.topic("actions")
            log.warning("with no changelog, nothing says how much of %s was read: send its last events again", name)
            return {}, []
        return self._starts, partitions

    def _find_intact(self) -> dict[str, bool]:
        """For each of the two topics that exists, whether it is still the one with which the state began."""
        ids = self._history.state.header.topic_ids
        names = {self._settings.topic("actions"): "actions", self._settings.topic("changelog"): "changelog"}
        with administering(self._settings) as admin:
            found = [topic for topic in admin.describe_topics() if topic["name"] in names]
        return {names[topic["name"]]: str(topic["topic_id"]) == ids[names[topic["name"]]] for topic in found}

    def _read_changelog(self) -> None:
        finished = True
        for partition, rows, _ in Follower(self._settings, "changelog").read_on():
            latest = dict(rows)
            if offset := latest.get(NEXT_INPUT):
                self._starts[partition] = int(offset)
            if UNFINISHED in latest:
                finished = latest[UNFINISHED] is None
        if not finished:
            raise unfinished(f"the topics {self._settings.prefix}.*")
