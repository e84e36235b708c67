"""Swaps of the model in a Kafka worker under steady load: what they lose, repeat, change and delay.

python -m benchmarks.training_swaps [--swaps 10] [--rate 2000]
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, pairwise
from threading import Event as Flag

from benchmarks.bench import Bench, step
from benchmarks.load import school
from mtlkt import Tracker
from streams.sending import to_kafka
from tests.support.broker import free_ports
from tests.support.topics import wait_for, wait_until
from tests.support.workers import ROOT
from trainer import FitSettings, ModelStore, fit
from trainer.simulator import simulate

SENDS_A_SECOND = 20


def run(bench, store, versions, events, rate):
    """Start on the first version, and promote each of the others once the worker has settled on the one before."""
    kafka, timings = bench.new_topics(partitions=1), bench.folder / "timings"
    store.promote(versions[0])
    options = {"kafka": kafka.servers, "prefix": kafka.prefix, "partitions": 1, "port": free_ports(1)[0]}
    options |= {"models": store.location, "state": bench.folder / kafka.prefix}
    command = [
        sys.executable,
        "-m",
        "benchmarks.training_timed_worker",
        "serve",
        *(f"--{name}={value}" for name, value in options.items()),
    ]
    with timings.open("w") as out, (bench.folder / "worker.log").open("w") as log:
        worker = subprocess.Popen(command, cwd=ROOT, stdout=out, stderr=log)
    bench.callback(worker.kill)
    wait_until(lambda: "serving partitions" in (bench.folder / "worker.log").read_text(), "the worker", 180)
    sent, promotions, enough = [], [], Flag()

    def load():
        began, size = time.monotonic(), rate // SENDS_A_SECOND
        for number in count():
            if enough.wait(began + number / SENDS_A_SECOND - time.monotonic()):
                return
            chunk = events[number * size : (number + 1) * size]
            assert chunk, "the simulated school ran out of events"
            sent.extend(chunk)
            yield chunk

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(to_kafka, load(), kafka)
        try:
            time.sleep(5)
            for name in versions[1:]:
                promotions.append(time.time())
                store.promote(name)
                wait_until(lambda name=name: name in timings.read_text()[-200:], "the swap")
                time.sleep(3)
        finally:
            enough.set()
        sending.result()
    said = [each for each in wait_for(kafka, "predictions", len(sent)) if each["event_id"]]
    worker.kill()
    worker.wait()
    assert [each["event_id"] for each in said] == [event.event_id for event in sent], "lost or repeated"
    print(f"{len(promotions)} swaps, {len(sent):,} events at {rate:,} a second: none lost or repeated")
    report_pauses([json.loads(line) for line in timings.read_text().splitlines()], promotions)
    compare_with_replays(store, versions[0], sent, said)


def report_pauses(batches, promotions):
    """A swap's window runs from the promotion until a second after the first batch with the new model."""
    swaps = [after[0] for before, after in pairwise(batches) if before[2] != after[2]]
    windows = list(zip(promotions, swaps, strict=True))
    groups = {True: [], False: []}
    for began, ended, _, stall in batches:
        if began > promotions[0] - 2:  # Not the worker's first seconds.
            groups[any(start <= ended and began <= swap + 1 for start, swap in windows)].append((ended - began, stall))
    for during, group in groups.items():
        lengths, stalls = (sorted(1000 * each for each in column) for column in zip(*group, strict=True))
        print(
            f"  {'during' if during else 'between'} swaps: {len(group)} batches, median {lengths[len(group) // 2]:.0f} "
            f"ms, longest {lengths[-1]:.0f} ms; the event loop's longest stall {stalls[-1]:.0f} ms"
        )


def compare_with_replays(store, first, sent, said):
    """Each version's first 100 predictions, against a replay of everything with that version and the same seed."""
    worst = 0.0
    for at, (before, after) in enumerate(pairwise(said), 1):
        if before["model"] != after["model"]:
            replay = Tracker(store.load(after["model"]), store.seed(first)).track_many(sent[: at + 100])
            for ours, theirs in zip(said[at:], replay[at:], strict=False):
                for name in "p_correct", "wheelspin", "stopout":
                    assert (ours[name] is None) == (getattr(theirs, name) is None)
                    worst = max(worst, abs((ours[name] or 0) - (getattr(theirs, name) or 0)))
    print(f"  after a swap, the largest difference from a replay with the new model is {worst:.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--swaps", type=int, default=10)
    parser.add_argument("--rate", type=int, default=2000)
    options = parser.parse_args()
    with Bench(seed=0) as bench:
        store, wanted = ModelStore(bench.models), options.rate * (10 + 7 * options.swaps)
        with step("Training another"):
            events = simulate(school(500, bench.seed)).events
            other = store.add(fit(events[: len(events) * 3 // 4], FitSettings(epochs=1, seed=1)).model, store.current())
        # The last days: no absence falls due, so the worker adds no event of its own.
        events = simulate(replace(school(wanted // 30, bench.seed), days=5)).events
        versions = [store.current(), other]
        run(bench, store, [versions[number % 2] for number in range(options.swaps + 1)], events, options.rate)
        print("From the prior to a first version:")
        run(bench, store, ["prior", other], events, options.rate)


if __name__ == "__main__":
    main()
