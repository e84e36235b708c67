"""How an engine is doing at this moment. It is asked at each scrape or probe, and costs nothing in between."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streams.model_watch import ModelWatch

STUCK_SECONDS = 180.0  # A commit gives up on Kafka after 60.

_STARTED = time.time()


@dataclass(frozen=True)
class Vitals:
    """The defaults are those of the embedded engine, which is one partition that never moves."""

    unready: str | None  # Why it cannot serve.
    silent_seconds: float = 0.0  # Since the loop last came round, while it should.
    lag_records: int = 0
    lag_seconds: float = 0.0
    partitions: int = 1
    served: int = 1
    restored: float = 1.0
    rebalances: int = 0

    @property
    def stuck(self) -> str | None:
        if self.silent_seconds > STUCK_SECONDS:
            return f"the loop has not come round for {self.silent_seconds:.0f} s"
        return None

    def metrics(self) -> Iterator[Metric]:
        yield _gauge("ready", "1 if /readyz says so.", not (self.stuck or self.unready))
        yield _gauge("loop_silence_seconds", "Since the loop last came round, while it should.", self.silent_seconds)
        yield _gauge("lag_records", "Records that have arrived and are not committed.", self.lag_records)
        yield _gauge("lag_seconds", "The age of the oldest of them that has been fetched.", self.lag_seconds)
        yield _gauge("partitions", "Of the whole state.", self.partitions)
        yield _gauge("served_partitions", "Those that this process serves.", self.served)
        yield _gauge("restored_ratio", "How much of its partitions this process has restored.", self.restored)
        yield CounterMetricFamily("mtlkt_rebalances", "Of the consumer group, seen from here.", self.rebalances)


def model_metrics(watch: ModelWatch) -> Iterator[Metric]:
    in_use = GaugeMetricFamily("mtlkt_model_info", "The version in use.", labels=["version"])
    in_use.add_metric([watch.model.name], 1)
    yield in_use
    made = watch.created.timestamp() if watch.created else _STARTED
    yield _gauge("model_timestamp_seconds", "When it was trained. For the prior, when this process started.", made)
    yield CounterMetricFamily("mtlkt_model_failed_loads", "Versions that could not be loaded.", watch.failed_loads)


def disk_metrics(state: Path) -> list[Metric]:
    """It walks the folder, so call it on a thread."""
    size = 0
    for folder, _, names in os.walk(state):
        for name in names:
            with suppress(FileNotFoundError):  # RocksDB has compacted it away.
                size += Path(folder, name).stat().st_size
    disk = shutil.disk_usage(state)
    return [
        _gauge("state_bytes", "The files in the state folder: RocksDB's, and any trainer's cache.", size),
        _gauge("disk_free_bytes", "On the state folder's disk.", disk.free),
        _gauge("disk_size_bytes", "Of the state folder's disk, less what is reserved.", disk.used + disk.free),
    ]


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"mtlkt_{name}", meaning, float(value))
