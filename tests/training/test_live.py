"""The trainer beside real engines."""

import signal

import psutil
import pytest

from mtlkt.events import encode_json
from mtlkt.keys import log_key, student_digest
from streams.commands._training import periodic_trainer
from streams.embedded import retraining
from tests.support import topics
from tests.support.serving import post, serving, wait_for
from tests.training.logs import EARLY, LATE
from trainer.periodic.rounds import Limits
from trainer.store import ModelStore


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def trainers_of(parent):
    return [child for child in parent.children() if not has_ended(child) and retraining.__name__ in child.cmdline()]


def test_serve_alone_goes_from_the_prior_to_a_trained_version_and_its_trainer_dies_with_it(tmp_path):
    with serving(tmp_path, "--train-every", "off") as served:
        for start in range(0, len(EARLY), 4000):
            assert post(served.client, EARLY[start : start + 4000]).json()["predictions"][0]["model"] == "prior"
        assert not trainers_of(psutil.Process(served.process.pid))

    with serving(tmp_path, "--train-every", "1s") as served:
        later = iter(LATE)
        wait_for(lambda: "trainer: " in served.output.read_text(), 400)
        name = ModelStore(tmp_path / "models").current()
        assert f"trainer: promoted {name}" in served.output.read_text()
        wait_for(lambda: post(served.client, [next(later)]).json()["predictions"][0]["model"] == name)
        (trainer,) = trainers_of(psutil.Process(served.process.pid))
        assert trainer.nice() == min(19, psutil.Process().nice() + 10)

        served.stop(signal.SIGKILL)
        wait_for(lambda: has_ended(trainer), 60)


def test_a_trainer_that_dies_is_started_again_and_ends_with_the_block(tmp_path):
    me = psutil.Process()
    with retraining.background_trainer(tmp_path / "state", str(tmp_path / "models"), 1.0):
        (first,) = wait_for(lambda: trainers_of(me))
        first.kill()
        (second,) = wait_for(lambda: [each for each in trainers_of(me) if each != first])
    assert has_ended(second)


@pytest.mark.timeout(300)
def test_on_kafka_a_round_reads_the_log_the_worker_swaps_and_tombstones_reach_the_cache(kafka, new_worker, tmp_path):
    from kafka import KafkaProducer

    store = ModelStore(tmp_path / "models")
    worker = new_worker(models=store.location).start().wait_to_serve()
    topics.send(kafka, list(map(encode_json, EARLY)))
    topics.wait_for(kafka, "predictions", len(EARLY))
    trainer = periodic_trainer(kafka, tmp_path, store, Limits(), {})

    result = trainer.round()

    assert result.outcome == "promoted", result
    assert store.card(result.version).data["answers"] == sum(event.action == "answer" for event in EARLY)
    worker.wait_to_say(f"now predicting with {result.version}")
    topics.send(kafka, [encode_json(LATE[0])])
    said = topics.wait_for(kafka, "predictions", len(EARLY) + 1)
    assert [each["model"] for each in said if each["event_id"] == LATE[0].event_id] == [result.version]

    student, file = EARLY[0].student_id, trainer.cache.folder / "log.sqlite"
    assert student_digest(student) in file.read_bytes()
    producer = KafkaProducer(bootstrap_servers=kafka.servers)
    producer.send(kafka.topic("log"), None, log_key(student, 1), partition=topics.home(student, 2)).get(60)
    producer.close()
    assert trainer.cache.catch_up(trainer.source) == 2
    assert student_digest(student) not in file.read_bytes()
