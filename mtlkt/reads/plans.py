"""Reads that take several queries. A plan yields each and is sent its reply, so it serves a notebook and a cluster."""

from collections.abc import Generator
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from mtlkt.errors import NotFound
from mtlkt.events import Id
from mtlkt.reads.classes import ClassesQuery
from mtlkt.reads.difficulty import HardestQuery, SkillQuestionsQuery
from mtlkt.reads.episodes import AtRisk, AtRiskQuery
from mtlkt.reads.predicting import MAX_CANDIDATES, Candidate, Candidates, Forecast, PredictQuery, Timestamp
from mtlkt.reads.query import Query, Reply
from mtlkt.reads.questions import SHOWN, Question, QuestionQuery, RelatedQuery, Skill, SkillQuery

Plan = Generator[Query[Any], Any, Reply]


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    """Give `questions`, or a `skill_id` to choose among its known questions."""

    questions: Candidates | None = None
    skill_id: Id | None = None
    assignment_id: Id | None = None  # For a skill's questions.
    target: Annotated[float, Meta(ge=0, le=1)] = 0.7
    limit: Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] = 10
    skip_seen: bool = False
    timestamp: Timestamp | None = None

    def __post_init__(self) -> None:
        if (self.questions is None) == (self.skill_id is None):
            raise ValueError("give either questions or a skill_id")


def question(question_id: str) -> Plan[Question]:
    known, wrong_answers = yield QuestionQuery(question_id)
    related = yield RelatedQuery(known.skill_ids)
    return Question(**asdict(known), wrong_answers=wrong_answers, related_skills=related)


def skill(skill_id: str) -> Plan[Skill]:
    difficulty = yield SkillQuery(skill_id)
    hardest = yield HardestQuery(skill_id, limit=SHOWN)
    return Skill(skill_id, difficulty, hardest.questions, (yield RelatedQuery([skill_id])))


def at_risk(classes: list[str] | None, limit: int, named: bool) -> Plan[AtRisk]:
    """A class that is `named` must exist, or a mistyped one would seem to need no help."""
    found = yield AtRiskQuery(classes, limit)
    if named and not found.episodes and not (yield ClassesQuery(classes)).classes:
        raise NotFound("no event has named this class")
    return found


def next_questions(student_id: str, choice: Choice, within: list[str] | None = None) -> Plan[Forecast]:
    """The candidates whose chance of success is nearest the target, the nearest first."""
    candidates = choice.questions or (yield from _of_skill(choice.skill_id or "", choice.assignment_id))
    forecast = yield PredictQuery(
        student_id=student_id, within=within, questions=candidates, timestamp=choice.timestamp
    )
    wanted = [each for each in forecast.questions if not (choice.skip_seen and each.seen)]
    return Forecast(
        sorted(wanted, key=lambda each: abs(each.p_correct - choice.target))[: choice.limit], forecast.model
    )


def _of_skill(skill_id: str, assignment_id: str | None) -> Plan[list[Candidate]]:
    known = (yield SkillQuestionsQuery(skill_id, MAX_CANDIDATES)).questions
    if not known:
        raise NotFound("no event has named a question of this skill")
    return [Candidate(each.question_id, tuple(each.skill_ids), assignment_id, each.template_id) for each in known]
