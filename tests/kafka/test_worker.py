"""One worker on a real broker, used as a platform would use it."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

import httpx
import pytest
from kafka import KafkaProducer

from mtlkt import Tracker
from streams.kafka.log_source import KafkaLog
from tests.support import topics, verifier
from tests.support.serving import run_mtlkt
from tests.support.topics import answer
from trainer.logs import write_records
from trainer.simulator import School, simulate


def test_a_sent_log_gets_the_numbers_of_the_tracker_and_sending_it_again_adds_nothing(
    cluster, kafka, new_worker, tmp_path
):
    kafka = replace(kafka, partitions=1)
    events = simulate(School(students=60, days=14)).events
    with write_records(tmp_path / "log.jsonl", type(events[0])) as write:
        write(events)
    worker = new_worker(kafka=kafka).start()
    sent = run_mtlkt(
        tmp_path, "send", "log.jsonl", "--kafka", kafka.servers, "--prefix", kafka.prefix, "--partitions", 1
    )
    assert sent.returncode == 0, sent.stderr
    worker.wait_to_serve()
    sent = run_mtlkt(tmp_path, "send", "log.jsonl", "--url", worker.url)
    assert sent.returncode == 0, sent.stderr
    topics.wait_until_drained(cluster, kafka)

    assert len(topics.read(kafka, "actions")) == 2 * len(events) > 8000
    found, expected = topics.read_json(kafka, "predictions"), Tracker().track_many(events)
    assert [(each["event_id"], each["sequence"]) for each in found] == [(p.event_id, p.sequence) for p in expected]
    assert [each["p_correct"] for each in found] == pytest.approx([p.p_correct for p in expected], abs=1e-5)
    assert worker.stop() == 0


def test_bad_strayed_compressed_and_aborted_input_is_each_dealt_with_once(cluster, kafka, new_worker):
    worker = new_worker().start().wait_to_serve()
    records = list(islice(verifier.workload(seed=1, students=40), 3000))
    topics.send(kafka, records[:2000])
    topics.send_in_transaction(kafka, [answer("student 1", "aborted")], commit=False)
    for codec, start in zip(("gzip", "snappy", "lz4", "zstd"), range(2000, 3000, 250), strict=True):
        topics.send_in_transaction(kafka, records[start : start + 250], commit=True, compression_type=codec)
    topics.wait_until_drained(cluster, kafka)

    assert len(topics.read(kafka, "actions")) > len(records) + 100  # Strays were forwarded.
    counts = topics.verify_topics(kafka, records)
    assert sum(counts.values()) == 3000
    assert min(counts["rejected"], counts["repeated"]) > 10

    source = KafkaLog(kafka)
    chunks = list(source.read(None))
    assert sum(len(rows) for rows, _ in chunks) == counts["predicted"]
    topics.send(kafka, [answer("newcomer", "1")])
    topics.wait_for(kafka, "log", counts["predicted"] + 1)
    new = [json.loads(row) for rows, _ in source.read(chunks[-1][1]) for _, row in rows]
    assert [each["event"]["student_id"] for each in new] == ["newcomer"]
    assert "Traceback" not in worker.log


def test_a_refused_record_is_published_with_its_origin_and_reason_and_any_key_will_do(kafka, new_worker):
    worker = new_worker().start().wait_to_serve()
    future = (datetime.now(UTC) + timedelta(days=3)).isoformat()
    bad = [answer("a", "1", response_ms=-1), answer("a", "2", timestamp=future), b"\x00" * 900_000, None]
    away = 1 - topics.home("ada", 2)
    topics.send_to(kafka, away, [(b"key", record) for record in bad] + [(None, answer("ada", "1"))])
    topics.send_to(kafka, 1 - away, [(b"\xff not an id", answer("ada", "2"))])

    rejected = topics.wait_for(kafka, "rejected", 4)
    assert [(each["topic"], each["partition"], each["offset"], each["field"]) for each in rejected] == [
        (kafka.topic("actions"), away, offset, field)
        for offset, field in enumerate(["response_ms", "timestamp", None, None])
    ]
    assert rejected[0]["record"] == bad[0].decode()
    assert "900,000 bytes" in rejected[2]["reason"]
    assert [each["sequence"] for each in topics.wait_for(kafka, "predictions", 2)] == [1, 2]
    assert {(each.partition, each.key) for each in topics.read(kafka, "predictions")} == {(1 - away, b"ada")}

    reply = httpx.post(f"{worker.url}/v1/events", content=b"\n".join([answer("é/7", "1"), b"{"]))
    assert (reply.status_code, [each["index"] for each in reply.json()["rejected"]]) == (202, [1])
    posted = [each for each in topics.read(kafka, "actions") if each.key == "é/7".encode()]
    assert [each.partition for each in posted] == [topics.home("é/7", 2)]

    class NotText(str):
        def encode(self, *_):
            return b"\xff"

    with closing(KafkaProducer(bootstrap_servers=kafka.servers)) as producer:
        producer.send(kafka.topic("actions"), answer("ada", "3"), b"ada", [(NotText("x"), b"1")]).get(60)
    found = topics.wait_for(kafka, "predictions", 4)
    assert [each["sequence"] for each in found if each["student_id"] == "ada"] == [1, 2, 3]
    assert "a header whose name is not UTF-8" in worker.log


def test_an_absent_student_stops_out_once_and_not_while_their_events_wait_in_a_backlog(cluster, kafka, new_worker):
    now = datetime.now(UTC)
    worker = new_worker().start().wait_to_serve()
    topics.send(kafka, [answer(student, "1", timestamp=now.isoformat()) for student in ("gone", "back")])
    topics.wait_for(kafka, "predictions", 2)
    worker.stop()
    backlog = [(None, answer("back", "1"))] * 20_000  # Repeats, to put batches before the event that matters.
    later = answer("back", "2", timestamp=(now + timedelta(days=6)).isoformat())
    topics.send_to(kafka, topics.home("back", 2), [*backlog, (None, later)])

    worker.start(fault="days-ahead=8")
    (alert,) = topics.wait_for(kafka, "alerts", 1)
    assert (alert["student_id"], alert["outcome"], alert["sequence"]) == ("gone", "stopout", 2)
    worker.kill()
    worker.start(fault="days-ahead=8").wait_to_serve()
    topics.send_in_transaction(kafka, [answer("other", "1")], commit=True)
    topics.wait_until_drained(cluster, kafka)  # Only the round that looks for absence moves past that marker.
    assert worker.stop() == 0
    assert len(topics.read(kafka, "alerts")) == 1
    closes = [each["event"] for each in topics.read_json(kafka, "log") if each["event"].get("action") == "close"]
    assert [each["student_id"] for each in closes] == ["gone"]
