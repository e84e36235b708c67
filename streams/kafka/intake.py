"""Sorting a partition's records into events to track here, events to forward to their home, and rejects."""

from typing import Any, NamedTuple

import msgspec

from mtlkt.errors import BadEvent
from mtlkt.events import MAX_RECORD_BYTES, Event, decode_event, encode_json
from streams.kafka.homes import homes
from streams.kafka.publisher import by_home
from streams.kafka.topics import Topics


class Rejected(msgspec.Struct):
    """A record of the rejected topic."""

    topic: str
    partition: int
    offset: int
    field: str | None
    reason: str
    record: str  # As text, cut at the limit for a record.


class Intake(NamedTuple):
    events: list[Event]
    forwards: dict[int, list[tuple[bytes, bytes]]]
    rejected: list[tuple[None, bytes]]


def take_in(topics: Topics, partition: int, records: list[Any], now: float) -> Intake:
    """A record's key is not trusted: only the `student_id` in it says where it belongs."""
    events, rejected = [], []
    for record in records:
        value = record.value or b""
        try:
            events.append(decode_event(value, now))
        except BadEvent as error:
            text = value[:MAX_RECORD_BYTES].decode(errors="replace")
            refusal = Rejected(
                topics.settings.topic("actions"), partition, record.offset, error.field, str(error), text
            )
            rejected.append((None, encode_json(refusal)))
    at_home = homes([event.student_id.encode() for event in events], topics.partitions) == partition
    if at_home.all():
        return Intake(events, {}, rejected)
    strays = [event for event, is_home in zip(events, at_home, strict=True) if not is_home]
    events = [event for event, is_home in zip(events, at_home, strict=True) if is_home]
    return Intake(events, by_home(strays, topics.partitions), rejected)
