"""From produce to a read-committed consumer, at a steady rate: our worker, and the Quix Streams counter."""

import asyncio
import gc
import secrets
import time
from itertools import cycle, islice

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from msgspec.structs import replace

from benchmarks import contenders
from benchmarks.bench import step
from benchmarks.figures import SIZES, Figure, Work
from benchmarks.workers import PARTITIONS, wait_until_idle
from mtlkt.events import encode_json

RATE = 1_000
# Untimed events at both ends: connections open during the first, and without the last Quix would wait a second in poll.
MARGIN = 500
WHAT = f"Produce to read-committed at {RATE:,} events a second"


class Answer(msgspec.Struct):
    event_id: str


def latency(bench):
    load = bench.load
    wait_until_idle(*contenders.trained(bench).processes, *contenders.quix(bench).processes)  # After any backlog.
    few = set(load.student_ids[: bench.students // 100])
    pools = [event for event in load.timed if event.student_id in few], load.timed
    for size, pool, count in zip(SIZES, pools, (bench.scaled(2 * RATE), bench.scaled(7 * RATE)), strict=True):
        fresh = (
            replace(event, event_id=secrets.token_hex(8), timestamp=load.timed[-1].timestamp) for event in cycle(pool)
        )
        events = list(islice(fresh, count + 2 * MARGIN))
        given = f"{count:,} events of {len({event.student_id for event in events[MARGIN:-MARGIN]}):,} students"

        p50, ours = _percentiles(contenders.trained(bench), events)
        yield Figure(Work(f"{WHAT}: worker, p50", " ms"), size, given, p50)
        yield Figure(Work(f"{WHAT}: worker, p99", " ms", 100, 30), size, given, ours)
        p50, peer = _percentiles(contenders.quix(bench), events)
        yield Figure(Work(f"{WHAT}: Quix, p50", " ms"), size, given, p50)
        yield Figure(Work(f"{WHAT}: Quix, p99", " ms"), size, given, peer)
        yield Figure(Work(f"{WHAT}: our p99 against Quix's", " times", 1), size, given, ours / peer)


def _percentiles(contender, events):
    contender.require_running()
    contender.sent += len(events)
    gc.freeze()  # Or a collection that walks the load would count as their delay.
    with step("Sending steadily"):
        return 1000 * np.percentile(asyncio.run(_delays(contender.kafka, events)), (50, 99))


async def _delays(kafka, events):
    """Each counts from when its event was due, so a stall of the sender hides nothing."""
    records = [(encode_json(event), event.student_id.encode()) for event in events]
    awaited = {event.event_id: number for number, event in enumerate(events[MARGIN:-MARGIN], MARGIN)}
    decode, delays = msgspec.json.Decoder(Answer).decode, []
    consumer = AIOKafkaConsumer(bootstrap_servers=kafka.servers, isolation_level="read_committed", fetch_max_wait_ms=20)
    # It lingers as the Java client and librdkafka do by default, and that counts too.
    producer = AIOKafkaProducer(bootstrap_servers=kafka.servers, enable_idempotence=True, linger_ms=5)

    async def produce():
        for number, (value, key) in enumerate(records):
            if (wait := began + number / RATE - time.perf_counter()) > 0:
                await asyncio.sleep(wait)
            await producer.send(kafka.topic("actions"), value, key)

    async def consume():
        while awaited:
            fetched, now = await consumer.getmany(timeout_ms=1000), time.perf_counter()
            for answers in fetched.values():
                numbers = (awaited.pop(decode(answer.value).event_id, None) for answer in answers)
                delays.extend(now - began - number / RATE for number in numbers if number is not None)

    async with consumer, producer, asyncio.timeout(len(events) / RATE + 60):
        consumer.assign([TopicPartition(kafka.topic("predictions"), number) for number in range(PARTITIONS)])
        await consumer.seek_to_end()
        await producer.partitions_for(kafka.topic("actions"))
        began = time.perf_counter()
        await asyncio.gather(produce(), consume())
    return delays
