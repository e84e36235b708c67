"""One question or skill: how hard it is, how it goes wrong, and what it goes with."""

from collections import Counter, defaultdict
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from mtlkt import keys
from mtlkt.errors import NotFound
from mtlkt.events import Id
from mtlkt.keys import Kind
from mtlkt.model import Ratings
from mtlkt.reads.difficulty import Difficulty, KnownQuestion, difficulties, known_questions, sums_of
from mtlkt.reads.query import Query, Source, names, rounded
from mtlkt.state import bank
from mtlkt.table import Table

SHOWN = 10


class WrongAnswer(msgspec.Struct):
    answer: str
    times: int


class RelatedSkill(msgspec.Struct):
    skill_id: str
    phi: float  # How an earlier answer on it goes with an answer here, from -1 to 1.


class Question(KnownQuestion):
    wrong_answers: list[WrongAnswer]  # Each was given by three students at least.
    related_skills: list[RelatedSkill]


class Skill(msgspec.Struct):
    skill_id: str
    difficulty: Difficulty
    hardest_questions: list[KnownQuestion]
    related_skills: list[RelatedSkill]


class _InBank(NamedTuple):
    question: KnownQuestion
    times: dict[int, int]  # By the answer's hash.
    texts: dict[int, str]


class QuestionQuery(Query[tuple[KnownQuestion, list[WrongAnswer]]]):
    Part: ClassVar = _InBank | None

    question_id: Id

    def read(self, source: Source, table: Table) -> _InBank | None:
        hashed = keys.hash_id(Kind.QUESTION, self.question_id)
        (row,) = table.get([bank.question_key(hashed)])
        if row is None:
            return None
        entry = np.frombuffer(row, bank.QUESTION)[0]
        times = {answer: n for answer, n in zip(entry["answers"].tolist(), entry["times"].tolist(), strict=True) if n}
        stored = table.get([bank.text_key(hashed, answer) for answer in times])
        texts = {answer: text.decode() for answer, text in zip(times, stored, strict=True) if text}
        return _InBank(known_questions(source, table, {hashed: row})[0], times, texts)

    def merge(self, parts: list[_InBank | None]) -> tuple[KnownQuestion, list[WrongAnswer]]:
        if not (found := [part for part in parts if part]):
            raise NotFound("no event has named this question")
        times = sum((Counter(part.times) for part in found), Counter[int]())
        texts = {answer: text for part in found for answer, text in part.texts.items()}
        common = sorted((-times[answer], text) for answer, text in texts.items())[:SHOWN]
        fullest = max((part.question for part in found), key=lambda question: len(question.skill_ids))
        return fullest, [WrongAnswer(text, -count) for count, text in common]


class SkillQuery(Query[Difficulty]):
    Part: ClassVar = Difficulty | None

    skill_id: Id

    def read(self, source: Source, table: Table) -> Difficulty | None:
        hashed = keys.hash_id(Kind.SKILL, self.skill_id)
        return difficulties(sums_of(source, [hashed]))[0] if names(table, [hashed]) else None

    def merge(self, parts: list[Difficulty | None]) -> Difficulty:
        if not (found := [part for part in parts if part]):
            raise NotFound("no event has named this skill")
        return found[0]


class RelatedQuery(Query[list[RelatedSkill]]):
    """The other skills that say most about these, by the model's Phi. The prior knows of none."""

    Part: ClassVar = list[RelatedSkill]

    skill_ids: list[Id]

    def parts(self, source: Source) -> list[list[RelatedSkill]]:
        phi = {} if isinstance(source.model.knowledge, Ratings) else self._phi(source)
        named = (names(table, phi).items() for table in source.tables)
        return [[RelatedSkill(skill_id, rounded(phi[hashed])) for hashed, skill_id in each] for each in named]

    def merge(self, parts: list[list[RelatedSkill]]) -> list[RelatedSkill]:
        related = {each.skill_id: each for part in parts for each in part}.values()
        return sorted(related, key=lambda each: (-abs(each.phi), each.skill_id))[:SHOWN]

    def _phi(self, source: Source) -> dict[int, float]:
        from mtlkt.networks.files import networks_of

        network = networks_of(source.model)[0]
        assert network is not None
        skills, (neighbours, coefficients) = network.vocabulary.skills, network.phi
        own = [keys.hash_id(Kind.SKILL, skill_id) for skill_id in self.skill_ids]
        rows = skills.find(np.array(own, np.uint64)) + 1
        phi: dict[int, float] = defaultdict(float)
        for row, coefficient in zip(neighbours[rows].flat, coefficients[rows].flat, strict=True):
            if row and coefficient and (hashed := int(skills.hashes[row - 1])) not in own:
                phi[hashed] += float(coefficient) / len(own)
        return phi
