"""Nothing is lost or repeated, whatever happens to the workers, and the verifier would notice if it were."""

from dataclasses import replace
from itertools import islice

import pytest

from streams.kafka.topics import open_topics
from tests.support import topics, verifier
from tests.support.chaos import Chaos
from tests.support.faults import COMMIT_STEPS


def test_twenty_kills_a_frozen_worker_and_a_broker_restart_lose_and_repeat_nothing(cluster, kafka, new_worker):
    kafka = replace(kafka, partitions=4)
    first, second = workers = new_worker(kafka=kafka), new_worker(kafka=kafka)
    with Chaos(cluster, kafka, workers, seed=6, events_a_second=400) as chaos:
        for step in COMMIT_STEPS:
            chaos.kill(first, then=f"crash={step}")
            chaos.kill(second, wipe=step == "before-commit")
            chaos.await_crash(first)
        chaos.abort_input()
        chaos.kill(second)
        chaos.kill(first, fail_over=True)
        chaos.kill(second)
        chaos.kill(first)
        chaos.kill(second, then="freeze=before-commit")
        chaos.await_freeze(second)
        assert "fenced" in second.log

        chaos.wait_until_serving(first, second)
        chaos.kill_broker()
        first.wait_to_say("waiting for Kafka")
        second.kill()
        second.start().wait_to_say("waiting for Kafka")
        cluster.start()
        cluster.wait_until_ready()
        chaos.wait_until_serving(first, second)
    counts = chaos.verify()

    assert chaos.done["kill -9"] == 20
    assert chaos.exits == []
    assert sum(counts.values()) == len(chaos.sent) > 5000


@pytest.mark.parametrize(("first", "fault"), [("predictions", "repeats"), ("changelog", "losses")])
def test_the_verifier_fails_when_the_commit_is_split_in_two(cluster, kafka, new_worker, first, fault):
    kafka = replace(kafka, partitions=1)
    open_topics(kafka)
    records = [record for record in islice(verifier.workload(seed=2), 300) if verifier.parse(record)]
    topics.send(kafka, records)
    worker = new_worker(kafka=kafka).start(fault=f"split-commit={first}")
    assert worker.process.wait(120) == -9
    worker.start().wait_to_serve()
    topics.wait_until_drained(cluster, kafka)

    assert len(topics.read(kafka, "predictions")) == {"repeats": 2, "losses": 0}[fault] * len(set(records))
    with pytest.raises(verifier.Mismatch, match="the predictions of"):
        topics.verify_topics(kafka, records)
