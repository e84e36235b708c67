"""Classifiers of scikit-learn, with the one setting that matters chosen on validation students."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from trainer.fitting.scores import log_loss

Candidates = Callable[[int], list[Any]]  # Unfitted estimators, for a seed.


class Examples(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray


def logistic(seed: int) -> list[Any]:
    return [LogisticRegression(C=freedom, solver="newton-cholesky") for freedom in (0.003, 0.3)]


def naive_bayes(seed: int) -> list[Any]:
    return [GaussianNB(var_smoothing=smoothing) for smoothing in (1e-3, 1e-1, 1.0)]


def tree(seed: int) -> list[Any]:
    return [DecisionTreeClassifier(min_samples_leaf=leaf, random_state=seed) for leaf in (50, 300, 2000)]


def dense(seed: int) -> list[Any]:
    return [MLPClassifier((32, 16), batch_size=512, learning_rate_init=0.01, max_iter=10, random_state=seed)]


class Classifier:
    def __init__(self, candidates: list[Any], taught: Examples, tuning: Examples) -> None:
        self.scaler = StandardScaler().fit(taught.inputs)
        self.rate, self.best = (taught.labels.sum() + 0.5) / (len(taught.labels) + 1), None
        if 0 < taught.labels.sum() < len(taught.labels):
            inputs = self._scaled(taught.inputs)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # The dense layers get a fixed number of epochs.
                fitted = [candidate.fit(inputs, taught.labels) for candidate in candidates]
            self.best = min(fitted, key=lambda each: log_loss(tuning.labels, self._chances(each, tuning.inputs)))

    def chances(self, inputs: np.ndarray) -> np.ndarray:
        return np.full(len(inputs), self.rate) if self.best is None else self._chances(self.best, inputs)

    def _chances(self, estimator: Any, inputs: np.ndarray) -> np.ndarray:
        return estimator.predict_proba(self._scaled(inputs))[:, 1].astype(np.float64)

    def _scaled(self, inputs: np.ndarray) -> np.ndarray:
        return self.scaler.transform(inputs).clip(-10, 10)  # An input that was all but constant could be huge later.
