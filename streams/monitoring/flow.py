"""What goes through an engine. Every label has a fixed set of values, and each series starts at 0."""

from collections.abc import Iterable
from time import perf_counter

from prometheus_client import Counter, disable_created_metrics

from mtlkt.events import Event
from streams.monitoring.histograms import Histogram

disable_created_metrics()

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

REPEATS = Counter("mtlkt_repeated_events_total", "Events that had been tracked before, and changed nothing.")
SKIPPED = Counter("mtlkt_skipped_records_total", "xAPI and Caliper records that were neither answers nor hints.")
FORWARDED = Counter("mtlkt_forwarded_events_total", "Events that arrived on another partition than their student's.")
ABORTS = Counter("mtlkt_aborted_commits_total", "Kafka transactions that failed. Their batches are done again.")
BATCH_SIZE = Histogram("mtlkt_batch_events", "New events in a commit.", (1, 3, 10, 30, 100, 300, 1000, 3000)).series()
LATENCY = Histogram("mtlkt_latency_seconds", "From a record's arrival to its commit.", (*_SECONDS, 300, 1800)).series()

_REJECTED = Counter("mtlkt_rejected_records_total", "Refused records, by the field at fault.", ["reason"])
_REASONS = {field: _REJECTED.labels(field) for field in Event.__struct_fields__} | {None: _REJECTED.labels("malformed")}
_OTHER_REASON = _REJECTED.labels("other")  # A field of xAPI or Caliper.

_STAGE = Histogram("mtlkt_stage_duration_seconds", "A batch's time in each stage.", _SECONDS, ["stage"])
_STAGES = {stage: _STAGE.series(stage) for stage in ("decode", "track", "commit")}


def count_rejected(fields: Iterable[str | None]) -> None:
    for field in fields:
        _REASONS.get(field, _OTHER_REASON).inc()


class Stopwatch:
    """Times stages that follow one another."""

    def __init__(self) -> None:
        self._since = perf_counter()

    def lap(self, stage: str) -> None:
        began, self._since = self._since, perf_counter()
        _STAGES[stage].observe(self._since - began)
