"""Checking the arguments of a read, the same from JSON and from Python."""

import re
from typing import Any, TypeVar

import msgspec

from mtlkt.errors import BadRead
from mtlkt.events import plain

Checked = TypeVar("Checked")

_IDS = ("student_id", "class_id", "question_id", "skill_id", "skill_ids", "assignment_id", "template_id", "classes")


def from_json(text: bytes, kind: type[Checked]) -> Checked:
    try:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.ValidationError:
            return msgspec.convert(_respelt(msgspec.json.decode(text)), kind)
    except msgspec.ValidationError as error:
        raise _explained(str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRead(None, f"not valid JSON ({error})") from None
    except RecursionError:
        raise BadRead(None, "the JSON is nested too deeply") from None


def checked(kind: type[Checked], **fields: Any) -> Checked:
    try:
        return from_json(msgspec.json.encode(fields, enc_hook=plain), kind)
    except (TypeError, UnicodeError) as error:
        raise BadRead(None, str(error)) from None


def _respelt(value: Any, is_id: bool = False) -> Any:
    """As in an event, an integer is read as its digits, and null as a field left out."""
    if isinstance(value, dict):
        return {name: _respelt(each, name in _IDS) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_respelt(each, is_id) for each in value]
    return str(value) if is_id and type(value) is int else value


def _explained(message: str) -> BadRead:
    reason, _, place = message.partition(" - at `$")
    field = place.strip(".`")
    if named := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", reason, re.DOTALL):
        field = f"{field}.{named[2][:100]}".removeprefix(".")
        reason = "is required" if named[1] == "missing required" else "is not a field of this request"
    return BadRead(field or None, reason[0].lower() + reason[1:200].replace("`", ""))
