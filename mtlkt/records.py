"""What the tracker says: the records on its topics, in HTTP replies and in files."""

from datetime import datetime
from typing import Literal

import msgspec

from mtlkt.events import Action

Risk = Literal["wheelspin", "stopout"]
Outcome = Literal["mastered", "wheelspin", "stopout"]
RISKS: tuple[Risk, Risk] = ("wheelspin", "stopout")


class Prediction(msgspec.Struct, gc=False):
    """One for each accepted event."""

    event_id: str | None
    student_id: str
    action: Action
    question_id: str | None
    correct: bool | None
    timestamp: datetime | None
    sequence: int
    p_correct: float | None  # For an answer, from all that came before it.
    mastery: dict[str, float]  # For each of the event's skills, after it.
    wheelspin: float | None  # The episode's risks after this action; None once it has ended.
    stopout: float | None
    model: str


class Alert(msgspec.Struct, gc=False):
    """A student at risk in an episode or, with `kind` "outcome", how an episode ended."""

    kind: Literal["wheelspin", "stopout", "outcome"]
    student_id: str
    sequence: int  # Of the event that caused it.
    timestamp: datetime | None
    class_id: str | None
    assignment_id: str | None  # One of these three names the episode.
    skill_id: str | None
    question_id: str | None
    began: int  # The sequence of the episode's first action: with `student_id`, it joins alerts to their outcome.
    risk: float | None
    outcome: Outcome | None
    facts: str  # "6 problems, 1 right, 4 answer hints"
    problems: int
    right: int
    hints: int
    answer_hints: int
    alerted: tuple[Risk, ...]  # The alerts that the episode has had, this one included.
    past: bool  # The event was old when it arrived: page nobody.
    model: str
