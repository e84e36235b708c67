"""GET /v1/alerts: server-sent events. An event's id is a position in the engine's alerts, from which to resume."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse

from mtlkt.errors import BadRead
from mtlkt.events import encode_json
from mtlkt.records import Alert
from streams.engine import AlertFeed, Overloaded, Unavailable
from streams.http.asking import permitted
from streams.http.guard import STREAM, grant_now
from streams.http.school import IdOption

log = logging.getLogger(__name__)

MAX_LISTENERS = 1000
_MOST_WAITING = 100  # Chunks. A listener who falls further behind is dropped, and resumes from its last id.
_WAKE_SECONDS, _HEARTBEAT_SECONDS = 1.0, 15.0
_POSITION = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})*")

Chunk = tuple[list[Alert], list[int]]


class Broadcast:
    """One reader of the feed for all listeners, which runs while there are any."""

    def __init__(self, feed: AlertFeed) -> None:
        self.feed = feed
        self.listeners: set[asyncio.Queue[Chunk]] = set()
        self.position: list[int] = []  # All before it has been handed to the listeners.
        self._reader: asyncio.Task[None] | None = None

    @contextmanager
    def listening(self, ends: list[int]) -> Iterator[asyncio.Queue[Chunk]]:
        """The queue gets all that follows `position`, for as long as it is among the `listeners`."""
        if self._reader is None or self._reader.done():
            self.position, self._reader = ends, asyncio.ensure_future(self._hand_out(ends))
        queue = asyncio.Queue[Chunk]()
        self.listeners.add(queue)
        try:
            yield queue
        finally:
            self.listeners.discard(queue)
            if not self.listeners and self._reader:
                self._reader.cancel()
                self._reader = None

    async def _hand_out(self, starts: list[int]) -> None:
        try:
            async with aclosing(self.feed.read(starts)) as chunks:
                async for alerts, self.position in chunks:
                    for queue in list(self.listeners) if alerts else ():
                        if queue.qsize() < _MOST_WAITING:
                            queue.put_nowait((alerts, self.position))
                        else:
                            self.listeners.discard(queue)
        except Exception as error:
            log.warning("the streams of alerts were ended, and may resume: %s", error)
            self.listeners.clear()

    async def follow(self, starts: list[int], ends: list[int]) -> AsyncGenerator[Chunk, None]:
        """All after `starts`, and an empty chunk each second that has none. It ends if it cannot go on unbroken."""
        with self.listening(ends) as queue:
            joined, position = self.position, starts
            if _is_behind(position, joined):
                async with aclosing(self.feed.read(starts)) as chunks:
                    async for alerts, position in chunks:
                        yield alerts, position
                        if not _is_behind(position, joined):
                            break
            while queue in self.listeners:
                chunk = None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_WAKE_SECONDS):
                        chunk = await queue.get()
                if chunk is None and queue.empty() and queue in self.listeners:
                    yield [], self.position
                elif chunk and _is_behind(position, chunk[1]):
                    yield chunk


def router(feed: AlertFeed) -> APIRouter:
    routes, broadcast = APIRouter(), Broadcast(feed)

    @routes.get(STREAM, summary="Alerts, as they come")
    async def alerts(
        request: Request, class_id: IdOption = None, last_event_id: Annotated[str | None, Header()] = None
    ) -> Response:
        """Server-sent events, each with an alert as its data. Send `Last-Event-ID` to go on from where you were."""
        classes, grant = permitted(request, class_id), grant_now(request)
        if len(broadcast.listeners) >= MAX_LISTENERS:
            raise Overloaded(f"{MAX_LISTENERS:,} streams are open")
        ends = await feed.ends()
        starts = _starts(last_event_id, ends) if last_event_id else ends

        def may_go_on() -> bool:
            return not request.app.state.stopping and grant_now(request) == grant

        events = _events(broadcast.follow(starts, ends), starts, classes, may_go_on)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    return routes


async def _events(
    chunks: AsyncGenerator[Chunk, None], starts: list[int], classes: list[str] | None, may_go_on: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """A chunk's id follows its last alert, so a listener who is cut off within it gets all of it again."""
    yield b"retry: 1000\n" + _id(starts)
    said_at = time.monotonic()
    with suppress(Unavailable):
        async with aclosing(chunks):
            async for alerts, position in chunks:
                if not may_go_on():
                    return
                wanted = [alert for alert in alerts if classes is None or alert.class_id in classes]
                if wanted or time.monotonic() - said_at > _HEARTBEAT_SECONDS:
                    yield b"\n".join(b"data: %s\n" % encode_json(alert) for alert in wanted) + _id(position)
                    said_at = time.monotonic()


def _id(position: list[int]) -> bytes:
    return f"id: {'.'.join(map(str, position))}\n\n".encode()


def _starts(last_event_id: str, ends: list[int]) -> list[int]:
    if not _POSITION.fullmatch(last_event_id) or len(starts := last_event_id.split(".")) != len(ends):
        raise BadRead("Last-Event-ID", "is not an id of this stream")
    return [min(int(start), end) for start, end in zip(starts, ends, strict=True)]


def _is_behind(position: list[int], other: list[int]) -> bool:
    return any(own < theirs for own, theirs in zip(position, other, strict=True))
