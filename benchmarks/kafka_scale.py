"""Does an event cost more in a large state, or after a long history? `python -m benchmarks.kafka_scale`

Every event has a student and a question picked at random, which is the worst case for every cache. It takes six to ten
minutes, and 20 kB of temporary disk for each student.
"""

import argparse
import random
import re
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import psutil

from benchmarks.bench import Bench, Cost, step
from benchmarks.load import clones, in_chunks
from benchmarks.workers import PARTITIONS, cpu_seconds, drain, wait_until_idle
from mtlkt import Event, Tracker
from mtlkt.events import BATCH_EVENTS
from streams.rocks import RocksTable
from streams.sending import to_kafka
from tests.support.topics import wait_until_drained
from trainer.store import ModelStore

TURN_EVENTS = 100_000


def answer(rng, student, question, skills, when):
    skill = f"skill {question % skills}"
    return Event(student, "answer", f"question {question}", (skill,), rng.random() < 0.65, rng.randbytes(8).hex(), when)


class Sized:
    """A worker whose state has a question for every 5 students, and a skill for every 200."""

    def __init__(self, bench, students, partitions):
        self.students, self.questions, self.skills = students, students // 5, students // 200
        self._bench, self._rng, self._kafka = bench, random.Random(bench.seed), bench.new_topics(partitions)
        self._worker, self._turns = bench.new_worker(self._kafka, bench.models), []
        self._ids = []  # Of each partition's students.
        with step(f"Writing {students:,} students"):
            self._worker.state.mkdir()
            for number, (ids, rows) in enumerate(clones(bench.load, students, partitions)):
                self._ids.append(ids)
                with RocksTable(self._worker.state / str(number), durable=False) as table:
                    for chunk in in_chunks(rows):
                        table.write(chunk)
        with step("Asking every question in every partition"):
            self.process = self._worker.start().wait_to_say("serving partitions", 600).process
            asked = (self._answer(ids, question) for question in range(self.questions) for ids in self._ids)
            to_kafka(in_chunks(asked), self._kafka)
            self._wait()

    def begin(self):
        self._cpu, self._read = cpu_seconds(self.process), self._bytes_read()

    def take_turn(self):
        choose = self._rng.choice
        events = [self._answer(choose(self._ids), choose(range(self.questions))) for _ in range(TURN_EVENTS)]
        self._turns.append(drain(self.process, self._kafka, events, self._wait))

    def end(self):
        """The cost since `begin`, with the compaction and the publishing of statistics that came between turns."""
        events, seconds = TURN_EVENTS * len(self._turns), sum(turn.seconds for turn in self._turns)
        cost = Cost(events, cpu_seconds(self.process) - self._cpu, seconds)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024
        read = (self._bytes_read() - self._read) / events
        self._worker.kill()
        disk = sum(path.stat().st_size for path in self._worker.state.rglob("*.sst"))
        print(
            f"{self.students:,} students, {self.questions:,} questions, {self.skills:,} skills: "
            f"{cost.microseconds:.1f} µs of CPU and {read / 1e3:.1f} kB from the disk for an event, "
            f"{events / seconds:,.0f} events a second, {peak / 1e9:.2f} GB of memory at most, "
            f"{disk / 1e9:.1f} GB on disk; by turn: {' '.join(f'{turn.microseconds:.0f}' for turn in self._turns)}"
        )
        return cost

    def _answer(self, ids, question):
        return answer(self._rng, self._rng.choice(ids), question, self.skills, datetime.now(UTC))

    def _wait(self):
        wait_until_drained(self._bench.cluster, self._kafka, 1800)

    def _bytes_read(self):
        return psutil.Process(self.process.pid).io_counters().read_bytes


def large_state(bench, students, partitions, turns):
    """The two sizes take turns, so that both meet the same changes in the machine's speed."""
    sizes = Sized(bench, students, partitions), Sized(bench, students // 10, partitions)
    with step("Timing"):
        wait_until_idle(*(size.process for size in sizes))
        for size in sizes:
            size.begin()
        for size in sizes * turns:
            size.take_turn()
        wait_until_idle(*(size.process for size in sizes))
    large, small = (size.end() for size in sizes)
    print(f"An event costs {large.microseconds / small.microseconds:.2f} times as much in the larger state.")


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
    parser.add_argument("--partitions", type=int, default=PARTITIONS)
    parser.add_argument("--turns", type=int, default=10, help=f"each of {TURN_EVENTS:,} events")
    options = parser.parse_args()
    with Bench(students=500) as bench:
        long_history(bench)
        large_state(bench, options.students, options.partitions, options.turns)


if __name__ == "__main__":
    main()
