"""Baselines for the risks: the paper's classifiers, which see one action at a time, and a table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.networks.steps import PAPER_FEATURES, TRIPLES, action_features
from mtlkt.records import RISKS
from trainer.evaluation.baselines.classifiers import Candidates, Classifier, Examples
from trainer.evaluation.baselines.mean import Shares
from trainer.evaluation.contender import Learned, Training
from trainer.fitting.sequences import Episodes

Reader = Callable[[Folded, np.ndarray], np.ndarray]  # The inputs of these events.


@dataclass
class Inputs:
    """A way to describe an open row, and the rows to learn from and to tune on, so described."""

    read: Reader
    taught: Examples
    tuning: Examples

    @classmethod
    def gather(cls, training: Training, read: Reader, read_training: Reader | None = None) -> "Inputs":
        sampled = training.training_rows.take(training.sample(len(training.training_rows)))
        taught, tuning = (
            Examples((read_training or read)(training.current.folded, rows.events), rows.labels)
            for rows in (sampled, training.tuning_rows)
        )
        return cls(read, taught, tuning)


class RowClassifiers:
    """One for each risk."""

    def __init__(self, inputs: Inputs, candidates: Candidates, seed: int) -> None:
        self.read = inputs.read
        self.classifiers = [
            Classifier(candidates(seed), *(Examples(x, y[:, risk]) for x, y in (inputs.taught, inputs.tuning)))
            for risk in range(len(RISKS))
        ]

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        inputs = self.read(folded, events)
        return np.stack([classifier.chances(inputs) for classifier in self.classifiers], 1)


def _paper_inputs(training: Training) -> Inputs:
    episodes = Episodes(training.current, training.open_rows)
    typed, histories = episodes.typed, np.unique(episodes.actions["history"][episodes.places(episodes.training)])
    previous, current = np.unique(histories // 5), np.unique(histories % TRIPLES)

    def describe(folded: Folded, events: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        actions, places = folded.desk.actions.items, folded.out.results["actions_end"][events] - 1
        numbers = action_features(actions, places, typed) if own is None else own[places]
        history = actions["history"][places, None]
        return np.hstack([numbers[:, : len(PAPER_FEATURES)], history // 5 == previous, history % TRIPLES == current])

    # As for the networks, a training row meets the typed answers of other students only.
    return Inputs.gather(training, describe, lambda folded, events: describe(folded, events, episodes.numbers))


def learn_classifiers(training: Training, candidates: Candidates) -> Learned:
    return Learned(RowClassifiers(training.once(_paper_inputs), candidates, training.settings.seed))


class LookupTable:
    """Each outcome's share among the training rows with the same problems, right answers and streak."""

    def __init__(self, folded: Folded, events: np.ndarray, labels: np.ndarray) -> None:
        self.tables = [Shares(self._cells(folded, events), column) for column in labels.T]

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        cells = self._cells(folded, events)
        return np.stack([table.of(cells) for table in self.tables], 1)

    @staticmethod
    def _cells(folded: Folded, events: np.ndarray) -> np.ndarray:
        states = folded.out.episodes[events]
        return (states["streak"].astype(np.uint64) * 1009 + states["right"]) * 1009 + states["problems"]


def learn_table(training: Training) -> Learned:
    rows = training.training_rows
    return Learned(LookupTable(training.current.folded, rows.events, rows.labels))
