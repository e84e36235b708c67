"""What the readers of xAPI and Caliper share. Their input is any JSON at all, so nothing about its shape is assumed."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from mtlkt.errors import BadEvent

Reading = dict[str, Any] | str  # An event's fields, not yet checked, or the reason why the record was skipped.

_HELP = re.compile(r"(.+)/(?:(hint)(?:/\d+)?|answer|solution)", re.DOTALL)
_LONGEST_ANSWER = 1000


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def text(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def last_word(iri: str) -> str:
    return iri.rpartition("/")[2].rpartition("#")[2]


def each(value: Any) -> Iterator[Any]:
    """A list's items, or a single value that stands for a list of one."""
    return iter(value if isinstance(value, list) else () if value is None else (value,))


def help_request(iri: str) -> dict[str, str] | None:
    """Open edX names a hint `<question>/hint/1`, and the answer shown `<question>/answer` or `/solution`."""
    match = _HELP.fullmatch(iri)
    return match and {"action": "hint" if match[2] else "answerhint", "question_id": match[1]}


def typed_answer(value: Any) -> str | None:
    return value[:_LONGEST_ANSWER] if isinstance(value, str) else None


def moment(value: Any) -> datetime | None:
    """ISO 8601; UTC if it names no zone."""
    if value is None:
        return None
    try:
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        raise BadEvent("timestamp", f"{str(value)[:80]!r} is not an ISO 8601 time") from None


def duration_ms(value: Any) -> float | None:
    """An ISO 8601 duration. One that cannot be read is unknown: it must not cost the answer."""
    if not isinstance(value, str):
        return None
    try:
        return elapsed_ms(msgspec.convert(value, timedelta))
    except (msgspec.ValidationError, UnicodeError):
        return None


def elapsed_ms(elapsed: timedelta) -> float | None:
    return elapsed / timedelta(milliseconds=1) if elapsed >= timedelta(0) else None


def number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def grade(success: Any, share: float | None, pass_mark: float | None) -> bool | None:
    """The source's own verdict, or else by the share of the marks. None if there is neither."""
    if success is not None:
        if str(success).lower() not in ("true", "false"):
            raise BadEvent("correct", f"success is {str(success)[:80]!r}, not true or false")
        return str(success).lower() == "true"
    if share is None:
        return None
    if pass_mark is not None and pass_mark > 1:
        raise BadEvent("correct", "here --pass-mark is a share of the marks, from 0 to 1")
    if pass_mark is None and not (share <= 0 or share >= 1):
        raise BadEvent("correct", f"{share:.2g} of the marks; give the share that counts as right with --pass-mark")
    return share >= (pass_mark or 1)
