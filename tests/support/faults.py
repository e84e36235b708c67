"""`python -m tests.support.faults NAME ARGUMENTS...` is `mtlkt ARGUMENTS...` with one thing going wrong."""

import asyncio
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from aiokafka import AIOKafkaProducer

from streams import cli
from streams.kafka import app, partition, writer
from streams.kafka.partition import Partition
from streams.monitoring import vitals
from streams.rocks import RocksTable

COMMIT_STEPS = ("before-sending", "while-sending", "before-commit", "after-commit", "after-table")


def signal_at(step, how=signal.SIGKILL, batch=2):
    """Signal ourselves at this step of the commit of our second batch of events."""
    state = {"batches": 0, "armed": None}

    def reach(here, number):
        if here == step and state["armed"] == number:
            state["armed"] = None
            os.kill(os.getpid(), how)

    def number_of(producer):
        return int(producer._txn_manager.transactional_id.rpartition("-")[2])

    commit, send, end = partition.Partition.commit, writer.send_records, AIOKafkaProducer.commit_transaction

    async def commit_batch(self, outputs, *rest):
        if outputs.get("predictions"):
            state["batches"] += 1
            if state["batches"] == batch:
                state["armed"] = self.number
        reach("before-sending", self.number)
        await commit(self, outputs, *rest)
        if step == "after-table":
            self.table.spill()
        reach("after-table", self.number)

    async def send_records(producer, topic, number, records):
        if step == "while-sending" and state["armed"] == number_of(producer) and topic.endswith(".changelog"):
            return -1  # The predictions have gone, and these rows never will.
        offset = await send(producer, topic, number, records)
        if topic.endswith(".predictions"):
            reach("while-sending", number_of(producer))
        return offset

    async def commit_transaction(self):
        reach("before-commit", number_of(self))
        await end(self)
        reach("after-commit", number_of(self))

    partition.Partition.commit, writer.send_records = commit_batch, send_records
    AIOKafkaProducer.commit_transaction = commit_transaction


def split_commit(first):
    """Break the commit: two transactions, the one with the topic `first` and the rest, and a crash between them."""
    commit = writer.Writer.commit

    async def commit_first(self, records, forwards=None):
        if not records.get("predictions"):
            return await commit(self, records, forwards)
        await commit(self, {first: records[first]}, forwards if first == "changelog" else None)
        return os.kill(os.getpid(), signal.SIGKILL)

    writer.Writer.commit = commit_first


def fill_disk():
    """RocksDB meets a full disk when it flushes. Here it flushes after each write, and no file can pass 100 kB."""
    write, limits = RocksTable.write, resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_and_flush(self, rows):
        write(self, rows)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        self.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    RocksTable.write = write_and_flush


def slow_restore():
    write = RocksTable.write

    def write_slowly(self, rows):
        if not isinstance(rows, dict):
            time.sleep(0.7)
        write(self, rows)

    RocksTable.write = write_slowly


def stall_while(gate, steps=("open", "commit")):
    """These steps wait while this file exists, and two seconds of silence are too many. It may name one partition."""

    def is_held(number):
        with suppress(FileNotFoundError):
            return Path(gate).read_text() in ("", str(number))
        return False

    def held(step):
        async def wait_first(self, *arguments):
            while is_held(self.number):
                await asyncio.sleep(0.05)
            return await step(self, *arguments)

        return wait_first

    vitals.STUCK_SECONDS = 2
    for name in steps:
        setattr(Partition, name, held(getattr(Partition, name)))


def move_clock(days):
    now = time.time
    time.time = lambda: now() + days * 86_400


def main():
    name, _, argument = sys.argv.pop(1).partition("=")
    {
        "crash": lambda: signal_at(argument),
        "freeze": lambda: signal_at(argument, signal.SIGSTOP),
        "split-commit": lambda: split_commit(argument),
        "full-disk": fill_disk,
        "slow-restore": slow_restore,
        "stall": lambda: stall_while(argument),
        "stall-restore": lambda: stall_while(argument, ["open"]),
        "every-restore-is-long": lambda: setattr(app, "PATIENCE_SECONDS", 0),
        "days-ahead": lambda: move_clock(float(argument)),
    }[name]()
    cli.main()


if __name__ == "__main__":
    main()
