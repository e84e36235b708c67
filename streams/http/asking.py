"""What the routes that read have in common."""

from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request

from mtlkt.errors import BadRead
from mtlkt.events import Id
from mtlkt.reads.plans import Plan
from mtlkt.reads.query import Reply
from streams.engine import Engine
from streams.http.guard import classes_of

MAX_ID_CHARACTERS = Id.__metadata__[0].max_length  # type: ignore[attr-defined]


def path_id(field: str, raw: str) -> str:
    """The guard leaves a path undecoded."""
    try:
        text = unquote_to_bytes(raw.encode("latin-1")).decode()
    except UnicodeError:
        raise BadRead(field, "is not percent-encoded UTF-8") from None
    if not 1 <= len(text) <= MAX_ID_CHARACTERS:
        raise BadRead(field, f"an id has 1 to {MAX_ID_CHARACTERS} characters")
    return text


def permitted(request: Request, class_id: str | None) -> list[str] | None:
    """The class that is asked for, if the token may read it; else all that it may, where None is every one."""
    within = classes_of(request)
    if class_id is None:
        return within
    if within is not None and class_id not in within:
        raise HTTPException(403, "this token may not read that class")
    return [class_id]


async def follow(engine: Engine, plan: Plan[Reply]) -> Reply:
    reply = None
    try:
        while True:
            reply = await engine.ask(plan.send(reply))
    except StopIteration as end:
        return end.value
