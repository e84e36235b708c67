"""How a simulated student answers, learns, forgets and gives up.

None of it has the form of the tracker's models. A question is solved with the product of its skills' levels, each
raised to the question's demand; slips and guesses come on top.
"""

from typing import Any

import numpy as np
from numba import njit

from trainer.simulator.school import COURSE, STRAND, World

ANSWER, HINT, ANSWER_HINT, SCAFFOLD = range(4)
ACTIONS = ("answer", "hint", "answerhint", "scaffold")
MOST_PROBLEMS = 12  # In one assignment on one day.
MOST_TRIES = 5  # Then the student takes every hint and copies the answer.
MOST_ROWS = 2 * MOST_PROBLEMS * (MOST_TRIES + 7)  # In one sitting: two assignments; four hints, a scaffold, the copy.
STREAK = 3
REVIEW_EVERY, REVIEW_BACK = 4, 5
COMMON_MISTAKES = np.array([1] * 9 + [-10] * 4 + [-1] * 2)  # Added to the right answer; of twenty, five are random.

ROW = np.dtype(
    [
        ("time", "f8"),
        ("student", "i4"),
        ("question", "i4"),
        ("lesson", "i4"),
        ("typed", "i4"),
        ("seconds", "f4"),
        ("p_correct", "f4"),
        ("level", "f4"),
        ("prerequisite_level", "f4"),
        ("action", "i1"),
        ("correct", "?"),
        ("first", "?"),
    ],
    align=True,
)

Record = Any  # One element of a structured array, which Numba passes by reference.


@njit(cache=True)
def sit(world: World, who: np.ndarray, starts: np.ndarray, day: int, lesson: int, seed: int, rows: np.ndarray) -> int:
    """Write a day's sitting for each of `who` into `rows`, and return how many rows that took."""
    np.random.seed(seed)
    count = 0
    for index in range(len(who)):
        student, began, now = world.students[who[index]], count, starts[index]
        _forget(student, day)
        if student.unfinished >= 0:
            count = _work(world, student, student.unfinished, now, rows, count)
            now = rows[count - 1].time + 30
        student.problems = student.streak = 0
        count = _work(world, student, lesson, now, rows, count)
        for row in range(began, count):
            rows[row].student = who[index]
    return count


@njit(cache=True)
def _work(world: World, student: Record, lesson: int, now: float, rows: np.ndarray, count: int) -> int:
    """A skill builder: problems until three in a row are right, the day's limit is reached or the student quits."""
    class_, skills = world.classes[student.class_], len(world.first_question) - 1
    taught = lesson - lesson // REVIEW_EVERY
    if lesson % REVIEW_EVERY == REVIEW_EVERY - 1:
        taught = max(0, taught - REVIEW_BACK)
    place = (class_.first_place + taught) % min(COURSE, skills)
    skill = (class_.course * COURSE + place) % skills
    first, choices = world.first_question[skill], world.first_question[skill + 1] - world.first_question[skill]
    pick, form = int(np.random.random() * choices), np.exp(0.2 * np.random.randn())
    student.half_life[place] *= 1.8  # Spaced practice lasts longer.
    student.unfinished, frustration = -1, 0.0
    for _ in range(MOST_PROBLEMS):
        pick = (pick + 1 + int(np.random.random() * (choices - 1))) % choices
        began = count
        count = _problem(student, world.questions[first + pick], place, form, now, rows, count)
        for row in range(began, count):
            rows[row].question, rows[row].lesson, rows[row].first = first + pick, lesson, row == began
        now = rows[count - 1].time + 2
        student.problems += 1
        student.streak = student.streak + 1 if rows[began].correct else 0
        if student.streak == STREAK:
            return count
        frustration = 0.5 * frustration + (not rows[began].correct)
        if np.random.random() < student.quitting * (0.15 + frustration):
            break
    if student.problems < 2 * MOST_PROBLEMS and np.random.random() < 0.35:
        student.unfinished = lesson
    return count


@njit(cache=True)
def _problem(
    student: Record, question: Record, place: int, form: float, now: float, rows: np.ndarray, count: int
) -> int:
    """Actions on one question, up to its right answer."""
    below = place - 1 if question.skill % STRAND else place
    solve = student.level[place] ** (question.demand * form)
    if question.needs_prerequisite:
        solve *= student.level[below] ** (0.5 * question.demand * form)
    gaming = np.random.random() < student.gaming * (1.5 - solve)
    hints, tries, scaffolded, began = 0, 0, not question.scaffolded, count
    while True:
        row, told = rows[count], hints == question.hints
        row.p_correct, row.correct, row.typed = np.nan, False, 0
        seconds = question.seconds * student.pace * (1.6 - solve) * (1.0 if count == began else 0.45)
        wants_help = (student.help_seeking + 0.15 * tries + 0.25 * (hints > 0)) * (1 - solve)
        if tries and not scaffolded:
            row.action, scaffolded = SCAFFOLD, True
            solve += 0.45 * (1 - solve)
        elif not told and (gaming or tries >= MOST_TRIES or np.random.random() < wants_help):
            hints += 1
            row.action = ANSWER_HINT if hints == question.hints else HINT
            solve += 0.25 * (1 - solve)
        else:
            chance = solve * (1 - student.slip) + (1 - solve) * question.guess
            chance = 1.0 if told and tries >= MOST_TRIES else 0.97 if told else chance
            row.action, row.p_correct, row.correct = ANSWER, chance, np.random.random() < chance
            row.typed = question.answer + (0 if row.correct else _mistake())
            tries += 1
        if count == began and not gaming:
            _learn(student, place, below, question.skill, 1.0 if row.correct else 0.7)
        row.seconds = min(150.0, (2.0 if gaming or told else seconds) * np.exp(0.45 * np.random.randn()))
        now += row.seconds + 0.2
        row.time, row.level, row.prerequisite_level = now, student.level[place], student.level[below]
        count += 1
        if row.correct:
            return count


@njit(cache=True)
def _mistake() -> int:
    draw = int(np.random.random() * 20)
    return COMMON_MISTAKES[draw] if draw < len(COMMON_MISTAKES) else 2 + int(np.random.random() * 90)


@njit(cache=True)
def _learn(student: Record, place: int, below: int, skill: int, benefit: float) -> None:
    """A weak prerequisite slows learning, and a little of it carries over to the rest of the strand."""
    rate = student.learning_rate * benefit * (0.25 + 0.75 * student.level[below])
    strand = place - skill % STRAND
    for other in range(strand, min(COURSE, strand + STRAND)):
        gain = rate * (1 - student.level[other]) * (1.0 if other == place else 0.08)
        student.level[other] += gain
        student.floor[other] += 0.35 * gain


@njit(cache=True)
def _forget(student: Record, day: int) -> None:
    for place in range(COURSE):
        kept = 0.5 ** ((day - student.last_day) / student.half_life[place])
        student.level[place] = student.floor[place] + kept * (student.level[place] - student.floor[place])
    student.last_day = day
