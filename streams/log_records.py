"""The records of the log, which both engines write and from which a state can be made again."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import msgspec

from mtlkt import keys
from mtlkt.events import Event, encode_json
from mtlkt.records import Alert, Prediction


class LogRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """An accepted event and what was said about it. Its key is `keys.log_key`."""

    event: Event
    prediction: Prediction
    arrived: float  # Seconds since 1970.
    alerts: tuple[Alert, ...] = ()


decode_log_record = msgspec.json.Decoder(LogRecord).decode


class Tracked(Protocol):
    """The part of the tracker's batch that is logged."""

    @property
    def events(self) -> Sequence[Event]: ...
    @property
    def predictions(self) -> Sequence[Prediction]: ...
    @property
    def alerts(self) -> Sequence[Alert]: ...


def log_rows(batch: Tracked, arrived: float, encoded: Iterable[bytes] | None = None) -> list[tuple[bytes, bytes]]:
    """The keys and records that a batch adds to the log, in order. `encoded` is its predictions in JSON."""
    caused: dict[tuple[str, int], tuple[Alert, ...]] = {}
    for alert in batch.alerts:
        cause = alert.student_id, alert.sequence
        caused[cause] = (*caused.get(cause, ()), alert)
    rows = []
    forms: Iterable[Any] = batch.predictions if encoded is None else map(msgspec.Raw, encoded)
    for event, prediction, said in zip(batch.events, batch.predictions, forms, strict=True):
        cause = event.student_id, prediction.sequence
        rows.append((keys.log_key(*cause), encode_json(LogRecord(event, said, arrived, caused.get(cause, ())))))
    return rows
