"""Every worker's totals come to be those of all the partitions, wherever the partitions move."""

import asyncio
import time
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from mtlkt import Tracker, keys
from mtlkt.fold.layout import SUMS
from streams.erasure import Ledger
from streams.kafka import engine as engine_module
from streams.kafka.clients import disposed
from streams.kafka.engine import Arrivals, KafkaEngine
from streams.kafka.erasing import Eraser
from streams.kafka.intake import Intake
from streams.kafka.topics import open_topics
from streams.model_watch import ModelWatch
from tests.support.topics import answer, home
from trainer.logs.wire import Wire
from trainer.store import ModelStore

QUESTIONS = [f"q{number}" for number in range(7)]


def problems_counted(engine):
    statistics = engine.tracker.statistics
    slots = statistics.slots(np.array([keys.hash_id(keys.Kind.QUESTION, each) for each in QUESTIONS], np.uint64))
    return dict(zip(QUESTIONS, statistics.sums.reshape(-1).view(SUMS)["problems"][slots].tolist(), strict=True))


def test_each_answer_is_counted_once_by_every_worker_through_moves_crashes_and_restarts(kafka, tmp_path, monkeypatch):
    topics, asked, followers = open_topics(replace(kafka, partitions=3)), Counter(), {}

    async def start(name, partitions):
        watch = ModelWatch(ModelStore(tmp_path / "models"))
        eraser = Eraser(Ledger(ModelStore(tmp_path / "models"), ""), "")
        engine = KafkaEngine(topics, tmp_path / name, Intake(topics, Wire(), "events"), Tracker(), watch, eraser, False)
        followers[engine] = asyncio.ensure_future(engine.statistics.follow())
        await engine.take_over(partitions)
        return engine

    def stop(engine):
        followers.pop(engine).cancel()
        engine.close()

    async def track(engine, count, publish):
        """Each answer is a new student's, and so a problem of its own."""
        monkeypatch.setattr(engine_module, "CHORE_SECONDS", 1e-6 if publish else 10**6)
        arrivals = Arrivals(positions={number: each.next_input for number, each in engine.partitions.items()})
        for student in (f"{time.monotonic_ns()}-{n}" for n in range(count)):
            if (number := home(student, 3)) in engine.partitions:
                question = QUESTIONS[asked.total() ** 2 % 11 % 7]
                asked[question] += 1
                value = answer(student, "1", question_id=question)
                record = SimpleNamespace(value=value, offset=arrivals.positions[number], timestamp=0)
                arrivals.positions[number] += 1
                arrivals.records.setdefault(number, []).append(record)
        await engine.process(arrivals)

    async def agree(*engines):
        deadline = time.monotonic() + 30
        while any(Counter(problems_counted(engine)) != asked for engine in engines):
            assert time.monotonic() < deadline, ([problems_counted(engine) for engine in engines], asked)
            for engine in engines:
                await track(engine, 0, publish=True)
            await asyncio.sleep(0.05)

    async def scenario():
        first, second = await start("first", {0, 1}), await start("second", {2})
        await track(first, 100, publish=True)
        await track(second, 100, publish=True)
        await agree(first, second)

        await track(first, 100, publish=False)
        assert Counter(problems_counted(second)) != asked
        await first.take_over({0})  # A partition moves with sums that it has not published.
        await second.take_over({1, 2})
        await agree(first, second)

        await track(second, 100, publish=False)
        stop(second)
        first.discard()  # As after a failed commit.
        await first.take_over({0, 1, 2})
        assert Counter(problems_counted(first)) == asked
        second, third = await start("second", set()), await start("third", set())
        await agree(first, second, third)
        for engine in (first, second, third):
            stop(engine)
        await disposed()

    asyncio.run(scenario())
    assert asked.total() > 150
