"""What the lines of one run share. Each part is made when a line first needs it."""

import resource
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.load import live_load, school
from mtlkt import Event
from streams.kafka.settings import KafkaSettings
from tests.support.broker import Cluster
from tests.support.serving import run_mtlkt
from tests.support.workers import Worker
from trainer.fitting import FitSettings, fit
from trainer.logs import write_records
from trainer.simulator import simulate
from trainer.store import ModelStore


class Cost(NamedTuple):
    """Of some events: the CPU time of the measured process alone, with all its threads, and the time on the clock."""

    events: int
    cpu_seconds: float
    seconds: float

    @property
    def microseconds(self):
        return 1e6 * self.cpu_seconds / self.events


class Bench(ExitStack):
    def __init__(self, seed=None, students=20_000, scale=1, data=None, lines=()):
        super().__init__()
        self.seed, self.students = secrets.randbelow(10**6) if seed is None else seed, students
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="mtlkt-bench-")))
        self.scale, self.data, self.lines = scale, data, lines
        self.contenders = self.enter_context(ExitStack())  # Stops the workers that several lines share.

    def scaled(self, count):
        return round(count * self.scale)

    @cached_property
    def cluster(self):
        """It compacts nothing: it shares the cores, and one contender would pay for the changelog of the last."""
        return self.enter_context(Cluster(self.folder / "kafka", properties={"log.cleaner.backoff.ms": 3_600_000}))

    @cached_property
    def load(self):
        with step(f"Filling the windows of {self.students:,} students"):
            return live_load(self.students, self.seed)

    @cached_property
    def models(self):
        """A store with a version for the load's questions. One epoch makes it as costly to serve as many would."""
        with step("Training"):
            fitted = fit(simulate(school(500, self.seed)).events, FitSettings(epochs=1))
        assert fitted.model.risk, "the school was too small for the risk models"
        store = ModelStore(self.folder / "models")
        store.promote(store.add(fitted.model, fitted.seed, figures=fitted.figures))
        return self.folder / "models"

    def simulated(self, count):
        """The first events of a school that has a few more."""
        events = simulate(school(10 + count // 150, self.seed)).events
        assert len(events) >= count, f"the school has only {len(events):,} events"
        return events[:count]

    def simulated_log(self, count):
        path = self.folder / f"school-{count}.csv"
        with write_records(path, Event) as write:
            write(self.simulated(count))
        return path

    def new_topics(self, partitions):
        return KafkaSettings(self.cluster.servers, f"bench-{secrets.token_hex(4)}", partitions, replication=1)

    def new_worker(self, kafka, models=None):
        worker = Worker(kafka, tempfile.mkdtemp(dir=self.folder), models=models)
        self.callback(worker.kill)
        return worker


def mtlkt(*arguments):
    """Run a command to its end. Returns its CPU time and its time on the clock."""

    def cpu_seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, began = cpu_seconds(), time.monotonic()
    done = run_mtlkt(None, *arguments)
    if done.returncode:
        sys.exit(f"mtlkt {arguments[0]} failed:\n{done.stderr}")
    return cpu_seconds() - before, time.monotonic() - began


@contextmanager
def step(doing):
    print(f"{doing}...", end="", file=sys.stderr, flush=True)
    began = time.monotonic()
    yield
    print(f" {time.monotonic() - began:.0f} s", file=sys.stderr)
