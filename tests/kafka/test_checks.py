"""What a worker checks before it writes, and what it says when it refuses."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaConnectionError

from mtlkt import EpisodeRules, MtlktError, keys
from streams.identity import Identity
from streams.kafka.homes import homes
from streams.kafka.identity import Folder, propose_state, read_state
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import open_topics
from streams.kafka.worker import _connect
from streams.model_watch import ModelWatch
from tests.support import topics
from tests.support.serving import run_mtlkt
from tests.support.topics import answer
from trainer.store import ModelStore

IDENTITY = Identity(keys.STATE_FORMAT, EpisodeRules(), None)


def test_homes_are_those_of_the_java_clients_partitioner():
    rng = random.Random(0)
    ids = ["".join(rng.choices("07aZ é学🙂", k=length)) for length in range(1, 40) for _ in range(20)]
    for partitions in (1, 7, 12):
        assert homes([each.encode() for each in ids], partitions).tolist() == [topics.home(e, partitions) for e in ids]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"servers": "localhost"}, "HOST:PORT"),
        ({"servers": "localhost:99999"}, "HOST:PORT"),
        ({"prefix": "my school"}, "--prefix"),
        ({"partitions": 0}, "--partitions"),
        ({"user": "ada"}, "go together"),
        ({"user": "ada", "password": "x", "security": "PLAINTEXT"}, "go together"),
        ({"ca": __file__, "security": "PLAINTEXT"}, "no TLS"),
        ({"ca": __file__}, "--kafka-ca"),
        ({"certificate": "missing.pem"}, "--kafka-certificate"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, complaint):
    with pytest.raises(MtlktError, match=complaint):
        _ = KafkaSettings(**{"servers": "127.0.0.1:9092", **settings}).client


def test_workers_that_start_together_agree_on_one_identity(kafka):
    seeds = [bytes([n]) * 1_200_000 for n in range(3)]  # Each is larger than a record may be.

    def start(seed):
        return propose_state(open_topics(kafka), Identity(keys.STATE_FORMAT, EpisodeRules(), seed))

    states = list(ThreadPoolExecutor(3).map(start, seeds))
    assert states == [read_state(kafka)] * 3
    assert states[0].identity.seed in seeds


def test_topics_that_would_lose_state_are_refused_with_the_remedy(cluster, kafka):
    open_topics(kafka)
    for topic, key, wrong, right in [
        ("changelog", "cleanup.policy", "compact,delete", "compact"),
        ("log", "cleanup.policy", "delete", "compact"),
        ("actions", "cleanup.policy", "compact", "delete"),
        ("changelog", "unclean.leader.election.enable", "true", "false"),
        ("predictions", "max.message.bytes", "5000", "1048576"),
    ]:
        cluster.configure(kafka.topic(topic), {key: wrong})
        with pytest.raises(MtlktError, match=f"{topic} has {key}={wrong}, .*: set {key}={right} "):
            topics.wait_until(lambda: not open_topics(kafka), "the change to be seen", 10)
        cluster.configure(kafka.topic(topic), {key: right})
    with pytest.raises(MtlktError, match="have 2 partitions, not 3"):
        open_topics(replace(kafka, partitions=3))
    with pytest.raises(MtlktError, match=r"cannot create the topic .*replication factor"):
        open_topics(replace(kafka, prefix=f"{kafka.prefix}-more", replication=3))


def test_another_format_and_a_topic_made_again_are_refused(cluster, kafka):
    found = open_topics(kafka)
    state = propose_state(found, IDENTITY)
    state.require_fit(found)
    with pytest.raises(MtlktError, match=r"state format 999.*rebuild"):
        state._replace(identity=Identity(999, EpisodeRules(), None)).require_fit(found)
    with cluster.admin() as admin:
        admin.delete_topics([kafka.topic("changelog")])
        topics.wait_until(lambda: kafka.topic("changelog") not in admin.list_topics(), "the deletion")
    with pytest.raises(MtlktError, match="changelog was deleted and made again"):
        state.require_fit(open_topics(kafka))


def test_a_folder_serves_one_state_and_one_process(kafka, tmp_path):
    other = replace(kafka, prefix=f"{kafka.prefix}-other", partitions=1)
    ours, theirs = (propose_state(open_topics(each), IDENTITY) for each in (kafka, other))
    folder = Folder(tmp_path / "state")
    with folder.held():
        assert folder.tie_to(kafka, ours) == folder.tie_to(kafka, ours)
        with pytest.raises(MtlktError, match=r"belongs to another cluster or to other topics.*delete the folder"):
            folder.tie_to(other, theirs)
        with pytest.raises(MtlktError, match="in use by another process"), Folder(folder.path).held():
            pass
    (log := tmp_path / "log.jsonl").write_bytes(answer("ada", "1"))
    assert run_mtlkt(tmp_path, "replay", log, "--state", "embedded").returncode == 0
    with pytest.raises(MtlktError, match="an embedded engine's state"), Folder(tmp_path / "embedded").held():
        pass


def test_a_new_worker_that_cannot_reach_kafka_says_so_in_one_line(kafka, new_worker):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        line = new_worker(kafka=replace(kafka, servers=address)).start().wait_to_fail()
    assert line.startswith(f"mtlkt: cannot reach Kafka at {address}")


def test_a_new_worker_waits_while_kafka_still_names_a_dead_broker(kafka, tmp_path, monkeypatch):
    """`make soak` meets this on real brokers."""
    refusals, list_topics = [KafkaConnectionError("111 ECONNREFUSED")], KafkaAdminClient.list_topics

    def refused_once(admin):
        if refusals:
            raise refusals.pop()
        return list_topics(admin)

    monkeypatch.setattr(KafkaAdminClient, "list_topics", refused_once)
    store = ModelStore(tmp_path / "models")
    found, _ = _connect(kafka, Folder(tmp_path / "state"), store, ModelWatch(store))
    assert (found.partitions, refusals) == (kafka.partitions, [])


def test_expired_input_and_added_partitions_each_stop_the_worker(cluster, kafka, new_worker):
    open_topics(kafka)
    home = topics.home("ada", 2)
    topics.send_to(kafka, home, [(b"ada", answer("ada", str(n))) for n in range(5)])
    with cluster.admin() as admin:
        admin.delete_records({TopicPartition(kafka.topic("actions"), home): 3})
    worker = new_worker().start()
    assert f"deleted offsets 0 to 2 of {kafka.topic('actions')}, partition {home}, unread" in worker.wait_to_fail()

    worker.start("--skip-expired").wait_to_serve()
    assert [each["event_id"] for each in topics.wait_for(kafka, "predictions", 2)] == ["3", "4"]

    with cluster.admin() as admin:
        admin.create_partitions({kafka.topic("actions"): 3})
    assert "actions has 3 partitions, and the state has 2" in worker.wait_to_fail()
    with pytest.raises(MtlktError, match=r"actions has 3 partitions, and the state has 2.*rebuild"):
        open_topics(kafka)
