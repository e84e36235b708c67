"""How the latest predictions turned out."""

from typing import ClassVar

import msgspec
import numpy as np

from mtlkt.accuracy import BINS
from mtlkt.reads.query import Query, Source

_BANDS = 10


class Band(msgspec.Struct):
    """The answers whose `p_correct` lay in one tenth of its range."""

    answers: int
    predicted: float
    observed: float


class Accuracy(msgspec.Struct):
    """Over the latest 10,000 answers of each process, since it started. Each was predicted before it was seen."""

    models: list[str]  # In use now. Workers differ for a moment after a promotion.
    answers: int
    auc: float | None  # None until there are right and wrong answers.
    accuracy: float | None  # How often a `p_correct` of 0.5 or more met a right answer, or a lower one a wrong.
    share_correct: float | None
    calibration: list[Band]


class AccuracyQuery(Query[Accuracy]):
    Part: ClassVar = tuple[str, list[list[int]]]

    def parts(self, source: Source) -> list[tuple[str, list[list[int]]]]:
        return [(source.model.name, source.scoreboard.counts().tolist())]

    def merge(self, parts: list[tuple[str, list[list[int]]]]) -> Accuracy:
        wrong, right = np.sum([counts for _, counts in parts], axis=0).T
        answers, chances = wrong + right, (np.arange(BINS) + 0.5) / BINS
        bands = (column.reshape(_BANDS, -1).sum(axis=1) for column in (answers, answers * chances, right))
        return Accuracy(
            models=sorted({model for model, _ in parts}),
            answers=int(answers.sum()),
            auc=_share(right @ (wrong.cumsum() - wrong / 2), right.sum() * wrong.sum()),
            accuracy=_share(wrong[: BINS // 2].sum() + right[BINS // 2 :].sum(), answers.sum()),
            share_correct=_share(right.sum(), answers.sum()),
            calibration=[
                Band(int(count), round(float(expected / count), 4), round(float(observed / count), 4))
                for count, expected, observed in zip(*bands, strict=True)
                if count
            ],
        )


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
