"""Classes, and a class's students by skills."""

from collections import Counter
from datetime import datetime
from itertools import islice
from typing import Annotated, ClassVar, NamedTuple

import msgspec

from mtlkt import keys
from mtlkt.errors import NotFound
from mtlkt.events import Id
from mtlkt.fold.layout import STUDENT
from mtlkt.keys import Kind
from mtlkt.reads.query import Limit, Query, Source, names, present
from mtlkt.reads.students import Mastery, last_active, masteries, skill_pairs
from mtlkt.state.classes import unpack_class
from mtlkt.state.packing import head_of
from mtlkt.table import Table


class ClassSize(msgspec.Struct, gc=False):
    class_id: str
    students: int


class Classes(msgspec.Struct):
    classes: list[ClassSize]


class Member(msgspec.Struct):
    student_id: str
    last_active: datetime | None
    skills: dict[str, Mastery]


class Classroom(msgspec.Struct):
    class_id: str
    size: int  # Of the whole class.
    skills: list[str]  # Those that these students last practised in this class.
    students: list[Member]
    next: str | None  # If the class has more students, give this as `after`.


class ClassesQuery(Query[Classes]):
    Part: ClassVar = list[tuple[str, int]]

    within: list[Id] | None = None

    def read(self, source: Source, table: Table) -> list[tuple[str, int]]:
        if self.within is None:
            return [unpack_class(row) for _, row in table.scan(*keys.span(keys.CLASSES))]
        return [(class_id, size) for class_id in set(self.within) if (size := _size(table, class_id))]

    def merge(self, parts: list[list[tuple[str, int]]]) -> Classes:
        sizes = Counter[str]()
        for part in parts:
            for class_id, size in part:
                sizes[class_id] += size
        return Classes([ClassSize(*each) for each in sorted(sizes.items())])


class _Found(msgspec.Struct):
    place: str  # The student's digest, in hexadecimal.
    member: Member
    skills_here: list[str]


class _Roll(NamedTuple):
    size: int
    found: list[_Found]
    more: bool


class ClassQuery(Query[Classroom], kw_only=True):
    """Pages follow the order of the index. Within one, students are sorted by id."""

    Part: ClassVar = _Roll

    class_id: Id
    limit: Limit = 1000
    after: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{32})?$(?!\n)")] = ""

    def parts(self, source: Source) -> list[_Roll]:
        """The page is cut from the indexes of all these tables together, before any student is read."""
        tables = source.tables
        listed = sorted((key, who, i) for i, table in enumerate(tables) for key, who in self._listed(table))
        page = listed[: self.limit]
        members = [self._members(table, [e[:2] for e in page if e[2] == i]) for i, table in enumerate(tables)]
        size = sum(_size(table, self.class_id) for table in tables)
        return [_Roll(size, [each for part in members for each in part], len(listed) > self.limit)]

    def merge(self, parts: list[_Roll]) -> Classroom:
        if not (size := sum(part.size for part in parts)):
            raise NotFound("no event has named this class")
        found = sorted((each for part in parts for each in part.found), key=lambda each: each.place)
        page, more = found[: self.limit], len(found) > self.limit or any(part.more for part in parts)
        skills = {skill_id for each in page for skill_id in each.skills_here}
        students = [
            Member(member.student_id, member.last_active, {s: m for s, m in member.skills.items() if s in skills})
            for member in sorted((each.member for each in page), key=lambda member: member.student_id)
        ]
        return Classroom(self.class_id, size, sorted(skills), students, page[-1].place if more else None)

    def _listed(self, table: Table) -> list[tuple[bytes, str]]:
        if not _size(table, self.class_id):
            return []
        start, stop = members_span(self.class_id)
        rows = table.scan(start + bytes.fromhex(self.after) + b"\0" * bool(self.after), stop)
        return [(key[len(start) :], row.decode()) for key, row in islice(rows, self.limit + 1)]

    def _members(self, table: Table, listed: list[tuple[bytes, str]]) -> list[_Found]:
        classroom = keys.hash_id(Kind.CLASS, self.class_id)
        student_keys = [keys.STUDENTS + digest for digest, _ in listed]
        practised = [skill_pairs(table, key) for key in student_keys]
        ids = names(table, (hashed for hashes, _ in practised for hashed in hashes))
        found = []
        for (digest, who), row, (hashes, pairs) in zip(
            listed, present(table.get(student_keys)), practised, strict=True
        ):
            skill_ids = list(map(ids.__getitem__, hashes))
            member = Member(
                who, last_active(head_of(row, STUDENT)), dict(zip(skill_ids, masteries(pairs), strict=True))
            )
            here = [skill_ids[i] for i in (pairs["classroom"] == classroom).nonzero()[0].tolist()]
            found.append(_Found(digest.hex(), member, here))
        return found


def members_span(class_id: str) -> tuple[bytes, bytes]:
    return keys.span(keys.MEMBERS + keys.packed(keys.hash_id(Kind.CLASS, class_id)))


def _size(table: Table, class_id: str) -> int:
    (row,) = table.get([keys.CLASSES + keys.packed(keys.hash_id(Kind.CLASS, class_id))])
    found, size = unpack_class(row) if row else (None, 0)
    return size if found == class_id else 0
