"""The knowledge model's counters. They are read before the answer is applied, and without a look at it."""

from math import log1p, sqrt

import numpy as np

from mtlkt.fold.conduct import first_skill_sums, usual_time
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import (
    CORRECT,
    EVERYTHING,
    MASTERED,
    OPEN,
    RETRY,
    SECOND_TRY,
    STEP,
    WHEELSPIN,
    fields,
)
from mtlkt.fold.memory import residual_of, shares_a_skill
from mtlkt.fold.ratings import Belief, easiness_of, given_an_answer, logit, shrink
from mtlkt.jit import Record, part

RECENT = 6
_NAMES = """
    expected first_chance level_variance
    has_question question_count question_share easiness easiness_variance try_share second_try_share
    question_tries context context_share crowd slope usual_time usual_hints usual_attempts
    skill_count skill_problems skill_share skill_easiness hardest_skill skill_crowd assignment_easiness
    problems share residual ability slow_trend trend fast_trend form retry_trend retry_fast_trend haste_trend
    pace_trend help_trend easiness_trend
    gap session session_residual last_wrong
    right wrong offset lowest_offset skill_residual skill_trend skill_fast_trend right_streak wrong_streak
    new_skill answers_since time_since skill_retry_trend skill_pace_trend
    episode_problems episode_streak episode_mastered episode_wheelspin same_unit
    seen seen_right last_outcome seen_residual seen_distance seen_gap
    is_later attempts second_attempt third_attempt hints told
"""
_RECENT_NAMES = """recent_outcome recent_residual recent_same_skill recent_same_question recent_easiness recent_pace
    recent_retry recent_duration"""
COUNTERS = np.dtype([*fields("<f4", _NAMES), *((name, "<f4", (RECENT,)) for name in _RECENT_NAMES.split())])


@part
def describe(desk: Desk, slots: Record, moment: Moment, belief: Belief, out: Record) -> None:
    out.expected, out.first_chance = logit(given_an_answer(desk, slots, moment, belief)), logit(belief.first_chance)
    out.level_variance = belief.level_variance
    _describe_skills(desk, slots, moment, out)
    _describe_question(desk, slots, belief, out)
    _describe_student(desk, slots, moment, out)
    _describe_memory(desk, slots, moment, out)


@part
def _describe_skills(desk: Desk, slots: Record, moment: Moment, out: Record) -> None:
    student, overall = desk.students[slots.student], desk.sums[EVERYTHING]
    overall_share = shrink(overall.right, overall.problems, 0.6, 4.0)
    count = slots.end_skill - slots.first_skill
    out.skill_count = log1p(count)
    out.skill_share = 0.0 if count else overall_share
    for i in range(slots.first_skill, slots.end_skill):
        pair, sums = desk.pairs[desk.skill_slots[i].pair], desk.sums[desk.skill_slots[i].sums]
        easiness, problems = easiness_of(desk.sums, desk.skill_slots[i].sums), pair.right + pair.wrong
        out.hardest_skill = easiness if i == slots.first_skill else min(out.hardest_skill, easiness)
        out.lowest_offset = pair.offset if i == slots.first_skill else min(out.lowest_offset, pair.offset)
        out.skill_problems += log1p(sums.problems) / count
        out.skill_share += shrink(sums.right, sums.problems, overall_share, 10.0) / count
        out.skill_crowd += sums.crowd / (sums.problems + 10.0) / count
        if not problems:
            out.new_skill += 1.0 / count
            continue
        out.right += log1p(pair.right) / count
        out.wrong += log1p(pair.wrong) / count
        out.offset += pair.offset / count
        out.skill_residual += pair.residual / (problems + 2.0) / count
        out.skill_trend += pair.trends[0] / count
        out.skill_fast_trend += pair.trends[1] / count
        out.right_streak += log1p(max(pair.streak, 0)) / count
        out.wrong_streak += log1p(max(-pair.streak, 0)) / count
        out.answers_since += log1p(float(student.answers) - pair.last_answer) / count
        out.time_since += log1p(float(student.clock) + moment.half_hours - pair.last_clock) / count
        out.skill_retry_trend += pair.retry_trend / count
        out.skill_pace_trend += pair.pace_trend / count


@part
def _describe_question(desk: Desk, slots: Record, belief: Belief, out: Record) -> None:
    question, skill = desk.sums[slots.question], desk.sums[first_skill_sums(desk, slots)]
    template = desk.sums[slots.template]
    out.has_question = slots.question != 0
    out.question_count = log1p(question.problems)
    share = shrink(template.right, template.problems, out.skill_share, 8.0)
    out.question_share = shrink(question.right, question.problems, share, 6.0)
    out.easiness, out.easiness_variance = belief.easiness, belief.easiness_variance
    out.skill_easiness, out.try_share = belief.skill_easiness, logit(belief.try_share)
    out.assignment_easiness = (
        easiness_of(desk.sums, slots.assignment) - belief.skill_easiness if slots.assignment else 0.0
    )
    second = shrink(skill.tries_right[SECOND_TRY], skill.tries[SECOND_TRY], 0.5, 10.0)
    out.second_try_share = shrink(question.tries_right[SECOND_TRY], question.tries[SECOND_TRY], second, 6.0)
    out.question_tries = log1p(question.tries[SECOND_TRY])
    out.crowd = shrink(question.crowd, question.problems, out.skill_crowd, 3.0)
    out.slope = shrink(question.slope, question.slope_weight, skill.slope / (skill.slope_weight + 10.0), 10.0)
    out.usual_time = usual_time(desk, slots)[0] - 3.0
    out.usual_hints = log1p(shrink(question.hints, question.problems, skill.hints / (skill.problems + 2.0), 4.0))
    out.usual_attempts = log1p(usual_attempts(desk, slots))

    # A follow-up question is asked after a wrong answer, and goes differently then.
    after_wrong = desk.students[slots.student].last_wrong
    context = 0.0
    for sums in (skill, question):
        count = sums.after_wrong if after_wrong else sums.problems - sums.after_wrong
        total = sums.after_wrong_residual if after_wrong else sums.residual - sums.after_wrong_residual
        context = shrink(total - count * sums.residual / (sums.problems + 1.0), count, context, 20.0)
    out.context = context
    usual = shrink(skill.after_wrong, skill.problems, 0.35, 10.0)
    out.context_share = shrink(question.after_wrong, question.problems, usual, 3.0)


@part
def usual_attempts(desk: Desk, slots: Record) -> float:
    question, skill = desk.sums[slots.question], desk.sums[first_skill_sums(desk, slots)]
    return shrink(question.attempts, question.problems, shrink(skill.attempts, skill.problems, 1.0, 2.0), 4.0)


@part
def _describe_student(desk: Desk, slots: Record, moment: Moment, out: Record) -> None:
    student, episode = desk.students[slots.student], desk.episodes[slots.episode]
    out.problems = log1p(student.problems)
    out.share = shrink(student.right, student.problems, 0.65, 4.0)
    out.residual = student.residual / (student.problems + 4.0)
    out.ability, out.form, out.last_wrong = student.ability, student.form, student.last_wrong
    out.slow_trend, out.trend, out.fast_trend = student.trends[0], student.trends[1], student.trends[2]
    out.retry_trend, out.pace_trend = student.retry_trend, student.pace_trend
    out.help_trend, out.easiness_trend = student.help_trend, student.easiness_trend
    out.retry_fast_trend, out.haste_trend = student.retry_fast_trend, student.haste_trend
    out.gap = log1p(moment.half_hours)
    if not moment.half_hours:
        out.session = log1p(student.session_answers)
        out.session_residual = student.session_residual / sqrt(student.session_answers + 4.0)
    if not moment.new_episode:
        out.episode_problems = log1p(episode.problems)
        out.episode_streak = log1p(episode.streak) if episode.status == OPEN else 0.0
        out.episode_mastered, out.episode_wheelspin = episode.status == MASTERED, episode.status == WHEELSPIN
        out.same_unit = moment.same_unit
    if not moment.first:
        out.is_later, out.told = 1.0, student.told
        out.attempts, out.hints = log1p(student.attempts), log1p(student.hints)
        out.second_attempt, out.third_attempt = student.attempts == 2, student.attempts == 3


@part
def _describe_memory(desk: Desk, slots: Record, moment: Moment, out: Record) -> None:
    memory = desk.memory
    begin, end = memory.begin[slots.student], memory.end[slots.student]
    if moment.last_seen >= 0:
        last = memory.items[moment.last_seen]
        out.last_outcome = 1.0 if last.flags & CORRECT else -1.0
        out.seen_distance = log1p(end - moment.last_seen)
        out.seen_gap = log1p(float(desk.students[slots.student].clock) + moment.half_hours - last.clock)
        seen = 0
        for place in range(begin, moment.last_seen + 1):
            item = memory.items[place]
            if item.question == last.question:
                seen += 1
                out.seen_right += item.flags & CORRECT
                if not item.flags & RETRY:
                    out.seen_residual = residual_of(item)
        out.seen = log1p(seen)
    for back in range(min(RECENT, end - begin)):
        item = memory.items[end - 1 - back]
        out.recent_outcome[back] = 1.0 if item.flags & CORRECT else -1.0
        out.recent_residual[back] = residual_of(item)
        out.recent_same_skill[back] = shares_a_skill(desk, slots, end - 1 - back)
        out.recent_same_question[back] = (
            moment.last_seen >= 0 and item.question == memory.items[moment.last_seen].question
        )
        out.recent_easiness[back] = item.easiness / STEP
        out.recent_pace[back] = item.pace / STEP
        out.recent_retry[back] = (item.flags & RETRY) != 0
        out.recent_duration[back] = item.duration / 16.0
