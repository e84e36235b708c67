"""Workers come, go and fail, and their partitions follow."""

import time
from dataclasses import replace
from itertools import islice

import httpx

from tests.support import topics, verifier
from tests.support.chaos import Chaos
from tests.support.topics import answer


def test_partitions_move_with_their_state_as_workers_join_and_leave_under_load(cluster, kafka, new_worker):
    kafka = replace(kafka, partitions=4)
    first, second = new_worker(kafka=kafka), new_worker(kafka=kafka)
    with Chaos(cluster, kafka, [first], seed=3, events_a_second=400) as chaos:
        chaos.wait_until_serving(first, count=4)
        second.start().wait_to_serve()
        topics.wait_until(lambda: len(first.partitions) == 2, "the partitions to be shared")
        assert sorted(first.partitions + second.partitions) == [0, 1, 2, 3]
        assert first.log.count(": restored from") == 4  # Those that it kept were not opened again.
        time.sleep(1)

        assert first.stop() == 0  # It has the lower partitions, which a new worker would not be given.
        topics.wait_until(lambda: len(second.partitions) == 4, "the failover")
        first.start().wait_to_serve()
        assert first.partitions == [0, 1]

        assert second.stop() == 0
        with cluster.admin() as admin:
            assert len(admin.describe_groups([kafka.prefix])[kafka.prefix]["members"]) == 1
        chaos.wait_until_serving(first, count=4)
    assert sum(chaos.verify().values()) == len(chaos.sent)
    assert "starting again" not in first.log + second.log  # No batch in hand was fenced.


def test_a_long_restore_reports_its_progress_and_gives_way_to_a_rebalance(cluster, kafka, new_worker):
    first = new_worker().start().wait_to_serve()
    records = [answer(f"student {n}", "1") for n in range(45_000)]
    topics.send(kafka, records)
    topics.wait_until_drained(cluster, kafka)
    first.stop()

    slow = new_worker().start(fault="slow-restore").wait_to_say("% restored")
    first.start().wait_to_serve()
    slow.wait_to_serve()
    assert slow.log.count("serving partitions") == 1
    assert sorted(first.partitions + slow.partitions) == [0, 1]
    with topics.Tail(kafka, "predictions", from_end=True) as predictions:
        topics.send(kafka, [answer(f"student {n}", "2") for n in range(0, 45_000, 45)])
        topics.wait_until(lambda: len(predictions.catch_up()) >= 1000, "the predictions")
    assert all(b'"sequence":2,' in record.value for record in predictions.records)


def test_a_worker_serves_its_partitions_while_it_restores_others(cluster, kafka, new_worker, tmp_path):
    gate = tmp_path / "gate"
    staying = new_worker().start(fault=f"stall-restore={gate}").wait_to_serve()
    leaving = new_worker().start().wait_to_serve()
    topics.wait_until(lambda: len(staying.partitions) == 1, "the partitions to be shared")
    students = {topics.home(f"student {n}", 2): f"student {n}" for n in range(20)}
    kept, moved = (students[worker.partitions[0]] for worker in (staying, leaving))

    def answer_each(turn):
        topics.send(kafka, [answer(student, str(turn)) for student in (kept, moved)])

    def predicted(count):
        topics.wait_for(kafka, "predictions", count)
        return sorted(
            (each["student_id"] == moved, each["sequence"]) for each in topics.read_json(kafka, "predictions")
        )

    def status(path):
        return httpx.get(staying.url + path, trust_env=False).status_code

    def lose_the_other(times):
        leaving.stop()
        topics.wait_until(lambda: staying.log.count(" meanwhile") == times, "a long restore")

    answer_each(1)
    predicted(2)
    gate.write_text(str(leaving.partitions[0]))
    lose_the_other(1)
    answer_each(2)
    assert predicted(3) == [(False, 1), (False, 2), (True, 1)]
    assert [status(f"/v1/students/{student}") for student in (kept, moved)] == [200, 503]
    assert (status("/healthz"), status("/readyz")) == (200, 503)

    leaving.start().wait_to_serve()  # The restore is given up.
    predicted(4)
    lose_the_other(2)
    assert "starting again" not in staying.log + leaving.log
    topics.fence(kafka, staying.partitions[0])  # Nor does a failed commit make its partition wait for the restore.
    answer_each(3)
    predicted(5)
    assert "starting again" in staying.log
    gate.unlink()
    assert predicted(6) == [(False, 1), (False, 2), (False, 3), (True, 1), (True, 2), (True, 3)]
    topics.wait_until(lambda: status("/readyz") == 200, "readiness")
    assert status(f"/v1/students/{moved}") == 200


def test_a_full_disk_stops_the_worker_with_nothing_half_applied(cluster, kafka, new_worker):
    worker = new_worker().start(fault="full-disk").wait_to_serve()
    records = list(islice(verifier.workload(seed=4, students=2000), 8000))
    topics.send(kafka, records)
    assert f"cannot write to {worker.state}" in worker.wait_to_fail()
    worker.start().wait_to_serve()
    topics.wait_until_drained(cluster, kafka)
    assert sum(topics.verify_topics(kafka, records).values()) == len(records)
