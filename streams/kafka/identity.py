"""The identity of the state that a set of topics holds, and tying a worker's folder to it.

Workers that start together each propose one: its parts, and then a header. The first header in the topic wins.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from kafka import KafkaProducer

from mtlkt.errors import MtlktError
from streams.identity import Identity
from streams.kafka.reader import TopicReader
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import Topics, blocking_client, explained, require_partitions

_NAME_LENGTH = 32


class _Header(msgspec.Struct):
    partitions: int
    topic_ids: dict[str, str]
    secret: str  # With it, the workers sign what they say to each other.


class State(NamedTuple):
    name: str  # No other state has it, on any cluster.
    identity: Identity
    header: _Header

    def require_fit(self, topics: Topics) -> None:
        """Refuse topics that are no longer those with which the state began."""
        prefix = topics.settings.prefix
        self.identity.require_current_format(f"the state in {prefix}.*")
        require_partitions(topics.settings.topic("changelog"), topics.partitions, self.header.partitions)
        for topic in ("changelog", "log", "actions"):
            if topics.ids[topic] != self.header.topic_ids[topic]:
                raise MtlktError(
                    f"{prefix}.{topic} was deleted and made again, so it no longer fits the other topics: "
                    "`mtlkt rebuild` or `mtlkt restore` into topics with another --prefix"
                )


def read_state(settings: KafkaSettings) -> State | None:
    """The state that the topics hold, if they hold one yet."""
    with TopicReader(settings, "identity") as reader:
        rows = [(key, value) for chunk in reader.read(partitions=[0]) for key, value in chunk.rows if key and value]
    for name, header in rows:
        parts = {key: part for key, part in rows if key[:_NAME_LENGTH] == name != key}
        if identity := Identity.from_rows(parts.items()):
            return State(name.decode(), identity, msgspec.json.decode(header, type=_Header))
    return None


def propose_state(topics: Topics, identity: Identity) -> State:
    """Give the topics this identity unless they have one, and return the state that they then hold."""
    settings, name = topics.settings, secrets.token_hex(_NAME_LENGTH // 2).encode()
    rows = {name + key: part for key, part in identity.rows().items()}
    rows[name] = msgspec.json.encode(_Header(topics.partitions, topics.ids, secrets.token_hex(32)))
    with explained(settings), closing(KafkaProducer(**blocking_client(settings), acks="all")) as producer:
        for key, value in rows.items():
            producer.send(settings.topic("identity"), value, key, partition=0).get(60)
    state = read_state(settings)
    assert state is not None
    return state


class Folder:
    """A worker's --state. All in it is a copy of what Kafka holds, so deleting it is always safe."""

    def __init__(self, path: Path) -> None:
        self.path, self._mark = path, path / "kafka-state"

    @property
    def is_used(self) -> bool:
        return self._mark.exists()

    @contextmanager
    def held(self) -> Iterator[None]:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (self.path / "embedded").exists():
            raise MtlktError(
                f"{self.path} is an embedded engine's state: give another --state (`mtlkt rebuild` moves one to Kafka)"
            )
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise MtlktError(
                    f"{self.path} is in use by another process: stop it, or give another --state"
                ) from None
            yield

    def foreign(self, settings: KafkaSettings) -> MtlktError:
        return MtlktError(
            f"{self.path} belongs to another cluster or to other topics than {settings.prefix}.* at "
            f"{settings.servers}: check --kafka and --prefix, or delete the folder"
        )

    def tie_to(self, settings: KafkaSettings, state: State) -> str:
        """Refuse a folder of another state. Returns a name that only this folder has."""
        if not self.is_used:
            draft = self._mark.with_suffix(".new")
            draft.write_text(f"{state.name} {secrets.token_hex(8)}")
            draft.replace(self._mark)
        owner, _, name = self._mark.read_text(errors="replace").partition(" ")
        if owner != state.name:
            raise self.foreign(settings)
        return name
