"""The prior's accuracy, and a real log served in time order from an empty store, with a round after each tenth.

python -m benchmarks.training_rounds prior DATA...
python -m benchmarks.training_rounds tenths DATA

DATA is a folder with train.csv.gz and test.csv.gz.
"""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from mtlkt import PRIOR, Tracker
from mtlkt.events import BATCH_EVENTS
from streams.commands._training import periodic_trainer
from streams.embedded.engine import EmbeddedEngine, open_tracker
from streams.embedded.state import State
from trainer import ModelStore, fit, read_log
from trainer.fitting.scores import auc
from trainer.periodic.rounds import Limits


def batches(events):
    return (events[start : start + BATCH_EVENTS] for start in range(0, len(events), BATCH_EVENTS))


def auc_of(predictions):
    labels, chances = zip(
        *((each.correct, each.p_correct) for each in predictions if each.action == "answer"), strict=True
    )
    return auc(np.array(labels), np.array(chances))


def replayed(model, before, parts):
    """The model's AUC on each part, with the state and the statistics that all earlier events have left."""
    tracker = Tracker()

    def track(events):
        for batch in batches(events):
            tracked = tracker.process(batch, tracker.table, 0.0)
            tracker.table.write(tracked.rows)
            yield from tracked.predictions

    for _ in track(before):
        pass
    tracker.use(model)
    return [auc_of(track(part)) for part in parts]


def prior(folder):
    (found,) = replayed(PRIOR, read_log(folder / "train.csv.gz"), [read_log(folder / "test.csv.gz")])
    print(f"{folder.name}: the prior's AUC on the test rows is {found:.4f}")


def tenths(folder):
    events = read_log(folder / "train.csv.gz") + read_log(folder / "test.csv.gz")
    events.sort(key=lambda event: event.timestamp)
    edges = [len(events) * tenth // 10 for tenth in range(11)]
    parts, live, costs = [events[start:end] for start, end in pairwise(edges)], [], []
    with tempfile.TemporaryDirectory() as work, State.open(Path(work, "state")) as state:
        store = ModelStore(Path(work, "models"))
        engine = EmbeddedEngine(open_tracker(state, store, PRIOR), state)
        trainer = periodic_trainer(None, Path(work, "state"), store, Limits(), {})
        for number, part in enumerate(parts, 1):
            live.append(
                auc_of(each for batch in batches(part) for each in engine.track(batch, time.time()).predictions)
            )
            if number < len(parts):
                began, result = time.process_time(), trainer.round()
                costs.append(time.process_time() - began)
                print(f"after tenth {number} (AUC {live[-1]:.4f}), in {costs[-1]:.0f} CPU s, {result}", flush=True)
                engine.tracker.use(store.load())
                if number == 1:
                    first = store.load()

    frozen = [live[0], *replayed(first, parts[0], parts[1:])]
    print("tenth  rounds  frozen after the first")
    for number, (ours, theirs) in enumerate(zip(live, frozen, strict=True), 1):
        print(f"{number:5}  {ours:.4f}  {theirs:.4f}", flush=True)
    began, model = time.process_time(), fit(events[: edges[-2]]).model
    cost = time.process_time() - began
    (afresh,) = replayed(model, events[: edges[-2]], parts[-1:])
    print(f"the last tenth: {live[-1]:.4f}, and {afresh:.4f} with a model trained afresh in {cost:.0f} CPU s")
    print(f"the last round cost {costs[-1] / cost:.2f} of that, and the dearest {max(costs) / cost:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["prior", "tenths"])
    parser.add_argument("data", type=Path, nargs="+")
    options = parser.parse_args()
    for data in options.data:
        {"prior": prior, "tenths": tenths}[options.measure](data)
