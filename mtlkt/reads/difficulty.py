"""How hard questions are, and choosing among the known ones: a skill's, and the hardest."""

from collections import defaultdict
from itertools import islice
from math import expm1
from typing import ClassVar

import msgspec
import numpy as np

from mtlkt import keys
from mtlkt.events import Id
from mtlkt.fold.layout import NOTHING, SUMS
from mtlkt.keys import Kind
from mtlkt.reads.classes import members_span
from mtlkt.reads.query import Limit, Query, Source, names, rounded
from mtlkt.state import bank
from mtlkt.state.students import Students
from mtlkt.table import Table

ENOUGH_ANSWERS = 10  # For a place among the hardest.
_LOOKED_UP_AT_ONCE = 200
_STUDENTS_SAMPLED = 1000


class Difficulty(msgspec.Struct, gc=False):
    """Over first attempts, with those of the log from which the state took its seed."""

    answers: int
    share_correct: float | None
    typical_seconds: float | None  # For an action: the geometric mean.
    hints_per_problem: float | None


class KnownQuestion(msgspec.Struct):
    question_id: str
    skill_ids: list[str]
    template_id: str | None
    difficulty: Difficulty


class Questions(msgspec.Struct):
    questions: list[KnownQuestion]


class HardestQuery(Query[Questions]):
    """By the share of right first attempts. A class picks the questions; the figures are everyone's."""

    Part: ClassVar = list[KnownQuestion]

    skill_id: Id | None = None
    class_id: Id | None = None
    limit: Limit = 20

    def parts(self, source: Source) -> list[list[KnownQuestion]]:
        hashes = self._candidates(source)
        sums = sums_of(source, hashes)
        # Beside questions, only templates count their students.
        kept = ((sums["problems"] >= ENOUGH_ANSWERS) & (sums["students"] > 0)).nonzero()[0]
        problems = sums["problems"][kept]
        order = np.lexsort((hashes[kept], -problems, sums["right"][kept] / problems))
        return [_first_known(source, hashes[kept[order]], self.limit)]

    def merge(self, parts: list[list[KnownQuestion]]) -> Questions:
        return Questions(sorted(_distinct(parts), key=_hardest_first)[: self.limit])

    def _candidates(self, source: Source) -> np.ndarray:
        hashes = _of_skill(source, self.skill_id) if self.skill_id else _much_answered(source)
        return np.intersect1d(hashes, _lately_met(source, self.class_id)) if self.class_id else hashes


class SkillQuestionsQuery(Query[Questions]):
    """A skill's questions, the most answered first."""

    Part: ClassVar = list[KnownQuestion]

    skill_id: Id
    limit: Limit = 1000

    def parts(self, source: Source) -> list[list[KnownQuestion]]:
        hashes = _of_skill(source, self.skill_id)
        order = (-sums_of(source, hashes)["problems"]).argsort(kind="stable")
        return [_first_known(source, hashes[order], self.limit)]

    def merge(self, parts: list[list[KnownQuestion]]) -> Questions:
        questions = sorted(_distinct(parts), key=lambda each: (-each.difficulty.answers, each.question_id))
        return Questions(questions[: self.limit])


def sums_of(source: Source, hashes: np.ndarray | list[int]) -> np.ndarray:
    slots = source.statistics.index.find(np.asarray(hashes, np.uint64))
    return source.statistics.sums[np.where(slots < 0, NOTHING, slots)].reshape(-1).view(SUMS)


def difficulties(sums: np.ndarray) -> list[Difficulty]:
    columns = (sums[name].tolist() for name in ("problems", "right", "timed", "log_time", "hints"))
    return [
        Difficulty(
            answers=round(problems),
            share_correct=rounded(right / problems) if problems else None,
            typical_seconds=round(expm1(log_time / timed), 1) if timed else None,
            hints_per_problem=round(hints / problems, 3) if problems else None,
        )
        for problems, right, timed, log_time, hints in zip(*columns, strict=True)
    ]


def known_questions(source: Source, table: Table, rows: dict[int, bytes]) -> list[KnownQuestion]:
    """For these hashes and their rows of the table's bank."""
    entries = np.frombuffer(b"".join(rows.values()), bank.QUESTION)
    templates, skills = entries["template"].tolist(), list(map(bank.skills_of, entries))
    ids = names(table, [*rows, *templates, *(skill for its in skills for skill in its)])
    return [
        KnownQuestion(ids[question], [ids[skill] for skill in its], ids.get(template), difficulty)
        for question, its, template, difficulty in zip(
            rows, skills, templates, difficulties(sums_of(source, list(rows))), strict=True
        )
    ]


def _first_known(source: Source, hashes: np.ndarray, limit: int) -> list[KnownQuestion]:
    """The first that these tables have met. The sums also count those of the seed and of other partitions."""
    found: list[tuple[int, int, bytes]] = []
    for start in range(0, len(hashes), _LOOKED_UP_AT_ONCE):
        wanted = hashes[start : start + _LOOKED_UP_AT_ONCE].tolist()
        met: dict[int, tuple[int, bytes]] = {}
        for number, table in enumerate(source.tables):
            missing = [hashed for hashed in wanted if hashed not in met]
            rows = table.get(list(map(bank.question_key, missing)))
            met |= {hashed: (number, row) for hashed, row in zip(missing, rows, strict=True) if row}
        found += [(hashed, *met[hashed]) for hashed in wanted if hashed in met]
        if len(found) >= limit:
            break
    by_table: dict[int, dict[int, bytes]] = defaultdict(dict)
    for hashed, number, row in found[:limit]:
        by_table[number][hashed] = row
    return [each for number, its in by_table.items() for each in known_questions(source, source.tables[number], its)]


def _much_answered(source: Source) -> np.ndarray:
    hashes = source.statistics.index.hashes
    return hashes[source.statistics.sums.reshape(-1).view(SUMS)["problems"][: len(hashes)] >= ENOUGH_ANSWERS]


def _of_skill(source: Source, skill_id: str) -> np.ndarray:
    span = keys.span(keys.LINKS + keys.packed(keys.hash_id(Kind.SKILL, skill_id)))
    return np.unique(np.frombuffer(b"".join([key[-8:] for t in source.tables for key, _ in t.scan(*span)]), "<u8"))


def _lately_met(source: Source, class_id: str) -> np.ndarray:
    """The questions in the memories of a class's students."""
    start, stop = members_span(class_id)
    met = [np.empty(0, np.uint64)]
    for table in source.tables:
        members = islice(table.scan(start, stop), _STUDENTS_SAMPLED // len(source.tables) + 1)
        stored = Students(table, [keys.STUDENTS + key[len(start) :] for key, _ in members])
        assert stored.heads["sequence"].all(), "a membership is committed with its student"
        met += [stored.memory.items["question"][stored.window(owner)] for owner in range(len(stored.heads))]
    return np.concatenate(met)


def _distinct(parts: list[list[KnownQuestion]]) -> list[KnownQuestion]:
    return list({each.question_id: each for part in parts for each in part}.values())


def _hardest_first(question: KnownQuestion) -> tuple[float, int, int]:
    difficulty = question.difficulty
    return difficulty.share_correct or 0.0, -difficulty.answers, keys.hash_id(Kind.QUESTION, question.question_id)
