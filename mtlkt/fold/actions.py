"""The risk models' row for one action. It is read after the action, but before the action enters the sums."""

from math import log1p, sqrt

import numpy as np

from mtlkt.columns import ANSWER, ANSWER_HINT, HINT, SCAFFOLD
from mtlkt.fold.conduct import Conduct, first_skill_sums
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.episodes import Limits
from mtlkt.fold.layout import ACTION_STEP, append
from mtlkt.fold.ratings import Belief, clip, easiness_of, logit, shrink
from mtlkt.jit import Record, part

ENOUGH_STUDENTS = 100


@part
def record_action(
    desk: Desk,
    slots: Record,
    event: Record,
    moment: Moment,
    belief: Belief,
    conduct: Conduct,
    limits: Limits,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    """`scratch` is one ACTION_NUMBERS record, and the same memory as plain numbers."""
    named, numbers = scratch
    row = desk.actions.items[append(desk.actions, slots.episode)]
    source, row.source = _source(desk, slots, event)
    row.answer = event.answer if event.action == ANSWER else np.uint64(0)
    row.history = desk.students[slots.student].history
    _describe_action(desk, slots, event, moment, conduct, desk.sums[source], named[0])
    _describe_past(desk, slots, event, moment, belief, limits, named[0])
    for i in range(len(numbers)):
        row.numbers[i] = round(clip(numbers[i], 63.0) * ACTION_STEP)


@part
def _source(desk: Desk, slots: Record, event: Record) -> tuple[int, np.uint64]:
    """The question where enough students have tried it, else the template, else the skill."""
    has_skill = slots.end_skill > slots.first_skill
    if desk.sums[slots.question].students >= ENOUGH_STUDENTS or not (slots.template or has_skill):
        return slots.question, event.question
    if desk.sums[slots.template].students >= ENOUGH_STUDENTS or not has_skill:
        return slots.template, event.template
    return first_skill_sums(desk, slots), desk.skill_slots[slots.first_skill].hash


@part
def _describe_action(
    desk: Desk, slots: Record, event: Record, moment: Moment, conduct: Conduct, sums: Record, out: Record
) -> None:
    student, action = desk.students[slots.student], event.action
    out.is_answer, out.is_hint = action == ANSWER, action == HINT
    out.is_answerhint, out.is_scaffold = action == ANSWER_HINT, action == SCAFFOLD
    out.is_right, out.is_wrong, out.is_ungraded = (
        event.correct,
        action == ANSWER and not event.correct,
        action != ANSWER,
    )

    firsts = laters = 0.0
    for kind in range(4):
        firsts += sums.first_actions[kind]
        laters += sums.later_actions[kind]
    first, later = sums.first_actions[action], sums.later_actions[action]
    out.probability_action = (first + later + 1.0) / (firsts + laters + 4.0)
    out.probability_action_action_count = (
        (first + 1.0) / (firsts + 4.0) if moment.first else (later + 1.0) / (laters + 4.0)
    )

    out.normalized_time = 0.0
    if conduct.timed and sums.timed >= 2:
        mean = sums.log_time / sums.timed
        deviation = sqrt(max(sums.log_time_squares / sums.timed - mean * mean, 0.04))
        out.normalized_time = clip((conduct.log_time - mean) / deviation, 4.0)
    out.used_penultimate_hint, out.used_bottom_out_hint = student.nearly_told, student.told
    out.attempt_count, out.hint_count = student.attempts, student.hints
    out.problem_count = desk.episodes[slots.episode].problems


@part
def _describe_past(
    desk: Desk, slots: Record, event: Record, moment: Moment, belief: Belief, limits: Limits, out: Record
) -> None:
    student, episode, unit = desk.students[slots.student], desk.episodes[slots.episode], desk.sums[slots.unit]
    out.right, out.streak, out.returns = episode.right, episode.streak, log1p(episode.returns)
    # The problems that can still go by before the streak must be under way. Below 0, mastery is out of reach.
    out.slack = max(-1.0, float(limits.problems) - episode.problems - limits.streak + episode.streak)
    out.gap = log1p(moment.half_hours)
    out.surprise = event.correct - belief.expected

    count = slots.end_skill - slots.first_skill
    out.mastery = out.skill_problems = out.skill_offset = out.skill_trend = 0.0
    for i in range(slots.first_skill, slots.end_skill):
        pair = desk.pairs[desk.skill_slots[i].pair]
        out.mastery += logit(pair.mastery) / count
        out.skill_problems += log1p(pair.right + pair.wrong) / count
        out.skill_offset += pair.offset / count
        out.skill_trend += pair.trends[0] / count

    out.ability, out.problems = student.ability, log1p(student.problems)
    out.share = shrink(student.right, student.problems, 0.65, 4.0)
    out.slow_trend, out.trend, out.fast_trend = student.trends[0], student.trends[1], student.trends[2]
    out.form, out.pace_trend, out.help_trend = student.form, student.pace_trend, student.help_trend
    out.session = log1p(student.session_answers)
    earlier = student.episodes - 1.0
    out.episodes = log1p(earlier)
    out.mastered_share = shrink(student.mastered, earlier, 0.8, 1.5)
    out.wheelspun_share = shrink(student.wheelspun, earlier, 0.07, 1.5)
    out.unfinished_share = shrink(earlier - student.mastered - student.wheelspun, earlier, 0.13, 1.5)
    out.wheelspin_trend, out.leaving_trend = student.wheelspin_trend, student.leaving_trend

    out.easiness = easiness_of(desk.sums, slots.unit)
    out.unit_ended = log1p(unit.mastered + unit.wheelspun)
    out.unit_wheelspin = logit(shrink(unit.wheelspun, unit.mastered + unit.wheelspun, 0.07, 10.0))
    out.unit_crowd = unit.crowd / (unit.problems + 10.0)
