"""What is copied, and in which order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from mtlkt import keys
from mtlkt.events import BATCH_EVENTS
from streams.identity import Identity

Row = tuple[bytes, bytes]
Item = TypeVar("Item")


class History(Protocol):
    """All that a rebuild needs."""

    identity: Identity
    events: int  # How many records the log has.

    def log(self) -> Iterator[bytes]:
        """The records, in their order of arrival."""
        ...


class Source(History, Protocol):
    """A state and its log, as of one moment."""

    partitions: int

    def rows(self, partition: int) -> Iterator[Row]:
        """The tracker's rows, without the engine's own. Asked for once the log has been read."""
        ...


class Target(Protocol):
    """Nothing uses a target that has begun and not finished, and to begin again discards what it holds."""

    def begin(self, identity: Identity, partitions: int) -> None: ...

    def add_log(self, records: list[bytes]) -> None: ...

    def add_rows(self, partition: int, rows: list[Row]) -> None: ...

    def finish(self) -> None: ...


def copy(source: Source, target: Target, progress: Callable[[int], None] = lambda _: None) -> None:
    """`progress` is told how many more events have been copied."""
    target.begin(source.identity, source.partitions)
    for records in chunks(source.log()):
        target.add_log(records)
        progress(len(records))
    for partition in range(source.partitions):
        for rows in chunks(source.rows(partition)):
            target.add_rows(partition, rows)
    target.finish()


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, BATCH_EVENTS)):
        yield chunk


class _Place(msgspec.Struct, gc=False):
    student_id: str
    sequence: int


class _Heading(msgspec.Struct, gc=False):
    prediction: _Place
    arrived: float


class Heading(NamedTuple):
    """Where a log record belongs."""

    student_id: str
    key: bytes
    arrived: float


_decode_heading = msgspec.json.Decoder(_Heading).decode


def heading(record: bytes) -> Heading:
    read = _decode_heading(record)
    place = read.prediction
    return Heading(place.student_id, keys.log_key(place.student_id, place.sequence), read.arrived)
