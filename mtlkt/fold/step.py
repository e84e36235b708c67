"""The fold itself. It takes events one at a time, and copies out each one's inputs before it applies it.

So no prediction sees its own answer, and nothing depends on where batches are cut.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mtlkt.columns import ANSWER, CLOSE, Columns
from mtlkt.fold import episodes, habits
from mtlkt.fold.actions import record_action
from mtlkt.fold.conduct import HALF_HOUR, observe
from mtlkt.fold.counters import COUNTERS, describe, usual_attempts
from mtlkt.fold.desk import RESULT, Desk, Moment, Outputs
from mtlkt.fold.episodes import Limits
from mtlkt.fold.layout import (
    ACTION_NUMBERS,
    EPISODE,
    EPISODE_ROWS,
    LATER_TRY,
    OPEN,
    SECOND_TRY,
    TOLD_TRY,
    append,
)
from mtlkt.fold.memory import last_seen, remember
from mtlkt.fold.ratings import believe, given_an_answer, mastery_of, rate
from mtlkt.fold.tally import tally
from mtlkt.jit import Record, kernel, part
from mtlkt.rules import EpisodeRules


@dataclass
class Folded:
    """All that a model may read about a batch."""

    columns: Columns
    desk: Desk
    out: Outputs

    @cached_property
    def counters(self) -> np.ndarray:
        return self.out.counters.view(np.float32).reshape(len(self.columns), COUNTERS.itemsize // 4)

    @cached_property
    def answers(self) -> np.ndarray:
        """The events that get a `p_correct`."""
        return (self.columns.rows["action"] == ANSWER).nonzero()[0]

    @cached_property
    def at_risk(self) -> np.ndarray:
        """The events after which the episode is still open."""
        return (self.out.episodes["status"] == OPEN).nonzero()[0]


def fold(columns: Columns, desk: Desk, rules: EpisodeRules, arrivals: ArrayLike = 0.0, *, apply: bool = True) -> Folded:
    """Without `apply` nothing changes, and each event is described as if it came next."""
    size = len(columns)
    out = Outputs(
        np.zeros(size, RESULT),
        np.zeros(size, COUNTERS),
        np.zeros(len(columns.skills)),
        np.zeros(size, EPISODE),
        np.zeros(size, EPISODE),
    )
    scratch = np.zeros(1, ACTION_NUMBERS)
    limits = Limits(rules.mastery_streak, rules.wheelspin_problems, float(rules.absence_seconds))
    _fold(
        columns.rows, desk, limits, np.full(size, arrivals, np.float64), apply, (scratch, scratch.view(np.float32)), out
    )
    return Folded(columns, desk, out)


@kernel
def _fold(
    events: np.ndarray,
    desk: Desk,
    limits: Limits,
    arrivals: np.ndarray,
    apply: bool,
    scratch: tuple[np.ndarray, np.ndarray],
    out: Outputs,
) -> None:
    for i in range(len(events)):
        event, slots, result = events[i], desk.slots[i], out.results[i]
        student, episode = desk.students[slots.student], desk.episodes[slots.episode]

        # 1. Read: what is known before the event.
        moment = _place(desk, slots, event, limits)
        belief = believe(desk, slots, moment)
        if event.action == ANSWER:
            describe(desk, slots, moment, belief, out.counters[i])
        result.expected = given_an_answer(desk, slots, moment, belief)
        result.first = moment.first and event.action != CLOSE
        result.answers, result.clock = student.answers, student.clock + moment.half_hours
        result.window_begin, result.window_end = desk.memory.begin[slots.student], desk.memory.end[slots.student]
        for j in range(slots.first_skill, slots.end_skill):
            out.mastery[j] = mastery_of(desk, student, desk.skill_slots[j])
        if not apply:
            continue

        # 2. Number it, and leave the episode if the event closes it or comes too late for it.
        student.sequence += 1
        result.sequence = student.sequence
        if student.sequence == 1:
            student.born = arrivals[i]
        if event.id:
            known = desk.event_ids.items[append(desk.event_ids, slots.student)]
            known.id, known.sequence = event.id, student.sequence
            student.id_time = max(student.id_time, event.time)
        if event.action == CLOSE or moment.new_episode:
            if episode.status == OPEN:
                out.abandoned[i] = episode
            episodes.leave(desk, slots)
        if event.action == CLOSE:
            continue

        # 3. Apply it to the student.
        conduct = observe(desk, slots, event, moment)
        student.arrived, student.problem = arrivals[i], _problem_of(desk, slots, event)
        _note_class(desk, slots, event, moment)
        habits.pass_time(student, event, moment)
        habits.follow_problem(student, event, moment, conduct)
        for j in range(slots.first_skill, slots.end_skill):
            desk.pairs[desk.skill_slots[j].pair].mastery = out.mastery[j]
        if moment.first:
            rate(desk, slots, belief, event.correct != 0)
        for j in range(slots.first_skill, slots.end_skill):
            out.mastery[j] = desk.pairs[desk.skill_slots[j].pair].mastery
        habits.count(desk, slots, event, moment, belief, conduct)
        if event.action == ANSWER:
            remember(desk, slots, event, moment, belief, conduct, student.attempts - usual_attempts(desk, slots))

        # 4. Apply it to the episode.
        result.outcome = episodes.advance(desk, slots, event, moment, conduct, event.correct - belief.expected, limits)
        episode.had_streak = episode.streak >= limits.streak or (episode.had_streak != 0 and not moment.new_episode)
        actions, owner = desk.actions, slots.episode
        if episode.status != OPEN:
            actions.begin[owner] = actions.end[owner]
        elif actions.end[owner] - actions.begin[owner] < EPISODE_ROWS:
            record_action(desk, slots, event, moment, belief, conduct, limits, scratch)
        result.actions_begin, result.actions_end = actions.begin[owner], actions.end[owner]
        out.episodes[i] = episode

        # 5. Add it to the statistics, unless the seed has it already.
        if slots.counted:
            tally(desk, slots, event, moment, belief, conduct, result.outcome)


@part
def _note_class(desk: Desk, slots: Record, event: Record, moment: Moment) -> None:
    """An action that names no class belongs to its episode's, and a new episode to the student's latest."""
    student, episode = desk.students[slots.student], desk.episodes[slots.episode]
    if event.classroom:
        student.classroom = event.classroom
    if event.classroom or moment.new_episode:
        episode.classroom = student.classroom
    for j in range(slots.first_skill, slots.end_skill):
        desk.pairs[desk.skill_slots[j].pair].classroom = episode.classroom


@part
def _problem_of(desk: Desk, slots: Record, event: Record) -> np.uint64:
    return event.question if event.question or not event.skill_count else desk.skill_slots[slots.first_skill].hash


@part
def _place(desk: Desk, slots: Record, event: Record, limits: Limits) -> Moment:
    student = desk.students[slots.student]
    half_hours = int(max(0.0, event.time - student.time) / HALF_HOUR) if student.time else 0
    new_episode = episodes.starts_anew(desk.episodes[slots.episode], event, limits)
    same_unit = student.last_unit == event.unit
    goes_on = student.in_problem != 0 and same_unit and student.problem == _problem_of(desk, slots, event)
    kind_of_try = TOLD_TRY if student.told else min(max(int(student.attempts) - 1, SECOND_TRY), LATER_TRY)
    seen = last_seen(desk.memory, slots.student, event.question)
    return Moment(
        half_hours, new_episode, same_unit, new_episode or not goes_on, student.last_wrong != 0, kind_of_try, seen
    )
