"""Counts of what was committed, kept in arrays. Batches wait, and are added together: NumPy costs by the call."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, get_args

import numpy as np
from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from mtlkt.accuracy import Observed
from mtlkt.events import Action
from mtlkt.records import RISKS, Outcome
from mtlkt.tracker import Batch
from streams.monitoring import flow

BINS = 50  # Of p_correct. The recording rules read a bin's tenth from the first three characters of its name.

_BIN_NAMES = [f"{number / BINS:.2f}" for number in range(BINS)]
_ACTIONS, _OUTCOMES = get_args(Action), get_args(Outcome)
_MOST_BATCHES, _MOST_EVENTS = 256, 4000
_SUREST = 1e-7
_kind_of_alert = attrgetter("kind", "outcome", "alerted")


class Tally(Collector):
    """Not thread-safe: an engine adds to it, and a scrape reads it, on one event loop."""

    def __init__(self) -> None:
        self._waiting: list[Observed] = []
        self._waiting_events = 0
        self._actions = np.zeros(len(_ACTIONS), np.int64)
        self._answers = np.zeros((BINS, 2), np.int64)  # Wrong, right.
        self._expected, self._loss = np.zeros(BINS), 0.0
        self._with_question = self._unknown = 0
        self._alerts = Counter[tuple[str, str | None, tuple[str, ...]]]()

    def add(self, batch: Batch) -> None:
        """Only once it is committed: an aborted batch is done again."""
        if batch.repeats:
            flow.REPEATS.inc(len(batch.repeats))
        if batch.alerts:
            self._alerts.update(map(_kind_of_alert, batch.alerts))
        if batch.observed is not None:
            self._waiting.append(batch.observed)
            self._waiting_events += len(batch.events)
            if self._waiting_events >= _MOST_EVENTS or len(self._waiting) >= _MOST_BATCHES:
                self._settle()
            flow.BATCH_SIZE.observe(len(batch.events))

    def collect(self) -> Iterator[Metric]:
        self._settle()
        yield _counter("events", "Committed events.", action=zip(_ACTIONS, self._actions, strict=True))
        yield from self._quality()
        yield from self._episodes()

    def _settle(self) -> None:
        if self._waiting:
            self._count(Observed(*map(np.concatenate, zip(*self._waiting, strict=True))))
            self._waiting, self._waiting_events = [], 0

    def _count(self, seen: Observed) -> None:
        self._actions += np.bincount(seen.actions, minlength=len(_ACTIONS))
        chances = seen.chances.astype(np.float64)
        bins = (chances * BINS).astype(np.int64).clip(0, BINS - 1)
        self._answers += np.bincount(2 * bins + seen.correct, minlength=2 * BINS).reshape(BINS, 2)
        self._expected += np.bincount(bins, chances, minlength=BINS)
        self._loss -= float(np.log(np.where(seen.correct, chances, 1 - chances).clip(min=_SUREST)).sum())
        self._with_question += int(np.count_nonzero(seen.has_question))
        self._unknown += int(np.count_nonzero(seen.has_question[seen.question_count == 0]))

    def _quality(self) -> Iterator[Metric]:
        meaning = "Answers, by the lower edge of the p_correct given before them."
        answers = CounterMetricFamily("mtlkt_graded_answers", meaning, labels=["bin", "outcome"])
        for name, (wrong, right) in zip(_BIN_NAMES, self._answers.tolist(), strict=True):
            answers.add_metric([name, "wrong"], wrong)
            answers.add_metric([name, "right"], right)
        yield answers
        # PromQL has no running sum over labels, and AUC needs one.
        below = zip(_BIN_NAMES, self._answers[:, 0].cumsum() - self._answers[:, 0], strict=True)
        yield _counter("wrong_answers_below", "Graded wrong answers in all lower bins.", bin=below)
        expected = zip(_BIN_NAMES, self._expected, strict=True)
        yield _counter("expected_right_answers", "The sum of p_correct over graded answers.", bin=expected)
        yield CounterMetricFamily("mtlkt_log_loss", "The sum of the log loss over graded answers.", self._loss)
        questions = ("known", self._with_question - self._unknown), ("unknown", self._unknown)
        yield _counter("question_answers", "Answers to a question. Unknown: nobody had met it.", question=questions)

    def _episodes(self) -> Iterator[Metric]:
        raised, ended, foreseen = Counter[str](), Counter[str | None](), Counter[tuple[str, str | None]]()
        for (kind, outcome, alerted), count in self._alerts.items():
            raised[kind] += count
            ended[outcome] += count
            for risk in alerted:
                foreseen[risk, outcome] += count
        yield _counter("alerts", "Alerts raised about students.", kind=((risk, raised[risk]) for risk in RISKS))
        yield _counter("episodes", "Episodes that have ended.", outcome=((end, ended[end]) for end in _OUTCOMES))
        meaning = "Episodes that have ended, by the alert that they had."
        alerted_episodes = CounterMetricFamily("mtlkt_alerted_episodes", meaning, labels=["kind", "outcome"])
        for risk in RISKS:
            for outcome in _OUTCOMES:
                alerted_episodes.add_metric([risk, outcome], foreseen[risk, outcome])
        yield alerted_episodes


def _counter(name: str, meaning: str, **label: Any) -> Metric:
    """A counter with one label, which is given as pairs of its value and the count."""
    ((key, pairs),) = label.items()
    family = CounterMetricFamily(f"mtlkt_{name}", meaning, labels=[key])
    for value, count in pairs:
        family.add_metric([value], float(count))
    return family


COMMITTED = Tally()
REGISTRY.register(COMMITTED)
