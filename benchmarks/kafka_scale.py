"""Does an event cost more in a large state, or after a long history? `python -m benchmarks.kafka_scale`

It needs about 11 kB of temporary disk for each student.
"""

import argparse
import random
import re
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from benchmarks.bench import Bench, step
from benchmarks.load import clones, in_chunks
from benchmarks.workers import PARTITIONS, drain, wait_until_idle
from mtlkt import Event, Tracker
from mtlkt.events import BATCH_EVENTS
from streams.rocks import RocksTable
from streams.sending import to_kafka
from tests.support.topics import wait_until_drained
from trainer.store import ModelStore

TIMED_EVENTS = 100_000


def answer(rng, student, question, skills, when):
    skill = f"skill {question % skills}"
    return Event(student, "answer", f"question {question}", (skill,), rng.random() < 0.65, rng.randbytes(8).hex(), when)


def large_state(bench, students):
    """A question for every 5 students and a skill for every 200. Each question is answered before the timing."""
    rng, questions, skills = random.Random(bench.seed), students // 5, students // 200
    kafka = bench.new_topics(PARTITIONS)
    worker = bench.new_worker(kafka, bench.models)
    with step(f"Writing {students:,} students"):
        worker.state.mkdir()
        for number, (_, rows) in enumerate(clones(bench.load, students, PARTITIONS)):
            with RocksTable(worker.state / str(number), durable=False) as table:
                for chunk in in_chunks(rows):
                    table.write(chunk)

    def answers(asked):
        now = datetime.now(UTC)
        return [answer(rng, f"clone {rng.randrange(students)}", question, skills, now) for question in asked]

    with step("Timing the worker"):
        worker.start().wait_to_say("serving partitions", 600)
        to_kafka([answers(range(questions)), answers(rng.choices(range(questions), k=TIMED_EVENTS))], kafka)
        wait_until_drained(bench.cluster, kafka, 1800)
        costs = []
        for cached in False, True:
            wait_until_idle(worker.process)
            timed = answers(rng.choices(range(questions), k=TIMED_EVENTS))
            for path in worker.state.rglob("*.sst") if cached else ():
                with suppress(FileNotFoundError):
                    path.read_bytes()
            costs.append(drain(worker.process, kafka, timed, lambda: wait_until_drained(bench.cluster, kafka, 1800)))
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1]) * 1024
    disk = sum(path.stat().st_size for path in worker.state.rglob("*.sst"))
    worker.kill()
    shutil.rmtree(worker.state)
    print(
        f"{students:,} students, {questions:,} questions, {skills:,} skills: {costs[0].microseconds:.1f} µs of CPU an "
        f"event, and {costs[1].microseconds:.1f} once its files have been read into the system's cache; "
        f"{peak / 1e9:.2f} GB of memory at most, {disk / 1e9:.1f} GB on disk",
        flush=True,
    )
    return costs


def long_history(bench, pasts=(1_000, 100_000), timed=1_000):
    """Each timed event is a batch of its own, or the student's state would be read once for thousands of them."""
    rng, tracker = random.Random(bench.seed), Tracker(ModelStore(bench.models).load())
    start, costs = datetime.now(UTC) - timedelta(days=30), dict.fromkeys(pasts, 0.0)

    def history(student):
        return (answer(rng, student, rng.randrange(5000), 50, start + timedelta(seconds=20 * n)) for n in count())

    with RocksTable(bench.folder / "long", durable=False) as table:

        def track(events):
            table.write(tracker.process(events, table, time.time()).rows)

        histories = {past: history(f"after {past}") for past in pasts}
        for past, events in histories.items():
            for chunk in in_chunks((next(events) for _ in range(past)), BATCH_EVENTS):
                track(chunk)
        for _ in range(timed):
            for past, events in histories.items():
                event, began = next(events), time.thread_time()
                track([event])
                costs[past] += time.thread_time() - began
    for past, seconds in costs.items():
        print(f"One event alone, after {past:,} of the same student's: {1e6 * seconds / timed:.0f} µs of CPU")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kafka_scale", description=__doc__)
    parser.add_argument("--students", type=int, default=1_000_000)
    students = parser.parse_args().students
    with Bench(students=500) as bench:
        long_history(bench)
        small, large = large_state(bench, students // 10), large_state(bench, students)
    found, cached = (more.microseconds / less.microseconds for less, more in zip(small, large, strict=True))
    print(f"An event costs {found:.2f} times as much in the larger state, and {cached:.2f} with its files cached.")


if __name__ == "__main__":
    main()
