"""The command line as a client: events to Kafka or to a running service, and erasures. Each is safe to repeat."""

import asyncio
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from mtlkt.errors import MtlktError
from mtlkt.events import Event, encode_json
from streams.kafka.settings import KafkaSettings

_PATIENCE_SECONDS = 60
_AGAIN = "the same command is safe to run again"


Reply = TypeVar("Reply")


class Erased(msgspec.Struct):
    events: int
    in_ledger: bool


class _Refusal(msgspec.Struct):
    index: int
    reason: str


class _Reply(msgspec.Struct):
    rejected: list[_Refusal]


def to_kafka(chunks: Iterable[list[Event]], settings: KafkaSettings) -> None:
    from streams.engine import Unavailable
    from streams.kafka.clients import disposed
    from streams.kafka.publisher import Publisher
    from streams.kafka.topics import open_topics

    async def publish() -> None:
        try:
            with closing(publisher):
                for events in chunks:
                    await publisher.submit(events)
        finally:
            await disposed()

    publisher = Publisher(open_topics(settings), _PATIENCE_SECONDS)
    try:
        asyncio.run(publish())
    except Unavailable:
        raise MtlktError(f"Kafka at {settings.servers} stopped taking events: {_AGAIN}") from None


def to_service(chunks: Iterable[list[Event]], url: str, token: str | None = None) -> int:
    """Returns how many events the service refused."""
    with _service(url, token) as (client, root):
        return sum(_post(client, f"{root}/v1/events", events) for events in chunks if events)


def erase_at_service(student_ids: list[str], url: str, token: str | None) -> list[Erased | None]:
    """None for an erasure that waits its turn."""
    outcomes: list[Erased | None] = []
    with _service(url, token) as (client, root):
        for student_id in student_ids:
            path = quote(student_id, safe="").replace(".", "%2E")  # Or the id ".." would be a step up.
            response = _patiently(client, "DELETE", f"{root}/v1/students/{path}")
            outcomes.append(None if response.status_code == 202 else _decoded(response, Erased, root))
    return outcomes


@contextmanager
def _service(url: str, token: str | None) -> Iterator[tuple[httpx.Client, str]]:
    headers = {"Content-Type": "application/json"}
    if token is not None:
        if not re.fullmatch(r"[\x21-\x7e]+", token.strip()):  # The client's own refusal would quote it.
            raise MtlktError("a token has only ASCII characters, and no spaces")
        headers["Authorization"] = f"Bearer {token.strip()}"
    try:
        with httpx.Client(timeout=_PATIENCE_SECONDS, headers=headers) as client:
            yield client, url.rstrip("/").removesuffix("/v1/events")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise MtlktError(f"--url takes an address such as http://127.0.0.1:8000, not {url!r}") from None
    except httpx.HTTPError as error:
        raise MtlktError(f"cannot reach {url} ({error}): {_AGAIN}") from None


def _post(client: httpx.Client, url: str, events: list[Event]) -> int:
    """One request at a time, or a student's events could overtake each other."""
    response = _patiently(client, "POST", url, encode_json(events))
    if response.status_code == 413 and (half := len(events) // 2):
        return _post(client, url, events[:half]) + _post(client, url, events[half:])
    rejected = _decoded(response, _Reply, url).rejected
    for refusal in rejected:
        print(f"refused by the service: event {events[refusal.index].event_id}: {refusal.reason}", file=sys.stderr)
    return len(rejected)


def _patiently(client: httpx.Client, method: str, url: str, body: bytes | None = None) -> httpx.Response:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (response := client.request(method, url, content=body)).status_code in (429, 503):
        if time.monotonic() > deadline:
            break
        time.sleep(1)
    return response


def _decoded(response: httpx.Response, kind: type[Reply], url: str) -> Reply:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError:
        remedy = "check MTLKT_TOKEN" if response.status_code in (401, 403) else _AGAIN
        raise MtlktError(f"{url} answered {response.status_code} {response.text[:200]!r}: {remedy}") from None
