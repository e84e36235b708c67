"""The ratings: an Elo system whose steps shrink as it grows certain, as in a Kalman filter.

The log-odds of a right first attempt are the student's ability, plus their offset on the skill, plus the
question's easiness. An easiness is shrunk towards its parent's: question, template, skill, everything.
"""

from math import exp, log, pi, sqrt
from typing import NamedTuple

import numpy as np

from mtlkt.columns import ANSWER
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import EVERYTHING
from mtlkt.jit import Record, part

ABILITY_VARIANCE, ABILITY_DRIFT = 0.9, 0.005  # The drift is the variance that each problem adds.
SKILL_VARIANCE, SKILL_DRIFT = 0.55, 0.02
QUESTION_VARIANCE, PARENT_VARIANCE = 1.0, 0.5
PRACTICE_GAIN = 0.4  # What the first problem on a skill teaches; the nth teaches an nth of it.
FADING = 0.015  # With each problem, the offset goes this share of the way back to 0.
START_EASINESS = 0.5


class Belief(NamedTuple):
    """What the ratings hold before an event."""

    level: float  # Ability and offset.
    level_variance: float
    skill_easiness: float
    easiness: float
    easiness_variance: float
    first_chance: float
    try_share: float  # Of such later attempts, the share that is right.
    expected: float  # The chance that this action is a right answer.


@part
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@part
def logit(p: float) -> float:
    return log(p / (1.0 - p))


@part
def clip(x: float, limit: float) -> float:
    return max(-limit, min(limit, x))


@part
def shrink(total: float, count: float, parent: float, strength: float) -> float:
    """A mean that starts at its parent's."""
    return (total + strength * parent) / (count + strength)


@part
def chance(log_odds: float, variance: float) -> float:
    """The mean of the sigmoid under a normal distribution, by the probit approximation."""
    return sigmoid(clip(log_odds / sqrt(1.0 + pi * variance / 8.0), 7.0))


@part
def easiness_of(sums: np.ndarray, slot: int) -> float:
    """For a skill or an assignment: that of its typical question."""
    overall = shrink(sums[EVERYTHING].pull, sums[EVERYTHING].weight, START_EASINESS, 2.0)
    return shrink(sums[slot].pull, sums[slot].weight, overall, 1.0 / PARENT_VARIANCE)


@part
def believe(desk: Desk, slots: Record, moment: Moment) -> Belief:
    student, sums, kind = desk.students[slots.student], desk.sums, moment.kind_of_try
    overall_tries = shrink(sums[EVERYTHING].tries_right[kind], sums[EVERYTHING].tries[kind], 0.5, 4.0)
    offset = offset_variance = parent = try_share = 0.0
    count = slots.end_skill - slots.first_skill
    for i in range(slots.first_skill, slots.end_skill):
        pair, skill = desk.pairs[desk.skill_slots[i].pair], desk.skill_slots[i].sums
        offset += pair.offset / count
        offset_variance += (SKILL_VARIANCE - pair.certainty) / count
        parent += easiness_of(sums, skill) / count
        try_share += shrink(sums[skill].tries_right[kind], sums[skill].tries[kind], overall_tries, 10.0) / count
    if not count:
        parent, try_share = easiness_of(sums, slots.assignment), overall_tries
    template, question = sums[slots.template], sums[slots.question]
    easiness = shrink(template.pull, template.weight, parent, 1.0 / PARENT_VARIANCE)
    easiness = shrink(question.pull, question.weight, easiness, 1.0 / QUESTION_VARIANCE)
    easiness_variance = 1.0 / (question.weight + 1.0 / QUESTION_VARIANCE)
    try_share = shrink(template.tries_right[kind], template.tries[kind], try_share, 10.0)
    try_share = sigmoid(clip(logit(shrink(question.tries_right[kind], question.tries[kind], try_share, 6.0)), 6.0))

    level, level_variance = student.ability + offset, ABILITY_VARIANCE - student.certainty + offset_variance
    first_chance = chance(level + easiness, level_variance + easiness_variance)
    expected = first_chance if moment.first else sigmoid(logit(try_share) + clip(student.retry_trend * 2.0, 1.0))
    return Belief(level, level_variance, parent, easiness, easiness_variance, first_chance, try_share, expected)


@part
def given_an_answer(desk: Desk, slots: Record, moment: Moment, belief: Belief) -> float:
    """`expected` counts asking for help first as wrong. Of one who answers, it is known that they did not ask."""
    if not moment.first:
        return belief.expected
    answering = 1.0  # The share of wrong first actions that are answers.
    for slot in (EVERYTHING, slots.unit + 0, slots.question + 0):
        sums = desk.sums[slot]
        answering = shrink(sums.first_actions[ANSWER] - sums.right, sums.problems - sums.right, answering, 10.0)
    return min(belief.expected / (belief.expected + (1.0 - belief.expected) * answering), 0.999)


@part
def _estimate_mastery(student: Record, pair: Record, easiness: float) -> float:
    variance = ABILITY_VARIANCE - student.certainty + SKILL_VARIANCE - pair.certainty + QUESTION_VARIANCE
    return chance(student.ability + pair.offset + easiness, variance)


@part
def mastery_of(desk: Desk, student: Record, skill: Record) -> float:
    pair = desk.pairs[skill.pair]
    return pair.mastery if pair.mastery else _estimate_mastery(student, pair, easiness_of(desk.sums, skill.sums))


@part
def rate(desk: Desk, slots: Record, belief: Belief, correct: bool) -> None:
    """Move the student's ratings by a problem's first action."""
    student = desk.students[slots.student]
    information = belief.first_chance * (1.0 - belief.first_chance)
    damping = 1.0 / (1.0 + information * (belief.level_variance + belief.easiness_variance))
    step, gained = (correct - belief.first_chance) * damping, information * damping

    variance = ABILITY_VARIANCE - student.certainty
    student.ability += variance * step
    student.certainty += variance * variance * gained - ABILITY_DRIFT * student.certainty / ABILITY_VARIANCE
    for i in range(slots.first_skill, slots.end_skill):
        pair = desk.pairs[desk.skill_slots[i].pair]
        variance = SKILL_VARIANCE - pair.certainty
        pair.offset += variance * step + PRACTICE_GAIN / (1.0 + pair.right + pair.wrong) - FADING * pair.offset
        pair.certainty += variance * variance * gained - SKILL_DRIFT * pair.certainty / SKILL_VARIANCE
        # Work on other skills has moved the estimate too, but mastery only ever moves the way the answer points.
        estimate = _estimate_mastery(student, pair, easiness_of(desk.sums, desk.skill_slots[i].sums))
        pair.mastery = max(pair.mastery, estimate) if correct else min(pair.mastery, estimate)
