"""`mtlkt send`: a log's events to Kafka or to a running service. Each has an id, so sending it twice does no harm."""

import asyncio
import sys
import time
from collections.abc import Iterable
from contextlib import closing

import httpx
import msgspec

from mtlkt.errors import MtlktError
from mtlkt.events import Event, encode_json
from streams.kafka.settings import KafkaSettings

_PATIENCE_SECONDS = 60
_AGAIN = "the same command is safe to run again"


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


def to_service(chunks: Iterable[list[Event]], url: str) -> int:
    """Returns how many events the service refused."""
    try:
        with httpx.Client(timeout=_PATIENCE_SECONDS, headers={"Content-Type": "application/json"}) as client:
            endpoint = url.rstrip("/").removesuffix("/v1/events") + "/v1/events"
            return sum(_post(client, endpoint, events) for events in chunks if events)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise MtlktError(f"--url takes an address such as http://127.0.0.1:8000, not {url!r}") from None
    except httpx.HTTPError as error:
        raise MtlktError(f"cannot reach {url} ({error}): {_AGAIN}") from None


def _post(client: httpx.Client, url: str, events: list[Event]) -> int:
    """One request at a time, or a student's events could overtake each other."""
    body = encode_json(events)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (response := client.post(url, content=body)).status_code in (429, 503) and time.monotonic() < deadline:
        time.sleep(1)
    if response.status_code == 413 and (half := len(events) // 2):
        return _post(client, url, events[:half]) + _post(client, url, events[half:])
    try:
        rejected = msgspec.json.decode(response.content, type=_Reply).rejected
    except msgspec.DecodeError:
        raise MtlktError(f"{url} answered {response.status_code} {response.text[:200]!r}: {_AGAIN}") from None
    for refusal in rejected:
        print(f"refused by the service: event {events[refusal.index].event_id}: {refusal.reason}", file=sys.stderr)
    return len(rejected)
