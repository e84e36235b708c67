"""Kafka to Kafka: our worker and its peers, each draining the same backlog."""

import asyncio
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing

import psutil

from benchmarks.bench import Cost, step
from benchmarks.load import owner_of
from mtlkt import keys
from streams.kafka.clients import disposed
from streams.kafka.homes import homes
from streams.kafka.topics import open_topics
from streams.kafka.writer import Writer
from streams.sending import to_kafka
from tests.support.topics import Tail, read, wait_until, wait_until_drained
from tests.support.workers import ROOT

PARTITIONS = 4


def worker(bench):
    """mtlkt worker, trained models, exactly once"""
    return _ours(bench, bench.models)


def prior(bench):
    """mtlkt worker, `prior`, exactly once"""
    return _ours(bench, None)


def faust(bench):
    """Stock Faust table counter, at least once"""
    kafka, load = bench.new_topics(PARTITIONS), bench.load
    open_topics(kafka)
    command = [sys.executable, "-m", "benchmarks.faust_counter", kafka.servers, kafka.prefix, str(bench.folder)]
    with step("Timing Faust"), Tail(kafka, "predictions") as counts, (bench.folder / "faust.log").open("w") as log:
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        bench.callback(process.kill)

        def wait_for(count):
            while sum(counts.ends().values()) < count:
                assert process.poll() is None, (bench.folder / "faust.log").read_text()
                time.sleep(0.2)

        to_kafka([load.warm_up], kafka)
        wait_for(len(load.warm_up))
        cost = drain(process, kafka, load.timed, lambda: wait_for(len(load.warm_up) + len(load.timed)))
        process.kill()
    return cost


def _ours(bench, models):
    kafka, load = bench.new_topics(PARTITIONS), bench.load
    with step("Timing the worker"):
        fill_changelog(kafka, by_partition(load.rows.items(), load.student_ids, PARTITIONS).items())
        running = bench.new_worker(kafka, models).start().wait_to_serve()
        to_kafka([load.warm_up], kafka)
        wait_until_drained(bench.cluster, kafka)
        wait_until_idle(running)
        cost = drain(running.process, kafka, load.timed, lambda: wait_until_drained(bench.cluster, kafka))
        running.kill()
        assert len(read(kafka, "predictions")) == len(load.warm_up) + len(load.timed)
    return cost


def drain(process, kafka, events, wait_until_done):
    """The process is paused while the backlog is written, so that it shares no core with the sender."""

    def cpu_seconds():
        return sum(psutil.Process(process.pid).cpu_times()[:2])

    process.send_signal(signal.SIGSTOP)
    to_kafka([events], kafka)
    before, began = cpu_seconds(), time.monotonic()
    process.send_signal(signal.SIGCONT)
    wait_until_done()
    return Cost(len(events), cpu_seconds() - before, time.monotonic() - began)


def wait_until_idle(running):
    def is_idle():
        before = running.cpu_seconds
        time.sleep(2.5)  # Longer than the worker waits between rounds of chores.
        return running.cpu_seconds - before < 0.4

    wait_until(is_idle, "the worker to fall idle", 300)


def by_partition(rows, student_ids, partitions):
    """A student's rows go to their home, sums to the first partition, and names to all."""
    numbers = homes([student.encode() for student in student_ids], partitions).tolist()
    home = dict(zip(map(keys.student_digest, student_ids), numbers, strict=True))
    split = defaultdict(list)
    for key, row in rows:
        for number in range(partitions) if key.startswith(keys.NAMES) else [home.get(owner_of(key), 0)]:
            split[number].append((key, row))
    return split


def fill_changelog(kafka, parts):
    """`parts` gives a partition's number and some of its rows."""

    async def fill():
        for number, rows in parts:
            with closing(Writer(kafka, number)) as writer:
                await writer.start()
                await writer.commit({"changelog": rows})
        await disposed()

    open_topics(kafka)
    asyncio.run(fill())
