"""What the HTTP app asks of an engine, and what an engine answers."""

from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING, Protocol

import msgspec

from mtlkt.errors import MtlktError
from mtlkt.events import Event
from mtlkt.records import Alert, Prediction

if TYPE_CHECKING:
    from mtlkt.reads.query import Query, Reply
    from streams.erasure import Receipt


class Rejected(msgspec.Struct):
    """A record of the rejected topic."""

    topic: str
    partition: int
    offset: int
    field: str | None
    reason: str
    record: str  # As text, cut at the limit for a record.


class Answers(msgspec.Struct, gc=False):
    """For some events, once they are durable: one prediction each, in order, and the alerts that they caused."""

    predictions: list[Prediction]
    alerts: list[Alert]


class Overloaded(MtlktError):
    """Too much is waiting. Nothing was taken: send it again soon."""


class Unavailable(MtlktError):
    """The engine has stopped, or a partition is moving. Events may have been committed: send them with their ids."""


class AlertFeed(Protocol):
    """Committed alerts, in order. A position has a number for each partition. Both may raise `Unavailable`."""

    async def ends(self) -> list[int]: ...

    def read(self, starts: Sequence[int]) -> AsyncGenerator[tuple[list[Alert], list[int]], None]:
        """For ever, and about once a second at least: those that follow, and the position after them."""
        ...


class Engine(Protocol):
    """What the HTTP app needs. It calls from the event loop on which the engine runs."""

    async def submit(self, events: list[Event]) -> Answers:
        """Track checked events. Raises `Overloaded` or `Unavailable`."""
        ...

    async def ask(self, query: "Query[Reply]") -> "Reply":
        """From all that is committed. Raises `Unavailable` rather than answer from less."""
        ...

    async def erase(self, student_id: str) -> "Receipt | None":
        """None if the erasure is durable and still waits its turn."""
        ...

    @property
    def alerts(self) -> AlertFeed: ...
