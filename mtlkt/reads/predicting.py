"""What would happen if a student were asked these questions next."""

from datetime import datetime
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from mtlkt import keys
from mtlkt.columns import Columns
from mtlkt.errors import BadRead
from mtlkt.events import Event, Id
from mtlkt.fold.layout import DATED, LATE
from mtlkt.fold.step import Folded, fold
from mtlkt.reads.query import Reply, Source, moment
from mtlkt.reads.students import AboutStudent
from mtlkt.state.students import Students
from mtlkt.state.workspace import Workspace
from mtlkt.statistics import EVERYTHING_HASH, Statistics
from mtlkt.table import Table

MAX_CANDIDATES = 1000


class Candidate(msgspec.Struct, gc=False):
    """A question that might be asked. Give the fields that its answer will have."""

    question_id: Id | None = None
    skill_ids: Annotated[tuple[Id, ...], Meta(max_length=16)] = ()
    assignment_id: Id | None = None
    template_id: Id | None = None

    def __post_init__(self) -> None:
        if self.question_id is None and not self.skill_ids:
            raise ValueError("give a question_id or skill_ids")


class Predicted(Candidate, kw_only=True):
    p_correct: float
    seen: bool  # It is among the student's recent answers.


class Forecast(msgspec.Struct):
    questions: list[Predicted]
    model: str


Candidates = Annotated[list[Candidate], Meta(min_length=1, max_length=MAX_CANDIDATES)]
Timestamp = Annotated[datetime, Meta(tz=True)]


class AboutQuestions(AboutStudent[Reply], kw_only=True):
    questions: Candidates
    timestamp: Timestamp | None = None  # Of the answer.

    def __post_init__(self) -> None:
        if self.timestamp is not None and self.timestamp.timestamp() < 0:
            raise BadRead("timestamp", "is before 1970")

    def folded(self, source: Source, table: Table) -> Folded:
        """Each candidate as if its answer came next. The fold describes an answer without a look at its outcome."""
        self.require_access(table)
        when = self.timestamp or _students_time(table, self.student_id, source.now)
        columns = Columns.of(
            Event(
                self.student_id,
                question_id=each.question_id,
                skill_ids=each.skill_ids,
                correct=False,
                timestamp=when,
                assignment_id=each.assignment_id,
                template_id=each.template_id,
            )
            for each in self.questions
        )
        desk = Workspace(columns, table, _excerpt(source.statistics, columns)).desk
        return fold(columns, desk, source.rules, apply=False)

    def predicted(self, source: Source, folded: Folded) -> list[Predicted]:
        chances = source.model.knowledge.predict(folded, folded.answers).astype(float).round(7)
        asked, memory = folded.columns.rows["question"], folded.desk.memory
        seen = np.isin(asked, memory.items["question"][memory.begin[0] : memory.end[0]]) & (asked != 0)
        return [
            Predicted(c.question_id, c.skill_ids, c.assignment_id, c.template_id, p_correct=chance, seen=is_seen)
            for c, chance, is_seen in zip(self.questions, chances.tolist(), seen.tolist(), strict=True)
        ]


class PredictQuery(AboutQuestions[Forecast]):
    Part: ClassVar = Forecast

    def read(self, source: Source, table: Table) -> Forecast:
        return Forecast(self.predicted(source, self.folded(source, table)), source.model.name)


def _students_time(table: Table, student_id: str, now: float | None) -> datetime | None:
    """Their latest timestamp, plus the time since it arrived: for live events, now. None if theirs carry none."""
    if now is None:
        return None
    stored = Students(table, [keys.student_key(student_id)])
    student, memory = stored.heads[0], stored.memory
    if not student["time"] or (len(memory.items) and not memory.items["flags"][-1] & (DATED | LATE)):
        return None
    return moment(student["time"] + max(now - student["arrived"], 0))


def _excerpt(statistics: Statistics, columns: Columns) -> Statistics:
    """The sums that these events read. In the real ones, each unknown id would take a slot for good."""
    named = np.fromiter(columns.names, np.uint64, len(columns.names))
    hashes = np.concatenate([named, EVERYTHING_HASH])
    found, excerpt = statistics.index.find(hashes), Statistics()
    slots = excerpt.slots(hashes)
    excerpt.sums[slots[found >= 0]] = statistics.sums[found[found >= 0]]
    return excerpt
