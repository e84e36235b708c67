"""The attention memory: a student's last answers, raw, so that any weights can read them."""

import numpy as np

from mtlkt.fold.conduct import Conduct
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import (
    CORRECT,
    DATED,
    HELPED,
    LATE,
    MASTERY_STEPS,
    NEW_SKILLS,
    RETRY,
    STEP,
    TIMED,
    WINDOW,
    Tape,
    append,
)
from mtlkt.fold.ratings import Belief, clip
from mtlkt.jit import Record, kernel, part


@part
def residual_of(item: Record) -> float:
    return (item.flags & CORRECT) - item.expected / 255.0


@part
def last_seen(memory: Tape, student: int, question: np.uint64) -> int:
    if question:
        for place in range(memory.end[student] - 1, memory.begin[student] - 1, -1):
            if memory.items[place].question == question:
                return place
    return -1


@part
def shares_a_skill(desk: Desk, slots: Record, place: int) -> bool:
    first = desk.skills_of[place]
    for held in range(first, first + desk.memory.items[place].skill_count):
        for i in range(slots.first_skill, slots.end_skill):
            if desk.memory_skills.items[held] == desk.skill_slots[i].hash:
                return True
    return False


@part
def _has_the_skills_of(desk: Desk, slots: Record, place: int) -> bool:
    count = slots.end_skill - slots.first_skill
    same = desk.memory.items[place].skill_count == count
    for i in range(count):
        same = (
            same and desk.memory_skills.items[desk.skills_of[place] + i] == desk.skill_slots[slots.first_skill + i].hash
        )
    return same


@part
def remember(
    desk: Desk, slots: Record, event: Record, moment: Moment, belief: Belief, conduct: Conduct, effort: float
) -> None:
    owner, memory, skills = slots.student, desk.memory, desk.memory_skills
    student, place = desk.students[owner], append(memory, owner)
    item = memory.items[place]
    item.question, item.clock, item.skill_count = event.question, student.clock, event.skill_count
    item.flags = (
        CORRECT * event.correct + RETRY * (not moment.first) + HELPED * (student.hints > 0) + TIMED * conduct.timed
    )
    item.hints, item.attempts = min(student.hints, 255), min(student.attempts, 255)
    item.expected = round(belief.expected * 255.0)
    item.duration = 1 + round(4.0 * conduct.log_time) if conduct.timed else 0
    item.easiness, item.pace = round(clip(belief.easiness, 5.0) * STEP), round(conduct.pace * STEP)
    item.effort = round(clip(effort, 5.0) * STEP)

    if place > memory.begin[owner] and _has_the_skills_of(desk, slots, place - 1):
        desk.skills_of[place] = desk.skills_of[place - 1]
    else:
        item.flags |= NEW_SKILLS
        desk.skills_of[place] = skills.end[owner]
        for i in range(slots.first_skill, slots.end_skill):
            skills.items[append(skills, owner)] = desk.skill_slots[i].hash
    _keep_for_history(desk, slots, event, item)
    if memory.end[owner] - memory.begin[owner] > WINDOW:
        _forget_oldest(memory, skills, desk.masteries, desk.skills_of, owner)


@part
def _keep_for_history(desk: Desk, slots: Record, event: Record, item: Record) -> None:
    """What only people read: when the answer was given, and mastery after it."""
    owner, masteries = slots.student, desk.masteries
    time = desk.students[owner].time
    item.second = int(time) & 0xFFFF
    if event.time:
        item.flags |= DATED if event.time == time else LATE
    for i in range(slots.first_skill, slots.end_skill):
        masteries.items[append(masteries, owner)] = round(desk.pairs[desk.skill_slots[i].pair].mastery * MASTERY_STEPS)


@kernel
def open_windows(memory: Tape, skills: Tape, masteries: Tape, skills_of: np.ndarray) -> None:
    """For memories that were just loaded: fill `skills_of`, and pass over the answers that have left the window."""
    for owner in range(len(memory.begin)):
        start, count = skills.begin[owner], 0
        for place in range(memory.begin[owner], memory.end[owner]):
            if memory.items[place].flags & NEW_SKILLS:
                start += count
            skills_of[place], count = start, memory.items[place].skill_count
        while memory.end[owner] - memory.begin[owner] > WINDOW:
            _forget_oldest(memory, skills, masteries, skills_of, owner)


@part
def _forget_oldest(memory: Tape, skills: Tape, masteries: Tape, skills_of: np.ndarray, owner: int) -> None:
    masteries.begin[owner] += memory.items[memory.begin[owner]].skill_count
    memory.begin[owner] += 1
    skills.begin[owner] = skills_of[memory.begin[owner]]
