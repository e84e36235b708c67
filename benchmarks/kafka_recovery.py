"""How long do failover and restore take? `python -m benchmarks.kafka_recovery`"""

import argparse
import secrets
import signal
import time
from itertools import pairwise

from benchmarks.bench import Bench, step
from benchmarks.load import clones, in_chunks
from benchmarks.workers import PARTITIONS, fill_changelog
from tests.support import topics
from tests.support.chaos import Chaos


def topics_with(bench, students):
    """Topics whose changelog is as after compaction, and one student of each partition."""
    kafka, parts = bench.new_topics(PARTITIONS), clones(bench.load, students, PARTITIONS)
    with step(f"Writing {students:,} students to a changelog"):
        fill_changelog(kafka, ((number, chunk) for number, (_, rows) in enumerate(parts) for chunk in in_chunks(rows)))
    return kafka, [ids[0] for ids, _ in parts]


def wait_for_answers(kafka, students, meanwhile):
    """Seconds from `meanwhile` until an event sent after it has a committed prediction, for each of these students."""
    mark = secrets.token_hex(8)
    with topics.Tail(kafka, "predictions", from_end=True) as tail:

        def answered():
            return [each.value for each in tail.catch_up() if mark.encode() in each.value]

        began = time.monotonic()
        meanwhile()
        topics.send(kafka, [topics.answer(student, mark) for student in students])
        topics.wait_until(lambda: len(answered()) == len(students), "the predictions", 600)
        assert not any(b'"sequence":1,' in each for each in answered()), "a student lost their state"
        return time.monotonic() - began


def restore(bench, students):
    kafka, probes = topics_with(bench, students)
    worker = bench.new_worker(kafka)
    seconds, cpu_seconds = wait_for_answers(kafka, probes, worker.start), worker.cpu_seconds
    worker.kill()
    with topics.Tail(kafka, "changelog") as changelog:
        print(
            f"From an empty folder to predictions, {students:,} students in {sum(changelog.ends().values()):,} rows: "
            f"{seconds:.1f} s, {cpu_seconds:.1f} s of CPU, start included"
        )


def longest_pause(predictions, partitions):
    """In seconds, under a steady load."""
    times = ([each.timestamp for each in predictions if each.partition == number] for number in partitions)
    return max(later - earlier for each in times for earlier, later in pairwise(each)) / 1000


def failover(bench, students, trials):
    kafka, probes = topics_with(bench, students)
    staying, leaving = workers = [bench.new_worker(kafka) for _ in range(2)]
    with Chaos(bench.cluster, kafka, workers, bench.seed, events_a_second=500):
        for how in (signal.SIGKILL, signal.SIGTERM):
            seconds, pauses = [], []
            for _ in range(trials):
                topics.wait_until(lambda: len(staying.partitions) == len(leaving.partitions) == 2, "two workers", 600)
                with topics.Tail(kafka, "predictions", from_end=True) as predictions:
                    own = staying.partitions
                    time.sleep(2)
                    seconds.append(wait_for_answers(kafka, probes, lambda how=how: leaving.stop(how)))
                    time.sleep(1)
                    pauses.append(longest_pause(predictions.catch_up(), own))
                leaving.start()
            times = ", ".join(f"{each:.1f}" for each in seconds)
            print(f"From {how.name} to predictions by the other worker, {students:,} students: {times} s")
            print(f"  Its own partitions paused for {max(pauses):.1f} s at most.", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kafka_recovery", description=__doc__)
    parser.add_argument("--restore", type=int, default=100_000, metavar="STUDENTS")
    parser.add_argument("--failover", type=int, default=20_000, metavar="STUDENTS")
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()
    with Bench(students=500) as bench:
        restore(bench, options.restore)
        failover(bench, options.failover, options.trials)


if __name__ == "__main__":
    main()
