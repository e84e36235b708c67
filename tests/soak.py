"""Two workers on three replicated brokers, under load, while all of them are killed again and again."""

import argparse
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from streams.kafka.settings import KafkaSettings
from tests.support import topics
from tests.support.broker import Cluster
from tests.support.chaos import Chaos
from tests.support.faults import COMMIT_STEPS
from tests.support.workers import Worker

ROUNDS = 20  # Each has five kills of workers and one of a broker.


def compact_eagerly(cluster, kafka):
    """So that restores meet compacted segments. The changelog's markers keep their time: it dates a stale folder."""
    eager = {"segment.ms": "3000", "min.cleanable.dirty.ratio": "0.01"}
    cluster.configure(kafka.topic("changelog"), eager)
    cluster.configure(kafka.topic("statistics"), {**eager, "delete.retention.ms": "1000"})


def one_round(chaos, number):
    """In even rounds the workers live through the broker's death, and in odd ones they are killed while it is away."""
    (one, other), node = chaos.rng.sample(chaos.workers, 2), chaos.rng.randrange(3)
    chaos.abort_input()
    chaos.wait_until_serving(one, other)
    chaos.kill_broker(node)
    if number % 2 == 0:
        chaos.await_progress()
    chaos.kill(one, then=f"crash={COMMIT_STEPS[number % len(COMMIT_STEPS)]}")
    chaos.kill(other, wipe=number % 4 == 1, then="every-restore-is-long")
    chaos.cluster.start(node)
    chaos.await_crash(one)
    chaos.kill(other, fail_over=number % 4 == 2, then="every-restore-is-long")
    chaos.cluster.wait_until_ready()
    chaos.kill(one, fail_over=number % 4 == 0, then="freeze=before-commit" if number % 4 == 3 else None)
    if number % 4 == 3:
        chaos.await_freeze(one)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the logs and data there")
    options = parser.parse_args()
    began = time.monotonic()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mtlkt-soak-")))
        cluster = stack.enter_context(Cluster(folder / "kafka", 3, properties={"log.cleaner.backoff.ms": 2000}))
        kafka = KafkaSettings(cluster.servers, "soak", partitions=4)
        workers = [Worker(kafka, folder / f"worker-{number}") for number in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        with Chaos(cluster, kafka, workers, options.seed, events_a_second=300) as chaos:
            compact_eagerly(cluster, kafka)
            for number in range(options.rounds):
                one_round(chaos, number)
                print(f"round {number + 1}: {time.monotonic() - began:.0f} s, {len(chaos.sent):,} sent", flush=True)
        counts = chaos.verify()
        with topics.Tail(kafka, "changelog") as changelog:
            kept, written = len(changelog.catch_up()), sum(changelog.ends().values())

    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s. Nothing was lost or repeated.")
    for name, count in (*counts.items(), *sorted(chaos.done.items())):
        print(f"{count:>9,} {name}")
    print(f"The changelog keeps {kept:,} records of {written:,} offsets.")
    print(f"Workers ended by themselves {len(chaos.exits)} times.", *chaos.exits, sep="\n")
    if kept > written / 2:
        sys.exit("The changelog was not compacted, so this run proves less than it should.")


if __name__ == "__main__":
    main()
