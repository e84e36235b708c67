"""Reading a request's body within limits, and writing a reply's."""

import asyncio
import codecs
import re
from collections.abc import Mapping
from itertools import islice

import msgspec
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from mtlkt.errors import BadEvent
from mtlkt.events import encode_json

MAX_BODY_BYTES = 8 << 20
MAX_RECORDS = 10_000
BODY_SECONDS = 60

_JSON_LINES = ("application/jsonl", "application/x-ndjson")
_FILLED_LINE = re.compile(rb"\S[^\n]*")
_one_value = msgspec.json.Decoder(msgspec.Raw).decode
_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Problem(msgspec.Struct):
    """Why a request was refused."""

    detail: str
    field: str | None  # None when the fault is not in a single field.


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """The whole body. One that is too large is refused as soon as that is known."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "a compressed body is not accepted")
    _require_within_limit(int(request.headers.get("content-length", 0)), limit)
    parts, size = [], 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                parts.append(part)
                size += len(part)
                _require_within_limit(size, limit)
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} seconds") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return b"".join(parts)


async def read_records(request: Request) -> list[bytes] | list[msgspec.Raw]:
    """The records of a body, still undecoded so that each can be refused alone. `BadEvent` if it has none."""
    body = (await read_body(request)).removeprefix(codecs.BOM_UTF8).strip()
    declared_lines = request.headers.get("content-type", "").lower().startswith(_JSON_LINES)
    records = _lines(body) if declared_lines else _split(body)
    if len(records) > MAX_RECORDS:
        raise HTTPException(413, f"a request may hold {MAX_RECORDS:,} records at most")
    if not records:
        raise BadEvent(None, "the body holds no record")
    return records


def json_reply(content: object, status: int = 200) -> Response:
    return Response(encode_json(content), status, media_type="application/json")


def problem(status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json(Problem(detail, field)), status, headers, "application/json")


def _split(body: bytes) -> list[bytes] | list[msgspec.Raw]:
    is_array = body.startswith(b"[")
    try:
        return _array(body) if is_array else [_one_value(body)]
    except (msgspec.DecodeError, RecursionError) as error:
        if is_array:  # Nothing says where its next record starts.
            raise BadEvent(None, f"the array is not valid JSON, so none of it was read ({error})") from None
        return _lines(body)


def _lines(body: bytes) -> list[bytes]:
    return [line[0] for line in islice(_FILLED_LINE.finditer(body), MAX_RECORDS + 1)]


def _require_within_limit(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"a request's body may have {limit:,} bytes at most")
