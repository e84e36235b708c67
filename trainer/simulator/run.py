"""Runs a school day by day, and turns its actions into events in time order."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import repeat

import numpy as np
from xxhash import xxh32_hexdigest

from mtlkt.events import Event
from trainer.simulator.behaviour import ACTIONS, ANSWER, MOST_ROWS, ROW, sit
from trainer.simulator.school import DAY, School, World, build_world

_SITTINGS = 2048  # Simulated at a time.
_LAST_START = DAY - 600.0


@dataclass(frozen=True)
class Truth:
    """What no tracker can see. Each array has one entry for each event."""

    p_correct: np.ndarray  # The chance that this answer was going to be right; NaN for other actions.
    levels: np.ndarray  # [events, 2]: from 0 to 1, on each of `skill_ids` after the event; NaN where it has one skill.
    first: np.ndarray  # Whether it is the first action of a problem.


@dataclass(frozen=True)
class Simulation:
    events: list[Event]
    truth: Truth


def simulate(school: School) -> Simulation:
    """The whole log, in time order."""
    random = np.random.default_rng(school.seed)
    world = build_world(school, random)
    return _Names(school, world).describe(np.concatenate(list(_actions(school, world, random))), 0)


def simulate_chunks(school: School, size: int = 20_000) -> Iterator[Simulation]:
    """The same log in pieces of at most `size` events. Memory does not grow with the days."""
    random = np.random.default_rng(school.seed)
    world = build_world(school, random)
    names, done = _Names(school, world), 0
    for rows in _actions(school, world, random):
        for start in range(0, len(rows), size):
            yield names.describe(rows[start : start + size], done + start)
        done += len(rows)


def _actions(school: School, world: World, random: np.random.Generator) -> Iterator[np.ndarray]:
    students = world.students
    fresh = np.empty(min(_SITTINGS, school.students) * MOST_ROWS, ROW)
    waiting = fresh[:0]
    yield waiting
    school_days = [day for day in range(school.days) if (school.days - 1 - day) % 7 < 5]
    for lesson, day in enumerate(school_days):
        who = np.flatnonzero((random.random(school.students) < students["attendance"]) & (students["leaves_on"] > day))
        starts = world.classes["lesson_at"][students["class_"][who]] + random.exponential(420, len(who))
        homework = random.random(len(who)) < 0.2
        starts = np.minimum(np.where(homework, random.uniform(starts, np.maximum(starts, DAY)), starts), _LAST_START)
        order = np.argsort(starts, kind="stable")
        who, starts = who[order], starts[order] + school.start + day * DAY
        for at in range(0, len(who), _SITTINGS):
            upto = at + _SITTINGS
            count = sit(world, who[at:upto], starts[at:upto], day, lesson, int(random.integers(2**32)), fresh)
            waiting = np.concatenate([waiting, fresh[:count]])
            waiting = waiting.take(np.argsort(waiting["time"], kind="stable"))
            # A later sitting may still put an action before any that is after its start.
            horizon = starts[upto] if upto < len(who) else school.end.timestamp()
            settled = np.searchsorted(waiting["time"], horizon)
            yield waiting[:settled]
            waiting = waiting[settled:]


def _numbered(kind: str, count: int) -> np.ndarray:
    """Padded, so that ids sort as their numbers do."""
    width = max(4, len(str(count)))
    return np.array([f"{kind}-{number:0{width}}" for number in range(1, count + 1)], object)


class _Names:
    """Every id is made once, so that events share their strings."""

    def __init__(self, school: School, world: World) -> None:
        self._school, self._world = school, world
        # Another school's events have other ids: sent to the same service, they are not repeats.
        self._tag = xxh32_hexdigest(repr(school).encode())
        self._students, self._classes = _numbered("student", school.students), _numbered("class", school.classes)
        self._questions = _numbered("question", school.questions)
        self._templates = _numbered("template", world.questions["template"][-1] + 1)
        skills = _numbered("skill", school.skills)
        self._skills = np.empty((school.skills, 2), object)
        for index, skill in enumerate(skills):
            self._skills[index, 0], self._skills[index, 1] = (skill,), (skills[index - 1], skill)
        self._assignments = _numbered("assignment", school.days)
        self._typed = np.array([*map(str, range(300)), None], object)

    def describe(self, rows: np.ndarray, done: int) -> Simulation:
        questions = self._world.questions.take(rows["question"])
        answered, paired = rows["action"] == ANSWER, questions["needs_prerequisite"]
        events = map(
            Event,
            self._students[rows["student"]].tolist(),
            np.array(ACTIONS, object)[rows["action"]].tolist(),
            self._questions[rows["question"]].tolist(),
            self._skills[questions["skill"], paired.astype(int)].tolist(),
            np.array([False, True, None])[np.where(answered, rows["correct"], 2)].tolist(),
            [f"{self._tag}-{number}" for number in range(done + 1, done + len(rows) + 1)],
            map(datetime.fromtimestamp, (np.floor(rows["time"] * 1000) / 1000).tolist(), repeat(UTC)),
            self._assignments[rows["lesson"]].tolist(),
            self._templates[questions["template"]].tolist(),
            self._classes[rows["student"] // self._school.class_size].tolist(),
            np.round(rows["seconds"] * 1000).tolist(),
            questions["hints"].tolist(),
            self._typed[np.where(answered, rows["typed"], -1)].tolist(),
        )
        levels = np.stack(
            [np.where(paired, rows["prerequisite_level"], rows["level"]), np.where(paired, rows["level"], np.nan)], 1
        )
        return Simulation(list(events), Truth(rows["p_correct"].copy(), levels, rows["first"].copy()))
