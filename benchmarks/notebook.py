"""`Tracker` in Python, one event at a time."""

import gc
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.figures import SIZES, Figure, Work
from mtlkt import PRIOR, Tracker, keys
from trainer.store import ModelStore


def tracker(bench):
    load = bench.load
    events = load.timed[: 1 + bench.scaled(3_000)]
    states = ("new students", {}), (f"{bench.students:,} full windows", load.rows)
    with ProcessPoolExecutor(1, get_context("spawn")) as notebook:  # Like every other line, in a process of its own.
        for name, models in ("trained models", bench.models), ("`prior`", None):
            work = Work(f"Tracker.track, {name}: mean time an event", " ms", 1, 0.2)
            for size, (given, rows) in zip(SIZES, states, strict=True):
                yield Figure(work, size, given, notebook.submit(_milliseconds, models, rows, events).result())


def _milliseconds(models, rows, events):
    store = models and ModelStore(models)
    tracking = Tracker(store.load(), store.seed(store.current())) if store else Tracker(PRIOR)
    tracking.table.write(rows)
    tracking.statistics.add(tracking.table.scan(*keys.span(keys.SUMS)))
    tracking.track(events.pop(0))
    gc.freeze()  # Or a collection that walks the load would count as the tracker's time.
    began = time.perf_counter()
    for event in events:
        tracking.track(event)
    return 1000 * (time.perf_counter() - began) / len(events)
