"""What the two engines share: the log's records, a state's identity, and what the HTTP app asks of an engine."""

import secrets
from collections.abc import AsyncGenerator, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, Self

import msgspec

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.events import Event, encode_json
from mtlkt.records import Alert, Prediction
from mtlkt.rules import EpisodeRules
from mtlkt.table import Table

if TYPE_CHECKING:
    from mtlkt import Model, Tracker
    from mtlkt.reads.query import Query, Reply
    from streams.erasure import Receipt
    from trainer.store import ModelStore

BATCH_EVENTS = 4_000

# The engines' own rows, beside those of `mtlkt.keys`.
IDENTITY = b"i"  # Followed by a part's number.
UNFINISHED = b"u"  # Present from the first write of a restore or a rebuild until its last.

_PART_BYTES = 500_000  # A seed can be larger than a Kafka record may be.


class LogRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """An accepted event and what was said about it. Its key is `keys.log_key`."""

    event: Event
    prediction: Prediction
    arrived: float  # Seconds since 1970.
    alerts: tuple[Alert, ...] = ()


decode_log_record = msgspec.json.Decoder(LogRecord).decode


class Rejected(msgspec.Struct):
    """A record of the rejected topic."""

    topic: str
    partition: int
    offset: int
    field: str | None
    reason: str
    record: str  # As text, cut at the limit for a record.


class Tracked(Protocol):
    """The part of the tracker's batch that is logged."""

    @property
    def events(self) -> Sequence[Event]: ...
    @property
    def predictions(self) -> Sequence[Prediction]: ...
    @property
    def alerts(self) -> Sequence[Alert]: ...


def log_rows(batch: Tracked, arrived: float) -> list[tuple[bytes, bytes]]:
    """The keys and records that a batch adds to the log, in order."""
    caused: dict[tuple[str, int], tuple[Alert, ...]] = {}
    for alert in batch.alerts:
        cause = alert.student_id, alert.sequence
        caused[cause] = (*caused.get(cause, ()), alert)
    rows = []
    for event, prediction in zip(batch.events, batch.predictions, strict=True):
        cause = event.student_id, prediction.sequence
        rows.append((keys.log_key(*cause), encode_json(LogRecord(event, prediction, arrived, caused.get(cause, ())))))
    return rows


class Identity(msgspec.Struct, frozen=True):
    """What a state is given when it is made, and keeps for life."""

    format: int
    rules: EpisodeRules
    seed: bytes | None
    lineage: str = ""  # Shared only with the states that are restored or rebuilt from it.

    @classmethod
    def new(cls, store: "ModelStore", model: "Model") -> Self:
        """For a state that starts now, with this model of the store."""
        seed = store.seed(model.name) if store.current() else None
        return cls(keys.STATE_FORMAT, model.rules, None if seed is None else seed.to_bytes(), secrets.token_hex(16))

    @classmethod
    def read(cls, table: Table, place: object) -> Self | None:
        """The identity in a table, or None if it has none yet. Refuses a state that cannot be served."""
        require_finished(table, place)
        identity = cls.from_rows(table.scan(*keys.span(IDENTITY)))
        if identity is not None:
            identity.require_current_format(place)
        return identity

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[bytes, bytes]]) -> Self | None:
        packed = b"".join(part for _, part in sorted(rows))
        return msgspec.msgpack.decode(packed, type=cls) if packed else None

    def rows(self) -> dict[bytes, bytes]:
        """Commit them together."""
        packed = msgspec.msgpack.encode(self)
        starts = range(0, len(packed), _PART_BYTES)
        return {IDENTITY + part.to_bytes(4, "big"): packed[at : at + _PART_BYTES] for part, at in enumerate(starts)}

    def require_current_format(self, place: object) -> None:
        if self.format != keys.STATE_FORMAT:
            raise MtlktError(
                f"{place} has state format {self.format}, and this version of mtlkt reads {keys.STATE_FORMAT}: "
                "make a new state from its log with `mtlkt rebuild`"
            )

    def tracker(self, model: "Model") -> "Tracker":
        """A tracker for this state. Its statistics are the seed's: add the tables' own sums."""
        from mtlkt import Seed, Tracker

        return Tracker(model=model, seed=None if self.seed is None else Seed.from_bytes(self.seed), rules=self.rules)


def require_finished(table: Table, place: object) -> None:
    if table.get([UNFINISHED]) != [None]:
        raise unfinished(place)


def unfinished(place: object) -> MtlktError:
    return MtlktError(f"a restore or rebuild into {place} has not finished: run that command again")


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
