"""What a student did. Records are checked once, here; everything further in trusts an `Event`."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from mtlkt.errors import BadEvent

MAX_RECORD_BYTES = 65_536
MAX_SECONDS_AHEAD = 86_400
BATCH_EVENTS = 4_000  # About the most that a service gives the tracker at once.

Action = Literal["answer", "hint", "answerhint", "scaffold", "close"]
Id = Annotated[str, Meta(min_length=1, max_length=512)]
Total = Annotated[int, Meta(ge=0, le=10_000)]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TEXT_FIELDS = ("student_id", "question_id", "event_id", "assignment_id", "template_id", "class_id", "answer")


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    """One action of one student. `decode_event` and `to_event` make one and check its types and limits."""

    student_id: Id
    action: Action = "answer"
    question_id: Id | None = None
    skill_ids: Annotated[tuple[Id, ...], Meta(max_length=16)] = ()
    correct: bool | None = None
    event_id: Id | None = None
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    assignment_id: Id | None = None
    template_id: Id | None = None
    class_id: Id | None = None
    response_ms: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    hints_available: Total | None = None
    answer: Annotated[str, Meta(max_length=4096)] | None = None
    hints: Total | None = None
    attempts: Total | None = None

    def __post_init__(self) -> None:
        if len(self.skill_ids) > 1:
            self.skill_ids = tuple(sorted(set(self.skill_ids)))
        if self.correct is None and self.action == "answer":
            raise BadEvent("correct", "an answer needs true or false")
        if self.question_id is None and not self.skill_ids and not (self.action == "close" and self.assignment_id):
            needed = "an assignment_id, " if self.action == "close" else ""
            raise BadEvent("question_id", f"give {needed}a question_id or skill_ids")
        if self.timestamp is not None and self.timestamp < _EPOCH:
            raise BadEvent("timestamp", "is before 1970")


_decode = msgspec.json.Decoder(Event).decode
_decode_anything = msgspec.json.Decoder().decode
encode_json = msgspec.json.Encoder().encode


def decode_event(record: bytes | msgspec.Raw, now: float | None = None) -> Event:
    """Read one JSON record, or raise `BadEvent`. `now` is its arrival, in seconds since 1970."""
    if len(record) > MAX_RECORD_BYTES:
        raise BadEvent(None, f"the record has {len(record):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    try:
        try:
            event = _decode(record)
        except msgspec.ValidationError:
            event = msgspec.convert(_respell(_decode_anything(record)), Event)
    except msgspec.ValidationError as error:
        raise _explain(error) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadEvent(None, f"not valid JSON ({error})") from None
    except RecursionError:
        raise BadEvent(None, "the JSON is nested too deeply") from None
    if now is not None and event.timestamp is not None and event.timestamp.timestamp() > now + MAX_SECONDS_AHEAD:
        raise BadEvent("timestamp", f"{event.timestamp.isoformat()} is more than a day ahead of its arrival")
    return event


def to_event(fields: Event | Mapping[str, Any], now: float | None = None) -> Event:
    """Check Python values by the rules for JSON records. NumPy scalars and pandas timestamps are welcome."""
    try:
        record = msgspec.json.encode(fields, enc_hook=plain)
    except (TypeError, UnicodeError, RecursionError) as error:
        raise BadEvent(None, str(error)) from None
    return decode_event(record, now)


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a field cannot hold a {type(value).__name__}")


def _respell(fields: Any) -> Any:
    """Accept the other right spellings: an integer for text, 0 or 1 for `correct`, null for a default."""
    if not isinstance(fields, dict):
        return fields
    fields = {name: value for name, value in fields.items() if value is not None}
    for name in _TEXT_FIELDS:
        if type(fields.get(name)) is int:
            fields[name] = str(fields[name])
    if isinstance(skills := fields.get("skill_ids"), list):
        fields["skill_ids"] = [str(skill) if type(skill) is int else skill for skill in skills]
    if type(fields.get("correct")) is int and fields["correct"] in (0, 1):
        fields["correct"] = bool(fields["correct"])
    return fields


def _explain(error: msgspec.ValidationError) -> BadEvent:
    if isinstance(error.__cause__, BadEvent):
        return error.__cause__
    message = str(error)
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", message):
        return BadEvent(missing[1], "is required")
    field = None
    if place := re.fullmatch(r"(.*) - at `\$\.(\w+)[^`]*`", message, re.DOTALL):
        message, field = place.groups()
    if message == "Expected `str` of length >= 1":
        return BadEvent(field, "an id cannot be empty")
    return BadEvent(field, message[0].lower() + message[1:200].replace("`", ""))
