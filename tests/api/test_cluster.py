"""What only a cluster does: erasure through the topics, and reads while a partition moves."""

import os
import signal
import time
from dataclasses import replace
from zipfile import ZipFile

import psutil
import pytest

from mtlkt import keys
from streams.kafka.erasing import drop_unused_folders
from streams.kafka.log_source import KafkaLog
from tests.api.services import CLASS, answer, path, wait_until_shared
from tests.api.test_erasure import mtlkt
from tests.api.traces import GONE, KEPT, files_with, lessons_of
from tests.support.serving import wait_for
from tests.support.topics import home, read, send_to
from tests.support.topics import wait_for as wait_for_records
from trainer.periodic.cache import LogCache

EAGER_CLEANING = {"segment.ms": 100, "min.cleanable.dirty.ratio": 0, "max.compaction.lag.ms": 100}


def owner_and_other(workers, student_id):
    first_owns = home(student_id, workers.kafka.partitions) in workers.workers[0].partitions
    pairs = list(zip(workers.workers, workers.clients, strict=True))
    return pairs if first_owns else pairs[::-1]


def test_an_erasure_leaves_no_trace_in_files_or_compacted_topics_and_outlasts_an_older_backup(
    workers, cluster, models, tmp_path
):
    kafka, cache = workers.kafka, LogCache(tmp_path / "cache")
    at = ("--kafka", kafka.servers, "--prefix", kafka.prefix)
    workers.send(lessons_of(GONE) + lessons_of(KEPT))
    mtlkt("backup", tmp_path / "older.zip", *at)
    cache.catch_up(KafkaLog(kafka))
    topics = [cluster.folder.glob(f"**/{kafka.topic(topic)}-*") for topic in ("changelog", "log", "statistics")]
    folders = [*(folder for its in topics for folder in its), *(worker.state.parent for worker in workers.workers)]
    assert files_with(GONE, *folders)

    (_, _), (_, other) = owner_and_other(workers, GONE)
    assert other.post("/v1/events", json=answer(GONE)).status_code == 202  # It may still be waiting in the topic.
    assert other.delete(path("students", GONE)).json() == {"events": len(lessons_of(GONE)) + 1, "in_ledger": True}
    assert {client.get(path("students", GONE)).status_code for client in workers.clients} == {404}
    assert [each["student_id"] for each in workers.get("/v1/classes/leavers")["students"]] == [KEPT]
    cache.catch_up(KafkaLog(kafka))
    assert not files_with(keys.student_digest(GONE), cache.folder)

    mtlkt("backup", tmp_path / "newer.zip", *at)
    with ZipFile(tmp_path / "newer.zip") as newer:
        held = b"".join(map(newer.read, newer.namelist()))
    assert (GONE.encode() in held, KEPT.encode() in held) == (False, True)
    mtlkt("restore", tmp_path / "older.zip", *at[:3], f"{kafka.prefix}-restored", "--models", models)
    for topic in ("changelog", "log"):
        values = b"".join(r.value or b"" for r in read(replace(kafka, prefix=f"{kafka.prefix}-restored"), topic))
        assert (GONE.encode() in values, KEPT.encode() in values) == (False, True)

    for topic in ("changelog", "log"):  # Two days, made short. No further event arrives.
        cluster.configure(kafka.topic(topic), EAGER_CLEANING | {"file.delete.delay.ms": 0})

    def is_gone():
        time.sleep(0.3)
        return not files_with(GONE, *folders, models)

    wait_for(is_gone, 120)
    assert files_with(KEPT, *folders)


def test_the_command_erases_through_kafka_and_a_producer_cannot(workers):
    kafka = workers.kafka
    workers.send([answer("target")])
    send_to(kafka, home("target", kafka.partitions), [(b"target", b'{"erase":"%s"}' % (b"0" * 64))])
    assert "erase" in wait_for_records(kafka, "rejected", 1)[0]["record"]
    assert workers.get("/v1/students/target")["sequence"] == 1
    assert "erased, with 1 events" in mtlkt("erase", "target", "--kafka", kafka.servers, "--prefix", kafka.prefix)
    assert workers.client.get("/v1/students/target").status_code == 404


def test_while_a_partition_moves_a_read_is_whole_and_current_or_503(workers):
    """The owner is frozen until its partitions have moved and changed. It wakes with requests waiting."""
    (owner, owners_client), (_, other) = owner_and_other(workers, "mover")
    workers.send([answer("mover")])
    size, refusals = workers.get(path("classes", CLASS))["size"], 0

    def read_class():
        nonlocal refusals
        reply = other.get(path("classes", CLASS))
        if reply.status_code != 200:
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            refusals += 1
            return False
        assert len(reply.json()["students"]) == size
        return True

    owner.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: owner.is_frozen)
        wait_for(read_class)
        assert refusals
        assert other.post("/v1/events", json=answer("mover")).status_code == 202
        wait_for(lambda: other.get("/v1/students/mover").json().get("sequence") == 2)
    finally:
        owner.process.send_signal(signal.SIGCONT)

    def read_from_the_thawed():
        reply = owners_client.get("/v1/students/mover")
        assert reply.status_code == 503 or reply.json()["sequence"] == 2
        return reply.status_code == 200

    wait_for(read_from_the_thawed)
    wait_until_shared(workers.workers)
    wait_for(lambda: all(client.get("/v1/classes").status_code == 200 for client in workers.clients))


def test_a_worker_listens_on_its_own_port_alone(workers):
    for worker in workers.workers:
        sockets = psutil.Process(worker.process.pid).net_connections()
        assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", worker.port)]


@pytest.mark.parametrize(
    ("name", "hours", "stays"),
    [("0", 30, True), ("1", 20, True), ("1", 30, False), ("0.old", 30, False), ("faust", 30, True)],
)
def test_the_folder_of_a_partition_that_moved_away_is_deleted_after_a_day(tmp_path, name, hours, stays):
    (tmp_path / name).mkdir()
    os.utime(tmp_path / name, (time.time() - hours * 3600,) * 2)
    drop_unused_folders(tmp_path, in_use={0})
    assert [each.name for each in tmp_path.iterdir()] == [name] * stays
