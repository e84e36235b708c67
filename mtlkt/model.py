"""A version: what turns the fold's inputs into `p_correct` and the risks. This module needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.records import RISKS
from mtlkt.rules import EpisodeRules


class Predictor(Protocol):
    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        """Probabilities for the events at these places."""
        ...


class Ratings:
    """The fold's own estimate, which needs no training."""

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        return folded.out.results["expected"][events]


@dataclass(frozen=True)
class Model:
    name: str
    knowledge: Predictor
    risk: Predictor | None = None
    thresholds: tuple[float, float] = (2.0, 2.0)  # A risk at or above its threshold is an alert; 2 is never.
    rules: EpisodeRules = EpisodeRules()  # noqa: RUF009 (it is frozen)

    def predict(self, folded: Folded) -> tuple[np.ndarray, np.ndarray]:
        """For each event, `p_correct` and the two risks. NaN where it has none."""
        chances, risks = np.full(len(folded.columns), np.nan), np.full((len(folded.columns), len(RISKS)), np.nan)
        if len(folded.answers):
            chances[folded.answers] = self.knowledge.predict(folded, folded.answers)
        if self.risk and len(folded.at_risk):
            risks[folded.at_risk] = self.risk.predict(folded, folded.at_risk)
        return chances, risks

    def named(self, name: str) -> "Model":
        return replace(self, name=name)

    def to_files(self) -> dict[str, bytes]:
        from mtlkt.networks.files import save

        return save(self)

    @staticmethod
    def from_files(name: str, files: Mapping[str, bytes]) -> "Model":
        """Raises `BadModel` if the files are damaged, or were made for other features."""
        from mtlkt.networks.files import load

        return load(name, files)


PRIOR = Model("prior", Ratings())
