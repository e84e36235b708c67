"""Writing to and reading from the topics as another program would, with none of mtlkt's own clients."""

import asyncio
import json
import time
import zlib
from collections import Counter

from aiokafka import AIOKafkaProducer
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError
from kafka.partitioner import murmur2

from tests.support import verifier

QUICK = {"reconnect_backoff_max_ms": 500, "request_timeout_ms": 20_000}


def wait_until(condition, what, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)
    return value


def answer(student, event_id, **more):
    fields = {"student_id": student, "event_id": event_id, "question_id": "q", "skill_ids": ["k"], "correct": True}
    return json.dumps(fields | more).encode()


def home(student_id, partitions):
    return (murmur2(student_id.encode()) & 0x7FFFFFFF) % partitions


def route(record, partitions):
    """Key, value and partition. One student in five comes from a producer with librdkafka's partitioner, CRC-32."""
    if (event := verifier.parse(record)) is None:
        return None, record, len(record) % partitions
    key = event["student_id"].encode()
    is_stray = zlib.adler32(key) % 5 == 0
    return key, record, zlib.crc32(key) % partitions if is_stray else home(event["student_id"], partitions)


def send(kafka, records):
    send_steadily(kafka, [records])


def send_steadily(kafka, chunks):
    """Twenty chunks a second at most, from one producer."""
    asyncio.run(_send(kafka, chunks))


def send_to(kafka, partition, keyed_records):
    asyncio.run(_send(kafka, [keyed_records], lambda keyed, _: (*keyed, partition)))


def send_in_transaction(kafka, records, commit, **options):
    """As a second application would."""
    asyncio.run(_send(kafka, [records], commit=commit, transactional_id=f"{kafka.prefix}-other", **options))


async def _send(kafka, chunks, place=route, commit=None, **options):
    topic = kafka.topic("actions")
    options |= {"enable_idempotence": True, "max_batch_size": 1_000_000, "request_timeout_ms": 120_000}
    async with AIOKafkaProducer(bootstrap_servers=kafka.servers.split(","), **options) as producer:
        partitions = len(await producer.partitions_for(topic))
        if commit is not None:
            await producer.begin_transaction()
        for chunk in chunks:
            placed = (place(record, partitions) for record in chunk)
            replies = [await producer.send(topic, value, key, partition) for key, value, partition in placed]
            await asyncio.gather(*replies, asyncio.sleep(0.05))
        if commit is not None:
            await (producer.commit_transaction() if commit else producer.abort_transaction())


class Tail:
    """A topic's committed records so far."""

    def __init__(self, kafka, topic, isolation_level="read_committed", from_end=False):
        self._consumer = KafkaConsumer(
            bootstrap_servers=kafka.servers, isolation_level=isolation_level, fetch_max_wait_ms=20, **QUICK
        )
        name = kafka.topic(topic)
        self.partitions = [TopicPartition(name, number) for number in self._consumer.partitions_for_topic(name)]
        self._consumer.assign(self.partitions)
        starts = self._consumer.end_offsets if from_end else self._consumer.beginning_offsets
        for tp, offset in starts(self.partitions).items():
            self._consumer.seek(tp, offset)
        self.records = []

    def ends(self):
        return {tp.partition: end for tp, end in self._consumer.end_offsets(self.partitions).items()}

    def catch_up(self):
        ends, deadline = self.ends(), time.monotonic() + 600
        while any(self._consumer.position(tp) < ends[tp.partition] for tp in self.partitions):
            assert time.monotonic() < deadline
            for records in self._consumer.poll(100, max_records=10_000).values():
                self.records += records
        return self.records

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()


def read(kafka, topic):
    with Tail(kafka, topic) as tail:
        return tail.catch_up()


def read_json(kafka, topic):
    return [json.loads(record.value) for record in read(kafka, topic)]


def wait_for(kafka, topic, count, seconds=60):
    """The topic's JSON records, once it has this many."""
    with Tail(kafka, topic) as tail:
        wait_until(lambda: len(tail.catch_up()) >= count, f"{count} records on {topic}", seconds)
        return [json.loads(record.value) for record in tail.records]


def wait_until_drained(cluster, kafka, seconds=120, meanwhile=lambda: None):
    """Until the group has no lag, forwarded events included."""

    def is_drained():
        meanwhile()
        try:
            offsets = admin.list_group_offsets(kafka.prefix)[kafka.prefix]
        except KafkaError as error:  # A broker that has just started is still finding its coordinators.
            if not error.retriable:
                raise
            return False
        done = {tp.partition: each.offset for tp, each in offsets.items()}
        return all(done.get(number, 0) >= end for number, end in actions.ends().items())

    with cluster.admin() as admin, Tail(kafka, "actions", "read_uncommitted") as actions:
        wait_until(is_drained, "the workers to catch up", seconds)


def verify_topics(kafka, sent):
    """Run the verifier, once all that was `sent` has been consumed. Returns its counts."""
    with Tail(kafka, "actions") as actions:
        records, partitions = actions.catch_up(), len(actions.partitions)
    inputs, at_home = {}, Counter()
    for record in records:
        event = verifier.parse(record.value)
        if event is None or record.partition == home(event["student_id"], partitions):
            inputs[record.partition, record.offset] = record.value
            at_home[event and event["event_id"]] += 1
    # A stray counts by its forwarded copy, so a forward that was lost or doubled shows here.
    if at_home != Counter((event := verifier.parse(record)) and event["event_id"] for record in sent):
        raise verifier.Mismatch("the events at home are not those that were sent")
    predictions = read_json(kafka, "predictions")
    rejected = [(each["partition"], each["offset"]) for each in read_json(kafka, "rejected")]
    counts = verifier.verify(inputs, predictions, read_json(kafka, "alerts"), rejected)
    logged = [each["prediction"] for each in read_json(kafka, "log")]
    if sorted(logged, key=_place) != sorted(predictions, key=_place):
        raise verifier.Mismatch("the log and the predictions differ")
    return counts


def _place(prediction):
    return prediction["student_id"], prediction["sequence"]


def fence(kafka, partition):
    """Its worker's next commit will fail."""

    async def start_a_writer():
        async with AIOKafkaProducer(bootstrap_servers=kafka.servers, transactional_id=f"{kafka.prefix}-{partition}"):
            pass

    asyncio.run(start_a_writer())
