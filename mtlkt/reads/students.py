"""One student: what they know now, and their recent answers."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from mtlkt import keys
from mtlkt.errors import NotFound, NotInClass
from mtlkt.events import Id
from mtlkt.fold import layout
from mtlkt.fold.conduct import HALF_HOUR
from mtlkt.reads.episodes import Episode, describe
from mtlkt.reads.query import Query, Reply, Source, moment, names, rounded
from mtlkt.state.at_risk import needs_help
from mtlkt.state.classes import classes_of
from mtlkt.state.packing import head_of, heads_of
from mtlkt.state.students import Students
from mtlkt.table import Table


class Mastery(msgspec.Struct, gc=False):
    """The chance of a right first attempt at a typical question of a skill, and the first attempts behind it."""

    mastery: float
    answers: int
    right: int


class Student(msgspec.Struct):
    student_id: str
    classes: list[str]
    sequence: int  # Of the latest event that is counted here.
    answers: int  # First attempts, as for a skill.
    right: int
    last_active: datetime | None
    skills: dict[str, Mastery]
    episodes: list[Episode]  # Those that are open, or need help.
    model: str


class Answer(msgspec.Struct):
    number: int  # 1 is the student's first answer.
    timestamp: datetime | None  # To the second. None if the event had none, or came late.
    question_id: str | None
    correct: bool
    first_attempt: bool  # Only a problem's first action moves mastery.
    hints: int  # On this problem, so far.
    mastery: dict[str, float]  # For each of its skills, after it; within 0.002.


class History(msgspec.Struct):
    student_id: str
    answers: list[Answer]  # The oldest first.


class AboutStudent(Query[Reply], kw_only=True):
    """Only the student's own table is asked."""

    student_id: Id
    within: list[Id] | None = None  # Refuse a student who is in none of these classes.

    def merge(self, parts: list[Any]) -> Reply:
        (reply,) = parts
        return reply

    def require_access(self, table: Table) -> None:
        if self.within is None:
            return
        if set(self.within).isdisjoint(classes_of(table, keys.student_key(self.student_id))):
            raise NotInClass("the student is in none of this token's classes")

    def known_row(self, table: Table) -> bytes:
        self.require_access(table)
        if (row := table.get([keys.student_key(self.student_id)])[0]) is None:
            raise NotFound("no event has named this student")
        return row


class StudentQuery(AboutStudent[Student]):
    Part: ClassVar = Student

    def read(self, source: Source, table: Table) -> Student:
        head, key = head_of(self.known_row(table), layout.STUDENT), keys.student_key(self.student_id)
        hashes, pairs = skill_pairs(table, key)
        skill_ids = names(table, hashes)
        skills = sorted(zip(map(skill_ids.__getitem__, hashes), masteries(pairs), strict=True))
        return Student(
            student_id=self.student_id,
            classes=[class_id for class_id in classes_of(table, key) if self._may_see(class_id)],
            sequence=int(head["sequence"]),
            answers=int(head["problems"]),
            right=int(head["right"]),
            last_active=last_active(head),
            skills=dict(skills),
            episodes=[each for each in self._episodes(source, table, key) if self._may_see(each.class_id)],
            model=source.model.name,
        )

    def _episodes(self, source: Source, table: Table, student_key: bytes) -> list[Episode]:
        rows = list(table.scan(*keys.span(student_key + keys.EPISODE)))
        heads = heads_of([row for _, row in rows], layout.EPISODE)
        is_recent = heads["seen"] >= (source.now or 0) - source.rules.absence_seconds
        places = ((heads["status"] == layout.OPEN) | (needs_help(heads) & is_recent)).nonzero()[0]
        latest_first = places[(-heads["seen"][places]).argsort(kind="stable")]
        return describe(source, table, [(self.student_id, rows[i][0], rows[i][1]) for i in latest_first])

    def _may_see(self, class_id: str | None) -> bool:
        return self.within is None or class_id in self.within


class HistoryQuery(AboutStudent[History]):
    Part: ClassVar = History

    limit: Annotated[int, msgspec.Meta(ge=1, le=layout.WINDOW)] = layout.WINDOW

    def read(self, source: Source, table: Table) -> History:
        self.known_row(table)
        return History(self.student_id, recent_answers(table, self.student_id)[-self.limit :])


def last_active(student: np.void) -> datetime | None:
    return moment(student["time"] or student["arrived"])


def skill_pairs(table: Table, student_key: bytes) -> tuple[list[int], np.ndarray]:
    """The hash of each skill that the student has worked on, and its SKILL record."""
    rows = list(table.scan(*keys.span(student_key + keys.SKILL)))
    return [keys.last_hash(key) for key, _ in rows], np.frombuffer(b"".join([row for _, row in rows]), layout.SKILL)


def masteries(pairs: np.ndarray) -> Iterable[Mastery]:
    levels, right = pairs["mastery"].astype(float).round(7), pairs["right"]
    return map(Mastery, levels.tolist(), (right + pairs["wrong"]).tolist(), right.tolist())


def recent_answers(table: Table, student_id: str) -> list[Answer]:
    stored = Students(table, [keys.student_key(student_id)])
    student, items, starts = stored.heads[0], stored.memory.items[stored.window(0)], stored.skills_of[stored.window(0)]
    levels = iter((stored.masteries.items[stored.masteries.begin[0] :] / layout.MASTERY_STEPS).tolist())
    skills = stored.memory_skills.items.tolist()
    ids = names(table, [*items["question"].tolist(), *skills])
    skill_ids = [ids[skill] for skill in skills]
    columns = (items["question"], items["flags"], items["hints"], items["skill_count"], starts, _times(student, items))
    numbered = enumerate(zip(*(c.tolist() for c in columns), strict=True), int(student["answers"]) - len(items) + 1)
    return [
        Answer(
            number=number,
            timestamp=moment(time) if flags & layout.DATED else None,
            question_id=ids.get(question),
            correct=bool(flags & layout.CORRECT),
            first_attempt=not flags & layout.RETRY,
            hints=hints,
            mastery={skill_id: rounded(next(levels)) for skill_id in skill_ids[start : start + count]},
        )
        for number, (question, flags, hints, count, start, time) in numbered
    ]


def _times(student: np.void, items: np.ndarray) -> np.ndarray:
    """Count back from the student's time. The clock has the whole half hours of a gap, and the seconds the rest."""
    latest = int(student["time"])
    half_hours = np.diff(items["clock"].astype(np.int64), append=int(student["clock"])) * int(HALF_HOUR)
    seconds: np.ndarray = np.diff(items["second"].astype(np.int64), append=latest)
    gaps = half_hours + (seconds - half_hours & 0xFFFF)
    return latest - gaps[::-1].cumsum()[::-1]
