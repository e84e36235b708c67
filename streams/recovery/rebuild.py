"""Which source and which target a rebuild has."""

from collections.abc import Callable, Iterable, Iterator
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
from streams.recovery.unread import Actions, Unread
from trainer.store import ModelStore


class Backup(NamedTuple):
    file: Path


@contextmanager
def open_rebuild(
    origin: Path | KafkaSettings | Backup, destination: Path | KafkaSettings, store: ModelStore
) -> Iterator[tuple[Source, Target]]:
    """A path is a state folder."""
    with ExitStack() as stack:
        history: History
        unread: Callable[[], Iterable[Actions]] = list
        if isinstance(origin, KafkaSettings):
            history = topics = KafkaHistory(origin, stack.enter_context(open_stage()))
            topics.read_on()
            unread = Unread(topics).read
        elif isinstance(origin, Backup):
            history = stack.enter_context(archive_source(origin.file))
        else:
            history = stack.enter_context(folder_source(origin, final=True))

        target: Target
        if isinstance(destination, KafkaSettings):
            partitions = destination.partitions or DEFAULT_PARTITIONS
            target = stack.enter_context(kafka_target(destination, unread))
        else:
            if waiting := sum(map(len, unread())):
                raise MtlktError(f"{waiting:,} events in the actions topic are unread: let the workers catch up first")
            partitions = 1
            target = stack.enter_context(folder_target(destination))
        yield stack.enter_context(refolded(HistoryWithoutErased(history, store), partitions)), target
