"""Keeping the counters of a student, and of the student on each skill."""

from mtlkt.columns import ANSWER, ANSWER_HINT
from mtlkt.fold.conduct import Conduct
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.ratings import Belief
from mtlkt.jit import Record, part

STUDENT_RATES = (0.02, 0.08, 0.3)
SKILL_RATES = (0.15, 0.45)


@part
def pass_time(student: Record, event: Record, moment: Moment) -> None:
    student.time = max(student.time, event.time)
    student.clock += moment.half_hours
    if moment.half_hours:
        student.session_answers, student.session_residual = 0, 0.0


@part
def follow_problem(student: Record, event: Record, moment: Moment, conduct: Conduct) -> None:
    if moment.first:
        student.attempts = student.hints = student.history = student.told = student.nearly_told = 0
    student.attempts += conduct.attempts
    student.hints += conduct.hints
    student.history = student.history % 125 * 5 + event.action + 1
    available = event.hints_available
    if event.action == ANSWER_HINT or 0 < available <= student.hints:
        student.told = 1
    if (available >= 2 and student.hints >= available - 1) or (student.told and student.hints >= 2):
        student.nearly_told = 1
    has_totals = event.hints >= 0 or event.attempts >= 0
    student.in_problem = not (event.action == ANSWER and (event.correct or has_totals or not event.question))


@part
def count(desk: Desk, slots: Record, event: Record, moment: Moment, belief: Belief, conduct: Conduct) -> None:
    student = desk.students[slots.student]
    is_answer, residual = event.action == ANSWER, event.correct - belief.expected
    student.answers += is_answer
    student.session_answers += is_answer
    student.help_trend += 0.08 * (min(conduct.hints, 1) - student.help_trend)
    if conduct.timed:
        student.pace_trend += 0.08 * (conduct.pace - student.pace_trend)
        student.haste_trend += 0.05 * ((conduct.pace < -0.8 and not event.correct) - student.haste_trend)
    if moment.first:
        student.problems += 1
        student.right += event.correct
        student.last_wrong = not event.correct
        student.residual += residual
        student.session_residual += residual
        student.form += 0.15 * (event.correct - 0.6 - student.form)
        student.easiness_trend += 0.15 * (belief.easiness - student.easiness_trend)
        for i, rate in enumerate(STUDENT_RATES):
            student.trends[i] += rate * (residual - student.trends[i])
    elif is_answer:
        student.retry_trend += 0.02 * (residual - student.retry_trend)
        student.retry_fast_trend += 0.15 * (residual - student.retry_fast_trend)

    for i in range(slots.first_skill, slots.end_skill):
        pair = desk.pairs[desk.skill_slots[i].pair]
        pair.last_answer, pair.last_clock = student.answers, student.clock
        if conduct.timed:
            pair.pace_trend += 0.25 * (conduct.pace - pair.pace_trend)
        if moment.first:
            pair.right += event.correct
            pair.wrong += 1 - event.correct
            pair.streak = max(pair.streak, 0) + 1 if event.correct else min(pair.streak, 0) - 1
            pair.residual += residual
            for j, rate in enumerate(SKILL_RATES):
                pair.trends[j] += rate * (residual - pair.trends[j])
        elif is_answer:
            pair.retry_trend += 0.25 * (residual - pair.retry_trend)
