"""Elo for learners: a rating for the student, one for the student on each skill, and one for each skill and question.

After an answer each moves by the surprise, times a step that shrinks with the answers that the rating has seen.
Chess has no learning, so a gain from practice is added.
"""

from dataclasses import dataclass
from functools import cache
from math import exp
from typing import NamedTuple

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.index import combine, number
from mtlkt.jit import kernel, part
from trainer.evaluation.baselines.attempts import Attempts
from trainer.evaluation.contender import Learned, Training
from trainer.fitting.scores import log_loss

SLOWING = 0.05  # After n answers, a step is divided by 1 + n times this.


class Steps(NamedTuple):
    student: float = 0.2
    student_skill: float = 0.4
    skill: float = 0.1
    question: float = 0.2
    practice: float = 0.0  # What any answer adds to the student's rating on the skill.


CHOICES, SWEEPS = (0.0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8), 2


class Matches:
    """Answers, with the row of each rating. Later attempts at a question have ratings of their own."""

    def __init__(self, answers: Attempts, known: np.ndarray) -> None:
        later = (~answers.first).astype(np.uint64)
        items = np.concatenate([known, combine(later, answers.main_skills), combine(later + 2, answers.questions)])
        rows, firsts = number(items)
        self.answers, self.items = answers, items[firsts]
        self.students, (self.skills, self.questions) = number(answers.students)[0], np.split(rows[len(known) :], 2)

    def play(self, steps: Steps, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each answer's chance, and the items' ratings at the end. A rating is a value and a count."""
        answers, chances = self.answers, np.empty(len(self.answers))
        items = np.concatenate([known, np.zeros((len(self.items) - len(known), 2))])
        ratings = np.zeros((self.students.max() + 1, 2)), np.zeros((answers.pairs.max() + 1, 2)), items
        rows = self.students, answers.pairs, self.skills, self.questions
        _play(rows, answers.starts, answers.counts, answers.correct, steps, ratings, chances)
        return chances, items


@dataclass
class Elo:
    steps: Steps
    items: np.ndarray
    ratings: np.ndarray

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        answers = Attempts(folded, folded.answers)
        return Matches(answers, self.items).play(self.steps, self.ratings)[0][answers.find(events)]


def learn(training: Training) -> Learned:
    folded, unrated = training.current.folded, np.zeros((0, 2))
    answers = Attempts(folded, folded.answers)
    matches, tuning = Matches(answers, np.empty(0, np.uint64)), answers.find(training.tuning_answers)

    @cache
    def loss(steps: Steps) -> float:
        return log_loss(answers.correct[tuning], matches.play(steps, unrated)[0][tuning])

    best = Steps()
    for name in Steps._fields * SWEEPS:
        best = min((best._replace(**{name: step}) for step in CHOICES), key=loss)
    return Learned(Elo(best, matches.items, matches.play(best, unrated)[1]))


@part
def _move(ratings: np.ndarray, row: int, change: float) -> None:
    ratings[row, 0] += change / (1.0 + SLOWING * ratings[row, 1])
    ratings[row, 1] += 1.0


@kernel
def _play(
    rows: tuple[np.ndarray, ...],
    starts: np.ndarray,
    counts: np.ndarray,
    correct: np.ndarray,
    steps: Steps,
    ratings: tuple[np.ndarray, ...],
    chances: np.ndarray,
) -> None:
    (students, pairs, skills, questions), (abilities, offsets, items) = rows, ratings
    for i in range(len(correct)):
        log_odds = abilities[students[i], 0] + items[skills[i], 0] + items[questions[i], 0]
        for entry in range(starts[i], starts[i] + counts[i]):
            log_odds += offsets[pairs[entry], 0] / counts[i]
        chances[i] = 1.0 / (1.0 + exp(-log_odds))
        surprise = correct[i] - chances[i]
        _move(abilities, students[i], steps.student * surprise)
        _move(items, skills[i], steps.skill * surprise)
        _move(items, questions[i], steps.question * surprise)
        for entry in range(starts[i], starts[i] + counts[i]):
            _move(offsets, pairs[entry], steps.student_skill * surprise + steps.practice)
