"""Sorting a partition's records into events to track here, events to forward to their home, and rejects."""

from itertools import compress
from typing import Any, NamedTuple

from mtlkt.errors import BadEvent
from mtlkt.events import MAX_RECORD_BYTES, Event, decode_event, encode_json
from streams.engine import Rejected
from streams.kafka.homes import homes
from streams.kafka.publisher import by_home
from streams.kafka.topics import Topics
from trainer.logs.wire import Wire

_Read = tuple[list[Event], list[tuple[Any, BadEvent]], int]


class Sorted(NamedTuple):
    events: list[Event]
    forwards: dict[int, list[tuple[bytes, bytes]]]
    rejected: list[tuple[None, bytes]]
    faults: list[str | None]  # The field for which each was rejected.
    skipped: int  # Statements that are neither answers nor hints.


class Intake:
    def __init__(self, topics: Topics, wire: Wire, input_format: str) -> None:
        self._topics, self._wire, self._format = topics, wire, input_format

    def sort(self, partition: int, records: list[Any], now: float) -> Sorted:
        """A record's key is not trusted: only the `student_id` in it says where it belongs."""
        read = self._read_events if self._format == "events" else self._read_documents
        events, refused, skipped = read(records, now)
        faults = [error.field for _, error in refused]
        rejected = [(None, self._rejection(partition, record, error)) for record, error in refused]
        at_home = homes([event.student_id.encode() for event in events], self._topics.partitions) == partition
        if at_home.all():
            return Sorted(events, {}, rejected, faults, skipped)
        forwards = by_home(list(compress(events, ~at_home)), self._topics.partitions)
        return Sorted(list(compress(events, at_home)), forwards, rejected, faults, skipped)

    def _read_events(self, records: list[Any], now: float) -> _Read:
        events, refused = [], []
        for record in records:
            try:
                events.append(decode_event(record.value or b"", now))
            except BadEvent as error:
                refused.append((record, error))
        self._wire.tag(events)
        return events, refused, 0

    def _read_documents(self, records: list[Any], now: float) -> _Read:
        events, refused, skipped = [], [], 0
        for record in records:
            decoded = self._wire.decode(self._format, record.value or b"", now)
            events += decoded.events
            skipped += decoded.skipped.total()
            if decoded.refused:  # Only the first: each rejection holds the record, which may have thousands of faults.
                (index, error), more = decoded.refused[0], len(decoded.refused) - 1
                place = f" (entry {index}, and {more} more)" if more else f" (entry {index})" if index else ""
                refused.append((record, BadEvent(error.field, error.reason + place)))
        return events, refused, skipped

    def _rejection(self, partition: int, record: Any, error: BadEvent) -> bytes:
        topic, text = self._topics.settings.topic("actions"), (record.value or b"")[:MAX_RECORD_BYTES]
        reason = str(error)[:1000]
        return encode_json(
            Rejected(topic, partition, record.offset, error.field, reason, text.decode(errors="replace"))
        )
