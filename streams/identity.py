"""What a state is given when it is made, and the mark of one that is not yet whole."""

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import msgspec

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.rules import EpisodeRules
from mtlkt.table import Table

if TYPE_CHECKING:
    from mtlkt import Model, Tracker
    from trainer.store import ModelStore

# The engines' own rows, beside those of `mtlkt.keys`.
IDENTITY = b"i"  # Followed by a part's number.
UNFINISHED = b"u"  # Present from the first write of a restore or a rebuild until its last.

_PART_BYTES = 500_000  # A seed can be larger than a Kafka record may be.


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
