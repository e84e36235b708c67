"""How an action went, beside its outcome: time, hints and attempts. None of it is known before the answer."""

from math import log1p, sqrt
from typing import NamedTuple

from mtlkt.columns import ANSWER, ANSWER_HINT, HINT
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import EVERYTHING, NOTHING
from mtlkt.fold.ratings import clip, shrink
from mtlkt.jit import Record, part

HALF_HOUR = 1800.0


class Conduct(NamedTuple):
    timed: bool
    log_time: float  # log(1 + seconds)
    pace: float  # The same, standardised within the question: b - theta in the bias function.
    hints: int  # Those that this event adds to its problem.
    attempts: int


@part
def first_skill_sums(desk: Desk, slots: Record) -> int:
    return desk.skill_slots[slots.first_skill].sums if slots.end_skill > slots.first_skill else NOTHING


@part
def usual_time(desk: Desk, slots: Record) -> tuple[float, float]:
    """The mean and the deviation of the question's log time."""
    mean, squares = 3.0, 10.0
    for slot in (EVERYTHING, first_skill_sums(desk, slots), int(slots.template) + 0, int(slots.question) + 0):
        sums = desk.sums[slot]
        mean, squares = (
            shrink(sums.log_time, sums.timed, mean, 4.0),
            shrink(sums.log_time_squares, sums.timed, squares, 4.0),
        )
    return mean, sqrt(max(squares - mean * mean, 0.04))


@part
def observe(desk: Desk, slots: Record, event: Record, moment: Moment) -> Conduct:
    student = desk.students[slots.student]
    seconds = event.response_ms / 1000.0
    if seconds < 0 and student.time and 0 < event.time - student.time < HALF_HOUR:
        seconds = event.time - student.time
    log_time = pace = 0.0
    if seconds >= 0:
        log_time = log1p(min(seconds, HALF_HOUR))
        mean, deviation = usual_time(desk, slots)
        pace = clip((log_time - mean) / deviation, 4.0)
    hints, attempts = int(event.action == HINT or event.action == ANSWER_HINT), int(event.action == ANSWER)
    if event.action == ANSWER:  # A total covers what came before it in the problem.
        hints = max(hints, event.hints - (0 if moment.first else int(student.hints)))
        attempts = max(attempts, event.attempts - (0 if moment.first else int(student.attempts)))
    return Conduct(seconds >= 0, log_time, pace, hints, attempts)
