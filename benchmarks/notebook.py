"""`Tracker` in Python, one event at a time."""

import gc
import time

from benchmarks.figures import SIZES, Figure, Work
from mtlkt import PRIOR, Tracker, keys
from trainer.store import ModelStore


def tracker(bench):
    store, load = ModelStore(bench.models), bench.load
    first, *events = load.timed[: 1 + bench.scaled(1_500)]
    states = ("new students", {}), (f"{bench.students:,} full windows", load.rows)
    for name, model in ("trained models", store.load()), ("`prior`", PRIOR):
        work = Work(f"Tracker.track, {name}: mean time an event", " ms", 1, 0.2)
        for size, (given, rows) in zip(SIZES, states, strict=True):
            tracking = Tracker(model, store.seed(model.name))
            tracking.table.write(rows)
            tracking.statistics.add(tracking.table.scan(*keys.span(keys.SUMS)))
            tracking.track(first)
            gc.freeze()  # Or a collection that walks the load would count as the tracker's time.
            began = time.perf_counter()
            for event in events:
                tracking.track(event)
            yield Figure(work, size, given, 1000 * (time.perf_counter() - began) / len(events))
