"""Episodes: a student's work on one assignment, up to mastery, wheel-spinning or stop-out."""

from math import ceil
from typing import NamedTuple

import numpy as np

from mtlkt.columns import ANSWER_HINT
from mtlkt.fold.conduct import Conduct
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import MASTERED, NO_EPISODE, OPEN, WHEELSPIN
from mtlkt.jit import Record, part


class Limits(NamedTuple):
    """`EpisodeRules`, as a kernel can read them."""

    streak: int
    problems: int
    absence: float


@part
def starts_anew(episode: Record, event: Record, limits: Limits) -> bool:
    return episode.status == NO_EPISODE or (episode.time > 0 and event.time - episode.time >= limits.absence)


@part
def leave(desk: Desk, slots: Record) -> None:
    episode = desk.episodes[slots.episode]
    episode.time = episode.seen = 0.0
    episode.problems = episode.right = episode.streak = episode.hints = episode.answer_hints = episode.returns = 0
    episode.status, episode.alerted = NO_EPISODE, 0
    desk.actions.begin[slots.episode] = desk.actions.end[slots.episode]


@part
def _extend_trail(trail: np.ndarray, unit: np.int64, residual: float, rate: float) -> None:
    place = 0
    while place < len(trail) - 1 and trail[place] >> 8 != unit:
        place += 1
    average = trail[place] & 255 if trail[place] >> 8 == unit else 128
    for i in range(place, 0, -1):
        trail[i] = trail[i - 1]
    trail[0] = unit << 8 | round(average + rate * (128.0 + 127.0 * residual - average))


@part
def advance(
    desk: Desk, slots: Record, event: Record, moment: Moment, conduct: Conduct, residual: float, limits: Limits
) -> int:
    """Apply an action to its episode. Return the outcome, if it has just been decided."""
    student, episode = desk.students[slots.student], desk.episodes[slots.episode]
    _extend_trail(student.trail, np.int64(event.unit) & 0xFFFFFF, residual, 0.15 * moment.first)
    if moment.new_episode:
        episode.status, episode.began = OPEN, student.sequence
        for i in range(len(student.trail)):
            episode.trail[i] = student.trail[i]
        # Closes come late and at the engine's pleasure, so no counter may depend on them.
        if student.episodes:
            student.leaving_trend += 0.3 * ((student.last_status == OPEN) - student.leaving_trend)
        student.episodes += 1
    elif not moment.same_unit or moment.half_hours:
        episode.returns += 1
    episode.time = max(episode.time, event.time)
    episode.seen = max(episode.seen, event.time if event.time else student.arrived)
    episode.hints += conduct.hints
    episode.answer_hints += event.action == ANSWER_HINT or (
        conduct.hints > 0 and student.hints == event.hints_available
    )

    outcome = NO_EPISODE
    if moment.first:
        episode.problems += 1
        episode.right += event.correct
        episode.streak = episode.streak + 1 if event.correct else 0
        if episode.status == OPEN and (episode.streak >= limits.streak or episode.problems >= limits.problems):
            outcome = episode.status = MASTERED if episode.streak >= limits.streak else WHEELSPIN
            student.mastered += outcome == MASTERED
            student.wheelspun += outcome == WHEELSPIN
            student.wheelspin_trend += 0.3 * ((outcome == WHEELSPIN) - student.wheelspin_trend)
    student.last_unit, student.last_status = event.unit, episode.status

    due = ceil(episode.seen + limits.absence)
    if episode.status == OPEN and (not student.timer or due < student.timer):
        student.timer = due
    return outcome
