"""A read as a value, so that it can be sent to the process that holds the rows."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import msgspec

from mtlkt import keys
from mtlkt.accuracy import Scoreboard
from mtlkt.model import Model
from mtlkt.rules import EpisodeRules
from mtlkt.statistics import Statistics
from mtlkt.table import Table

Reply = TypeVar("Reply")
Limit = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class Source(NamedTuple):
    """What one process can read from."""

    model: Model
    rules: EpisodeRules
    statistics: Statistics
    scoreboard: Scoreboard
    tables: Sequence[Table]
    now: float | None  # None where there is no clock.


class Query(msgspec.Struct, Generic[Reply], tag=True, kw_only=True):
    """Each table gives a `Part`, and the parts of all tables make the reply."""

    Part: ClassVar[Any]

    def parts(self, source: Source) -> list[Any]:
        return [self.read(source, table) for table in source.tables]

    def read(self, source: Source, table: Table) -> Any:
        raise NotImplementedError

    def merge(self, parts: list[Any]) -> Reply:
        raise NotImplementedError

    def ask(self, source: Source) -> Reply:
        """For a source that has every table."""
        return self.merge(self.parts(source))


def present(rows: list[bytes | None]) -> list[bytes]:
    assert None not in rows, "an index is committed with the rows that it names"
    return cast(list[bytes], rows)


def names(table: Table, hashes: Iterable[int]) -> dict[int, str]:
    """The ids behind those hashes that this table has met."""
    distinct = list(dict.fromkeys(hashes))
    rows = table.get(list(map(keys.name_key, distinct)))
    return {hashed: row[1:].decode() for hashed, row in zip(distinct, rows, strict=True) if row}


def moment(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def rounded(number: float) -> float:
    """To the digits that predictions have."""
    return round(float(number), 7)
