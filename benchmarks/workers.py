"""Giving workers a state and a backlog, and reading what they spend."""

import asyncio
import signal
import time
from collections import defaultdict
from contextlib import closing

import psutil

from benchmarks.bench import Cost
from benchmarks.load import owner_of
from mtlkt import keys
from streams.kafka.clients import disposed
from streams.kafka.homes import homes
from streams.kafka.topics import open_topics
from streams.kafka.writer import Writer
from streams.sending import to_kafka
from tests.support.topics import wait_until

PARTITIONS = 4


def cpu_seconds(*processes):
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def drain(process, kafka, events, wait_until_done, others=()):
    """It and the others of its group are paused while the backlog is written: they share no core with the sender."""
    group = (process, *others)
    for each in group:
        each.send_signal(signal.SIGSTOP)
    to_kafka([events], kafka)
    before, began = cpu_seconds(*group), time.monotonic()
    for each in group:
        each.send_signal(signal.SIGCONT)
    wait_until_done()
    time.sleep(0.5)  # Writes that were put off until the backlog's end count too.
    return Cost(len(events), cpu_seconds(*group) - before, time.monotonic() - began - 0.5)


def wait_until_idle(*processes):
    def is_idle():
        before = cpu_seconds(*processes)
        time.sleep(2.5)  # Longer than a worker waits between rounds of chores.
        return cpu_seconds(*processes) - before < 0.4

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
