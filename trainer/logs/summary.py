"""The account of a reading: every row ends as an event, as skipped for a reason, or as refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from mtlkt.errors import MtlktError


@dataclass(frozen=True)
class Refusal:
    file: str
    place: str  # "line 12", "row 12" or "record 12"
    field: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, {self.place}: {self.field + ': ' if self.field else ''}{self.reason}"


def raise_refusal(refusal: Refusal) -> None:
    raise MtlktError(str(refusal))


@dataclass
class FileSummary:
    name: str
    format: str = ""
    unit: str = "line"  # What a place in this file is called.
    delimiter: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)  # An event's field -> where it came from.
    unused: list[str] = field(default_factory=list)  # Columns.
    notes: list[str] = field(default_factory=list)  # Choices that the reader made.


class FirstRefusals:
    """The first `most` by file and line, or all. They are not found in that order: each check is a pass of its own."""

    def __init__(self, most: int | None) -> None:
        self._most, self._by_file = most, defaultdict[str, list[Refusal]](list)

    def add(self, refusal: Refusal) -> None:
        kept = self._by_file[refusal.file]
        kept.append(refusal)
        if self._most is not None and len(kept) > 2 * self._most:
            kept[:] = self._first(kept)

    def in_order(self, files: Iterable[FileSummary]) -> list[Refusal]:
        names = dict.fromkeys(file.name for file in files)
        return [refusal for name in names for refusal in self._first(self._by_file[name])][: self._most]

    def _first(self, refusals: list[Refusal]) -> list[Refusal]:
        return sorted(refusals, key=lambda refusal: int(refusal.place.split()[1]))[: self._most]


class Distinct:
    """Counts different values, in memory that grows only with their number."""

    def __init__(self) -> None:
        self._hashes = pl.Series(dtype=pl.UInt64)
        self._settled = 0

    def add(self, values: pl.Series) -> None:
        self._hashes.append(values.drop_nulls().hash().unique())
        if len(self._hashes) > 2 * self._settled + 1_000_000:
            self._settled = len(self)

    def __len__(self) -> int:
        self._hashes = self._hashes.unique()
        return len(self._hashes)


@dataclass
class Summary:
    files: list[FileSummary] = field(default_factory=list)
    events: int = 0
    answers: int = 0
    refused: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.
    students: Distinct = field(default_factory=Distinct)
    questions: Distinct = field(default_factory=Distinct)
    skills: Distinct = field(default_factory=Distinct)
    earliest: datetime | None = None
    latest: datetime | None = None
    reordered: bool = False  # Rows that should have been in time order were not.
    _unsettled: list[pl.DataFrame] = field(default_factory=list, repr=False)

    def add(self, events: pl.DataFrame) -> None:
        self.events += events.height
        self._unsettled.append(events)
        if len(self._unsettled) == 32:
            self.settle()

    def settle(self) -> None:
        """Count what was added. It is cheaper by the hundred thousand."""
        if not self._unsettled:
            return
        events, self._unsettled = pl.concat(self._unsettled, how="diagonal"), []
        self.answers += events.height - (int((events["action"] != "answer").sum()) if "action" in events else 0)
        for column, seen in (("student_id", self.students), ("question_id", self.questions)):
            if column in events:
                seen.add(events[column])
        if "skill_ids" in events:
            self.skills.add(events["skill_ids"].explode())
        if "timestamp" in events:
            times = (events["timestamp"].min(), events["timestamp"].max(), self.earliest, self.latest)
            if known := [time for time in times if isinstance(time, datetime)]:
                self.earliest, self.latest = min(known), max(known)
