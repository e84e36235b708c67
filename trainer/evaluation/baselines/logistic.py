"""Logistic regression on the fold's counters: the very numbers that the default network is given."""

from dataclasses import dataclass

import numpy as np

from mtlkt.fold.step import Folded
from trainer.evaluation.baselines.classifiers import Classifier, Examples, logistic
from trainer.evaluation.contender import Learned, Training


@dataclass
class Logistic:
    classifier: Classifier

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        return self.classifier.chances(folded.counters[events])


def learn(training: Training) -> Learned:
    folded, answers = training.current.folded, training.current.training_answers
    taught, tuning = (
        Examples(folded.counters[events], folded.columns.rows["correct"][events] != 0)
        for events in (answers[training.sample(len(answers))], training.tuning_answers)
    )
    return Learned(Logistic(Classifier(logistic(training.settings.seed), taught, tuning)))
