"""The one interface of every model that is judged, ours and the baselines alike."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import torch

from mtlkt.columns import Columns
from mtlkt.fold.step import Folded
from mtlkt.model import Predictor
from mtlkt.statistics import Statistics
from trainer.fitting import FitSettings, Fitted, fit
from trainer.fitting.episodes import OpenRows, open_rows
from trainer.fitting.log import VALIDATION, Pass, fold_all
from trainer.fitting.loop import Curve

MOST_ROWS = 400_000  # What a model of scikit-learn is fitted to. They have few parameters, and need a dense copy.
Shared = TypeVar("Shared")


@dataclass
class Training:
    """All that a model may learn from. The held-out students are not in it."""

    columns: Columns
    settings: FitSettings
    report: Callable[[float], None] = lambda share: None  # How far the model in hand has got.
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def fit(self, settings: FitSettings) -> Fitted:
        stages: dict[str, float] = {}

        def progress(stage: str, done: int, total: int) -> None:
            stages[stage] = done / total
            self.report(sum(stages.values()) / (1 + settings.risks))

        return fit(self.columns, settings, progress=progress)

    @cached_property
    def fitted(self) -> Fitted:
        """The version that `train` would store."""
        return self.fit(self.settings)

    @property
    def current(self) -> Pass:
        return self.fitted.last_pass

    @property
    def training_events(self) -> np.ndarray:
        return (self.current.groups != VALIDATION).nonzero()[0]

    @property
    def tuning_answers(self) -> np.ndarray:
        """The validation students' answers, unless the log is so small that it has no such student."""
        answers = self.current.validation_answers
        return answers if len(answers) else self.current.training_answers

    @cached_property
    def open_rows(self) -> OpenRows:
        return open_rows(self.current.folded, self.settings.rules)

    @cached_property
    def training_rows(self) -> OpenRows:
        return self.open_rows.take(self.current.groups[self.open_rows.events] != VALIDATION)

    @property
    def tuning_rows(self) -> OpenRows:
        rows = self.fitted.validation_rows
        return rows if len(rows) else self.training_rows

    def sample(self, count: int) -> np.ndarray:
        """At most MOST_ROWS places among `count`, in order."""
        return np.sort(np.random.default_rng(self.settings.seed).permutation(count)[:MOST_ROWS])

    def once(self, make: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """`make(self, *arguments)`, kept for the other models that build on it."""
        if (make, arguments) not in self._shared:
            self._shared[make, arguments] = make(self, *arguments)
        return self._shared[make, arguments]

    def replay(self, held_out: Columns) -> Folded:
        """As `mtlkt replay` folds a log: in its own order, from no state, and from the version's seed."""
        return fold_all(held_out, self.settings.rules, Statistics(self.fitted.seed))


@dataclass(frozen=True)
class Learned:
    predictor: Predictor
    curve: Curve = field(default_factory=list)  # A network's losses, by epoch.


Role = Literal["ours", "baseline", "ablation", "transfer", "problems"]


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    role: Role  # Where the report shows it.
    about: str
    learn: Callable[[Training], Learned]
    against: str | None = None  # The contender that its differences are measured from.

    def trained_on(self, training: Training) -> Learned:
        """From the settings' seed, whatever was trained before."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(training.settings.seed)
            return self.learn(training)

    def describe(self) -> dict[str, str | None]:
        return {"title": self.title, "role": self.role, "about": self.about, "against": self.against}
