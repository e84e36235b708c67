"""The question's mean: the share of the answers to it, so far, that were right."""

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.index import Index
from trainer.evaluation.baselines.attempts import Attempts, sums_before
from trainer.evaluation.contender import Learned, Training

STRENGTH = 5.0  # A share starts at its parent's, which weighs as much as this many answers.


class Shares:
    """The share right for each key."""

    def __init__(self, keys: np.ndarray, correct: np.ndarray) -> None:
        self.index = Index.of(keys)
        rows, size = self.index.find(keys), len(self.index.hashes) + 1  # The last row, -1, is for unknown keys.
        self.right, self.count = np.bincount(rows, correct, size), np.bincount(rows, minlength=size)
        self.overall = (correct.sum() + 0.5) / (len(correct) + 1)

    def of(self, keys: np.ndarray, correct: np.ndarray | None = None, parent: np.ndarray | None = None) -> np.ndarray:
        """With `correct`, each row counts for the rows after it. The parent is by default the share over all keys."""
        rows, start = self.index.find(keys), self.overall if parent is None else parent
        right, count = self.right[rows], self.count[rows]
        if correct is not None:
            right, count = right + sums_before(keys, correct * 1), count + sums_before(keys, np.ones(len(keys), int))
        return (right + STRENGTH * start) / (count + STRENGTH)


class QuestionMean:
    def __init__(self, taught: Attempts) -> None:
        self.skills, self.questions = (Shares(keys, taught.correct) for keys in (taught.main_skills, taught.questions))

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        answers = Attempts(folded, folded.answers)
        skills = self.skills.of(answers.main_skills, answers.correct)
        return self.questions.of(answers.questions, answers.correct, skills)[answers.find(events)]


def learn(training: Training) -> Learned:
    folded = training.current.folded
    return Learned(QuestionMean(Attempts(folded, folded.answers)))
