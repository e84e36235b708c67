"""Histograms that bin their values many at a time. prometheus-client's own take a lock and a loop for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client import REGISTRY
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

_MOST_WAITING = 1024


class Series:
    def __init__(self, edges: np.ndarray) -> None:
        self._edges, self._waiting = edges, list[float]()
        self._counts, self._sum = np.zeros(len(edges), np.int64), 0.0

    def observe(self, value: float) -> None:
        self._waiting.append(value)
        if len(self._waiting) >= _MOST_WAITING:
            self._settle()

    def observe_all(self, values: np.ndarray) -> None:
        self._counts += np.bincount(self._edges.searchsorted(values), minlength=len(self._edges))
        self._sum += float(values.sum())

    def observe_times(self, value: float, times: int) -> None:
        if times == 1:
            self.observe(value)
        else:
            self.observe_all(np.full(times, value))

    def buckets_and_sum(self) -> tuple[list[tuple[str, float]], float]:
        self._settle()
        return list(zip(map(floatToGoString, self._edges), self._counts.cumsum().tolist(), strict=True)), self._sum

    def _settle(self) -> None:
        self.observe_all(np.array(self._waiting))
        self._waiting.clear()


class Histogram(Collector):
    """Not thread-safe: an engine adds to it, and a scrape reads it, on one event loop."""

    def __init__(self, name: str, meaning: str, buckets: Sequence[float], labels: Sequence[str] = ()) -> None:
        self._name, self._meaning, self._labels = name, meaning, labels
        self._series = defaultdict[tuple[str, ...], Series](lambda: Series(np.array([*buckets, np.inf])))
        REGISTRY.register(self)

    def series(self, *labels: str) -> Series:
        return self._series[labels]

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._meaning, labels=self._labels)
        for labels, series in self._series.items():
            family.add_metric(labels, *series.buckets_and_sum())
        yield family
