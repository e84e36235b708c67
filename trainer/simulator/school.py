"""What is fixed before the first lesson: the school's size, its questions and its students' traits."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from mtlkt.errors import MtlktError

DAY = 86_400
STRAND = 6  # Related skills, each the prerequisite of the next.
COURSE = 4 * STRAND  # The skills that one class works through.
TEMPLATE = 5  # Questions that differ only in their numbers.
GONE = np.iinfo(np.int32).max

QUESTION = np.dtype(
    [
        ("skill", "i4"),
        ("template", "i4"),
        ("needs_prerequisite", "?"),
        ("demand", "f4"),  # The power to which the student's level is raised.
        ("guess", "f4"),
        ("seconds", "f4"),
        ("hints", "i2"),  # The last one gives the answer.
        ("scaffolded", "?"),
        ("answer", "i4"),
    ],
    align=True,
)
STUDENT = np.dtype(
    [
        ("class_", "i4"),
        ("learning_rate", "f4"),
        ("slip", "f4"),
        ("pace", "f4"),
        ("help_seeking", "f4"),
        ("gaming", "f4"),
        ("quitting", "f4"),
        ("attendance", "f4"),
        ("leaves_on", "i4"),
        ("last_day", "i4"),
        ("unfinished", "i4"),  # The lesson whose assignment they mean to return to, or -1.
        ("problems", "i4"),  # In the assignment at hand.
        ("streak", "i4"),
        ("floor", "f4", COURSE),  # Forgetting takes a level down to here.
        ("level", "f4", COURSE),
        ("half_life", "f4", COURSE),  # In days.
    ],
    align=True,
)
CLASS = np.dtype([("course", "i4"), ("first_place", "i4"), ("lesson_at", "f8")], align=True)


@dataclass(frozen=True)
class School:
    """Equal settings give equal events."""

    students: int = 300
    days: int = 60  # Five in each seven have a lesson, the last five among them.
    skills: int = 24
    questions: int = 720
    class_size: int = 25
    seed: int = 0
    end: datetime = datetime(2025, 6, 13, 18, tzinfo=UTC)  # No event is later. A day's work fills its last ten hours.

    def __post_init__(self) -> None:
        for name, most in ("students", 10**7), ("days", 3650), ("skills", 10**5), ("class_size", 10**7):
            if not 1 <= getattr(self, name) <= most:
                raise MtlktError(f"a school's {name} must be from 1 to {most:,}, not {getattr(self, name):,}")
        if not self.skills <= self.questions <= 10**7:
            raise MtlktError(f"a school with {self.skills:,} skills needs from {self.skills:,} to 10,000,000 questions")
        if self.seed < 0:
            raise MtlktError("a school's seed cannot be negative")
        if self.end.tzinfo is None or self.start < 0 or self.end.year > 9000:
            raise MtlktError("a school's end needs a time zone, and its days must lie from 1970 to 9000")

    @property
    def start(self) -> float:
        return self.end.timestamp() - self.days * DAY

    @property
    def classes(self) -> int:
        return math.ceil(self.students / self.class_size)

    @property
    def courses(self) -> int:
        return math.ceil(self.skills / COURSE)


class World(NamedTuple):
    students: np.ndarray
    classes: np.ndarray
    questions: np.ndarray  # Sorted by skill.
    first_question: np.ndarray  # For each skill, and one more.


def build_world(school: School, random: np.random.Generator) -> World:
    hardness = random.normal(0, 0.3, school.skills)
    first_question = np.arange(school.skills + 1) * school.questions // school.skills
    classes = np.zeros(school.classes, CLASS)
    classes["course"] = np.arange(school.classes) % school.courses
    classes["first_place"] = random.integers(0, COURSE, school.classes)
    classes["lesson_at"] = DAY - random.uniform(1, 10, school.classes) * 3600
    return World(_enrol(school, random), classes, _write_questions(hardness, first_question, random), first_question)


def _write_questions(hardness: np.ndarray, first_question: np.ndarray, random: np.random.Generator) -> np.ndarray:
    count = first_question[-1]
    skill = np.repeat(np.arange(len(hardness)), np.diff(first_question))
    template = np.cumsum((np.arange(count) - first_question[skill]) % TEMPLATE == 0) - 1
    templates = template[-1] + 1
    questions = np.zeros(count, QUESTION)
    questions["skill"], questions["template"] = skill, template
    questions["needs_prerequisite"] = (random.random(templates) < 0.2)[template] & (skill % STRAND > 0)
    log_demand = hardness[skill] + random.normal(0, 0.45, templates)[template] + random.normal(0, 0.3, count)
    questions["demand"] = np.exp(log_demand)
    questions["guess"] = random.choice([0.02, 0.25], templates, p=[0.8, 0.2])[template]
    questions["seconds"] = 22 * np.exp(0.4 * log_demand + random.normal(0, 0.3, count))
    questions["hints"] = random.integers(2, 5, templates)[template]
    questions["scaffolded"] = (random.random(templates) < 0.25)[template]
    questions["answer"] = random.integers(12, 200, count)
    return questions


def _enrol(school: School, random: np.random.Generator) -> np.ndarray:
    count = school.students
    students = np.zeros(count, STUDENT)
    students["class_"] = np.arange(count) // school.class_size
    aptitude = 0.9 * random.normal(size=count) + random.normal(0, 0.4, school.classes)[students["class_"]]
    diligence = 0.3 * aptitude + random.normal(size=count)
    students["learning_rate"] = np.clip(0.092 * np.exp(0.35 * aptitude + random.normal(0, 0.35, count)), 0, 0.5)
    students["slip"] = random.beta(2, 30, count)
    students["pace"] = np.exp(random.normal(0, 0.3, count))
    students["help_seeking"] = random.beta(1.5, 6, count)
    students["gaming"] = np.where(diligence < -1.4, random.uniform(0.1, 0.5, count), 0.003)
    students["quitting"] = np.clip(0.024 * np.exp(-0.9 * diligence), 0, 0.4)
    students["attendance"] = np.clip(0.93 + 0.04 * diligence, 0.5, 0.99)
    students["leaves_on"] = np.minimum(1 + random.exponential(900 * np.exp(diligence)), GONE)
    students["unfinished"] = -1
    students["half_life"] = 6 * np.exp(random.normal(0, 0.4, count))[:, None]
    for place in range(COURSE):
        if place % STRAND == 0:
            talent = 0.5 * aptitude + random.normal(0, 0.35, count)
        students["level"][:, place] = np.exp(-0.255 * np.exp(-talent - random.normal(0, 0.3, count)))
    students["floor"] = students["level"]
    return students
