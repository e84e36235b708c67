"""Which source and which target a rebuild has."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from mtlkt.errors import MtlktError
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import DEFAULT_PARTITIONS
from streams.recovery.archive import archive_source
from streams.recovery.copy import History, Source, Target
from streams.recovery.erased import HistoryWithoutErased
from streams.recovery.folder import folder_source, folder_target
from streams.recovery.from_kafka import KafkaHistory, open_stage
from streams.recovery.refold import refolded
from streams.recovery.to_kafka import kafka_target
from streams.recovery.unread import Unread
from trainer.store import ModelStore


class Backup(NamedTuple):
    file: Path


class Rebuild(NamedTuple):
    source: Source
    target: Target
    left_out: set[bytes]  # These two are known once it has been copied.
    unread: Unread | None


@contextmanager
def open_rebuild(
    origin: Path | KafkaSettings | Backup, destination: Path | KafkaSettings, store: ModelStore
) -> Iterator[Rebuild]:
    """A path is a state folder."""
    with ExitStack() as stack:
        history: History
        unread = None
        if isinstance(origin, KafkaSettings):
            history = topics = KafkaHistory(origin, stack.enter_context(open_stage()))
            topics.read_on()
            unread = Unread(topics)
        elif isinstance(origin, Backup):
            history = stack.enter_context(archive_source(origin.file))
        else:
            history = stack.enter_context(folder_source(origin, final=True))

        target: Target
        if isinstance(destination, KafkaSettings):
            partitions = destination.partitions or DEFAULT_PARTITIONS
            target = stack.enter_context(kafka_target(destination, unread.read if unread else list))
        else:
            if unread and (waiting := sum(map(len, unread.read()))):
                raise MtlktError(f"{waiting:,} events in the actions topic are unread: let the workers catch up first")
            partitions = 1
            target = stack.enter_context(folder_target(destination))
        kept = HistoryWithoutErased(history, store)
        yield Rebuild(stack.enter_context(refolded(kept, partitions)), target, kept.left_out, unread)
