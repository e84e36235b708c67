"""Backup, restore and rebuild on a real broker, with real workers."""

import threading
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest
from kafka import KafkaProducer
from kafka.admin import NewPartitions

from mtlkt import MtlktError, keys
from streams.embedded.state import State
from streams.recovery.to_kafka import KafkaTarget
from tests.embedded.interrupting import interrupted
from tests.embedded.shared import NOW, as_json, engine_in, in_parts, logged, mtlkt, school, uninterrupted
from tests.support import topics

EVENTS = school(students=40)
HALF = len(EVENTS) // 2
TARGET = "streams.recovery.to_kafka.KafkaTarget"


def at(kafka):
    return (
        "--kafka",
        kafka.servers,
        "--prefix",
        kafka.prefix,
        *(("--partitions", kafka.partitions) * bool(kafka.partitions)),
    )


def beside(kafka, name, partitions):
    return replace(kafka, prefix=f"{kafka.prefix}-{name}", partitions=partitions)


def send(kafka, events):
    topics.send(kafka, list(map(msgspec.json.encode, events)))


def places(predictions):
    return sorted((one["student_id"], one["sequence"], one["event_id"]) for one in predictions)


def assert_holds_every_event_once(kafka):
    records = topics.wait_for(kafka, "log", len(EVENTS))
    assert places(record["prediction"] for record in records) == places(as_json(uninterrupted(EVENTS)))


@pytest.fixture
def embedded(tmp_path):
    with engine_in(tmp_path / "embedded") as engine:
        engine.track(EVENTS[:HALF], 4e9)  # By the workers' clock these have only just arrived, so none is closed.
    return tmp_path / "embedded"


def test_from_embedded_to_kafka_and_back_changes_no_prediction(embedded, kafka, new_worker, tmp_path):
    kafka = replace(kafka, partitions=1)
    mtlkt("rebuild", "--from-state", embedded, *at(kafka))
    worker = new_worker(kafka=kafka).start()
    send(kafka, EVENTS[:-100])  # The first half are repeats.
    expected = uninterrupted(EVENTS)
    assert topics.wait_for(kafka, "predictions", len(EVENTS) - HALF - 100) == as_json(expected[HALF:-100])
    worker.stop()
    back = "rebuild", "--kafka", kafka.servers, "--from-prefix", kafka.prefix, "--to-state"
    mtlkt(*back, tmp_path / "back")
    with engine_in(tmp_path / "back") as engine:
        assert engine.track(EVENTS, NOW).predictions == expected
    send(kafka, EVENTS[-100:])
    with pytest.raises(MtlktError, match="100 events in the actions topic are unread"):
        mtlkt(*back, tmp_path / "too soon")


def test_a_backup_taken_while_a_worker_serves_restores_to_a_state_that_matches_its_log(kafka, new_worker, tmp_path):
    new_worker().start().wait_to_serve()
    enough, file, new = threading.Event(), tmp_path / "one.zip", beside(kafka, "new", None)
    chunks = (list(map(msgspec.json.encode, part)) for part in in_parts(EVENTS, 10) if not enough.is_set())
    sender = threading.Thread(target=topics.send_steadily, args=(kafka, chunks))
    sender.start()
    try:
        before = len(topics.wait_for(kafka, "predictions", 200))
        mtlkt("backup", file, *at(kafka))
    finally:
        enough.set()
        sender.join()
    with pytest.raises(MtlktError, match="already hold a state"):
        mtlkt("restore", file, *at(kafka))
    with pytest.raises(MtlktError, match="`mtlkt rebuild`"):
        mtlkt("restore", file, "--state", tmp_path / "folder")
    mtlkt("restore", file, *at(new))
    assert before <= len(topics.read(new, "log")) < len(EVENTS)
    new_worker(kafka=new).start()
    send(new, EVENTS)
    assert_holds_every_event_once(new)


def test_after_partitions_were_added_a_rebuild_resizes_and_carries_the_unread_events(
    embedded, cluster, kafka, new_worker, capsys
):
    mtlkt("rebuild", "--from-state", embedded, *at(kafka))
    worker = new_worker().start()
    without_ids = [msgspec.structs.replace(event, event_id=None) for event in EVENTS[HALF:]]  # Nothing hides a repeat.
    homed = [(topics.home(event.student_id, 2), event) for event in without_ids]

    def send_home(placed):
        for partition in (0, 1):
            own = [event for home, event in placed if home == partition]
            topics.send_to(kafka, partition, [(e.student_id.encode(), msgspec.json.encode(e)) for e in own])

    send_home(homed[:500])
    topics.wait_for(kafka, "predictions", 500)
    worker.stop()
    send_home(homed[500:])
    with cluster.admin() as admin:
        admin.create_partitions({kafka.topic("actions"): NewPartitions(4)})

    new = beside(kafka, "new", 3)
    mtlkt("rebuild", "--from-prefix", kafka.prefix, *at(new))
    assert f"old actions topic: {len(homed) - 500:,}\n" in capsys.readouterr().err
    new_worker(kafka=new).start()
    topics.wait_until_drained(cluster, new)
    found = [record["prediction"] for record in topics.read_json(new, "log")]
    assert places(found) == places(as_json(uninterrupted(EVENTS[:HALF] + without_ids)))
    assert all(
        r.partition == topics.home(msgspec.json.decode(r.value)["event"]["student_id"], 3)
        for r in topics.read(new, "log")
    )


def test_an_interrupted_rebuild_is_not_served_and_a_later_run_completes_it(embedded, kafka, new_worker):
    arguments = "rebuild", "--from-state", embedded, *at(kafka)
    interrupted(f"{TARGET}.add_rows", 1, *arguments)
    assert "has not finished" in new_worker().start().wait_to_fail()
    send(kafka, EVENTS[HALF:])  # Producers need not wait.
    interrupted("kafka.KafkaAdminClient.delete_topics", 3, *arguments)
    interrupted("streams.recovery.to_kafka.send_records", 4, *arguments)  # With a transaction open.
    mtlkt(*arguments)
    new_worker().start()
    assert_holds_every_event_once(kafka)


def test_a_student_deleted_from_the_log_is_not_rebuilt_even_before_compaction(embedded, kafka, tmp_path):
    mtlkt("rebuild", "--from-state", embedded, *at(kafka))
    gone = EVENTS[0].student_id
    producer = KafkaProducer(bootstrap_servers=kafka.servers)
    for sequence in range(sum(event.student_id == gone for event in EVENTS[:HALF])):
        producer.send(kafka.topic("log"), None, keys.log_key(gone, sequence + 1), partition=topics.home(gone, 2))
    producer.close()
    mtlkt("rebuild", "--kafka", kafka.servers, "--from-prefix", kafka.prefix, "--to-state", tmp_path / "new")
    kept = sorted((record.event for record in logged(tmp_path / "new")), key=repr)
    assert kept == sorted((event for event in EVENTS[:HALF] if event.student_id != gone), key=repr)
    with State.snapshot(tmp_path / "new") as state:
        assert state.table.get([keys.STUDENTS + keys.student_digest(gone)]) == [None]


def test_a_rebuild_does_not_finish_while_the_old_workers_commit(embedded, kafka, new_worker, monkeypatch):
    def finish_after_a_commit(target, finish=KafkaTarget.finish):
        send(kafka, EVENTS[HALF : HALF + 1])
        topics.wait_for(kafka, "log", HALF + 1)
        finish(target)

    mtlkt("rebuild", "--from-state", embedded, *at(kafka))
    new_worker().start()
    monkeypatch.setattr(KafkaTarget, "finish", finish_after_a_commit)
    with pytest.raises(MtlktError, match="stop the"):
        mtlkt("rebuild", "--from-prefix", kafka.prefix, *at(beside(kafka, "new", 1)))


def test_a_rebuild_does_not_finish_while_an_open_transaction_hides_unread_events(embedded, kafka):
    kafka, new = replace(kafka, partitions=1), beside(kafka, "new", 1)
    mtlkt("rebuild", "--from-state", embedded, *at(kafka))
    with closing(KafkaProducer(bootstrap_servers=kafka.servers, transactional_id=kafka.prefix)) as other:
        other.init_transactions()
        other.begin_transaction()
        other.send(kafka.topic("actions"), b"never committed").get(60)
        send(kafka, EVENTS[HALF : HALF + 3])
        with pytest.raises(MtlktError, match="open transaction"):
            mtlkt("rebuild", "--from-prefix", kafka.prefix, *at(new))
        other.abort_transaction()
    mtlkt("rebuild", "--from-prefix", kafka.prefix, *at(new))
    assert topics.read_json(new, "actions") == as_json(EVENTS[HALF : HALF + 3])
