"""Commands, from the start of the process to its end."""

from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import polars as pl

from benchmarks.bench import mtlkt
from benchmarks.embedded import second_start
from benchmarks.figures import SIZES, Figure, Work
from benchmarks.workers import PARTITIONS

FILES = {"small": "test.csv.gz", "large": "train.csv.gz"}
# The rows of those files, which a simulated log has in their place.
LOGS = {"assist2009": {"small": 51_012, "large": 223_527}, "assist2012": {"small": 200_954, "large": 810_921}}


class Log(NamedTuple):
    path: Path
    events: int

    @property
    def given(self):
        return f"{self.events:,} events"


def replay(bench):
    label = f"replay of {_source(bench, 'assist2012')}, models trained on a simulated school: events"
    for size in SIZES:
        log, out = _log(bench, "assist2012", size), bench.folder / "replayed.parquet"
        _, seconds = mtlkt("replay", log.path, "--models", bench.models, "--out", out)
        assert pl.scan_parquet(out).select(pl.len()).collect().item() == log.events
        yield Figure(Work(label, "/s", 30_000, 60_000, rate=True), size, log.given, log.events / seconds)


def send(bench):
    work = Work(f"send of {_source(bench, 'assist2012')} to Kafka: events", "/s", 50_000, 100_000, rate=True)
    for size in SIZES:
        log, kafka = _log(bench, "assist2012", size), bench.new_topics(PARTITIONS)
        _, seconds = mtlkt(
            "send", log.path, "--kafka", kafka.servers, "--prefix", kafka.prefix, "--partitions", PARTITIONS
        )
        yield Figure(work, size, log.given, log.events / seconds)


def train(bench):
    yield from _train(bench, "default", Work(f"train on {_source(bench, 'assist2009')}, all models", " s", 90, 40))


def paper(bench):
    yield from _train(bench, "paper", Work(f"train --preset paper on {_source(bench, 'assist2009')}", " s"))


def evaluate(bench):
    small, large = (_log(bench, "assist2009", size) for size in SIZES)
    work, out = Work(f"evaluate on {_source(bench, 'assist2009')}", " s"), ("--out", bench.folder / "report")
    yield Figure(work, "small", f"{small.given}, five folds", mtlkt("evaluate", small.path, *out)[1])
    yield Figure(work, "large", f"{large.given}, --test", mtlkt("evaluate", large.path, "--test", small.path, *out)[1])


def start(bench):
    for size, command in zip(SIZES, ((), ("train",)), strict=True):
        seconds = median(mtlkt(*command, "--help")[1] for _ in range(3))
        yield Figure(Work("--help, median of 3", " s", 0.3), size, " ".join(("mtlkt", *command)), seconds)
    for size, events in zip(SIZES, (10, 5_000), strict=True):
        log = Log(bench.simulated_log(events), events)
        seconds = median(mtlkt("convert", log.path)[1] for _ in range(3))
        yield Figure(Work("convert of a small file, median of 3", " s", 1), size, log.given, seconds)
    yield from second_start(bench)


def _train(bench, preset, work):
    for size in SIZES:
        log, models = _log(bench, "assist2009", size), bench.folder / f"models-{preset}-{size}"
        _, seconds = mtlkt("train", log.path, "--models", models, "--preset", preset, "--seed", bench.seed)
        yield Figure(work, size, log.given, seconds)


def _source(bench, name):
    return name if bench.data else f"a simulated log the size of {name}"


@cache
def _log(bench, name, size):
    if bench.data:
        path = bench.data / name / FILES[size]
        return Log(path, pl.read_csv(path, columns=[0], infer_schema=False).height)
    events = bench.scaled(LOGS[name][size])
    return Log(bench.simulated_log(events), events)
