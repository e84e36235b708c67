"""Time reads over HTTP while events arrive, on each engine. A latency counts from when its request was due."""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection

import numpy as np
from msgspec.json import encode
from msgspec.structs import replace
from rich.console import Console
from rich.table import Table

from benchmarks.bench import Bench, step
from benchmarks.reads_state import CLASS_SIZE, by_partition, fill_folder
from benchmarks.workers import fill_changelog, wait_until_idle
from streams.sending import to_kafka
from tests.support.serving import serving
from tests.support.topics import wait_until, wait_until_drained

EVENTS_A_SECOND, EVENTS_A_REQUEST = 2000, 20
PARTITIONS = 4
_WARM_UP_SECONDS = 3


class Traffic:
    """Students are picked at random, so that few are in any cache."""

    def __init__(self, answers, seconds, seed):
        self._answers, self._seconds, self._random = answers, seconds + _WARM_UP_SECONDS, random.Random(seed)
        self.reads = {  # How many a second, and what.
            "A student": (40, lambda: ("GET", f"/v1/students/{self._any().student_id}")),
            "100 candidates": (20, self._candidates),
            f"A class of {CLASS_SIZE}": (5, lambda: ("GET", f"/v1/classes/{self._any().class_id}")),
        }

    def events(self):
        rate = EVENTS_A_SECOND / EVENTS_A_REQUEST
        for due in self._schedule(np.full(int(rate * self._seconds), 1 / rate)):
            now = datetime.now(UTC)
            yield [replace(self._any(), timestamp=now, event_id=f"{due}-{i}") for i in range(EVENTS_A_REQUEST)]

    def measure(self, port, send_events):
        """Each kind of read's latencies, in milliseconds. `send_events` returns once they have been tracked."""
        began = time.monotonic()
        with ThreadPoolExecutor(1 + len(self.reads)) as threads:
            sending = threads.submit(send_events, self.events())
            timing = {name: threads.submit(self._time, port, *read) for name, read in self.reads.items()}
            sending.result()
            self.events_a_second = EVENTS_A_SECOND * self._seconds / (time.monotonic() - began)
            return {name: future.result() for name, future in timing.items()}

    def _time(self, port, rate, request):
        """The gaps vary, or the reads could keep step with the events."""
        gaps, latencies = [self._random.uniform(0.5, 1.5) / rate for _ in range(rate * self._seconds)], []
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            coming = request()
            for due in self._schedule(gaps):
                while not ask(connection, *coming):  # The wait counts.
                    assert time.monotonic() - due < 120, "the service keeps answering 503"
                    time.sleep(0.1)
                latencies.append(1000 * (time.monotonic() - due))
                coming = request()
        return latencies[rate * _WARM_UP_SECONDS :]

    def _schedule(self, gaps):
        for due in (time.monotonic() + np.cumsum(gaps)).tolist():
            time.sleep(max(0, due - time.monotonic()))
            yield due

    def _candidates(self):
        questions = [
            {"question_id": e.question_id, "skill_ids": e.skill_ids} for e in (self._any() for _ in range(100))
        ]
        return "POST", f"/v1/students/{self._any().student_id}/predict", encode({"questions": questions})

    def _any(self):
        return self._random.choice(self._answers)


def ask(connection, method, path, body=None):
    connection.request(method, path, body)
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status in (200, 503), content
    return reply.status == 200


def embedded(bench, traffic, _):
    def post(chunks):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for events in chunks:
                assert ask(connection, "POST", "/v1/events", encode(events))

    with serving(bench.folder, "--models", bench.models, "--train-every", "off") as served:
        port = served.client.get("/v1/accuracy").url.port
        return traffic.measure(port, post)


def cluster(bench, traffic, student_ids, size):
    """Events go straight to Kafka. Every read goes to the first worker, which asks the others."""
    kafka = bench.new_topics(PARTITIONS)
    fill_changelog(kafka, by_partition(bench.folder / "state", student_ids, PARTITIONS))
    workers = [bench.new_worker(kafka, bench.models).start() for _ in range(size)]

    def have_restored():
        assert all(worker.is_running for worker in workers), [worker.log for worker in workers]
        return all(len(worker.partitions) == PARTITIONS // size for worker in workers)

    wait_until(have_restored, "the restore", 900)
    for worker in workers:
        wait_until_idle(worker.process)

    def produce(chunks):
        to_kafka(chunks, kafka)
        wait_until_drained(bench.cluster, kafka)

    latencies = traffic.measure(workers[0].port, produce)
    for worker in workers:
        worker.kill()
    return latencies


ENGINES = {
    "one-worker": lambda *given: cluster(*given, size=1),
    "two-workers": lambda *given: cluster(*given, size=2),
    "embedded": embedded,  # Last: it changes the folder from which the others are filled.
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reads", description=__doc__)
    parser.add_argument("--engine", action="append", choices=ENGINES, help="by default, all")
    parser.add_argument("--students", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--seed", type=int, help="by default, a new one")
    options = parser.parse_args()
    table = Table("Engine", "Events a second", "Read", "Reads", "p50 ms", "p99 ms")
    with Bench(options.seed) as bench:
        models = bench.models
        with step(f"Storing {options.students:,} students"):
            answers = fill_folder(bench.folder / "state", models, options.students, bench.seed)
        for name in (name for name in ENGINES if name in (options.engine or ENGINES)):
            traffic = Traffic(answers, options.seconds, bench.seed)
            with step(f"Timing {name}"):
                latencies = ENGINES[name](bench, traffic, [answer.student_id for answer in answers])
            for read, times in latencies.items():
                figures = (f"{figure:.1f}" for figure in np.percentile(times, [50, 99]))
                table.add_row(name, f"{traffic.events_a_second:,.0f}", read, f"{len(times):,}", *figures)
    table.title = f"{len(answers):,} students, seed {bench.seed}"
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
