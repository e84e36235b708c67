"""A model's own rows for the ids that it knows, and Phi between its skills."""

from typing import NamedTuple

import numpy as np

from mtlkt.index import Index

UNKNOWN = 0  # The row of every id that has none of its own.
NEIGHBOURS = 64


class Phi(NamedTuple):
    """For each skill's row, the earlier skills whose outcomes say most about it, and their coefficients."""

    neighbours: np.ndarray  # int32 [skills + 1, NEIGHBOURS]
    coefficients: np.ndarray  # float32, likewise


class Vocabulary:
    """An id's row is 1 + its place in `questions` or `skills`."""

    def __init__(self, questions: np.ndarray, skills: np.ndarray) -> None:
        self.questions, self.skills = Index.of(questions), Index.of(skills)
        self.question_rows, self.skill_rows = len(questions) + 1, len(skills) + 1
