"""Keep what this release stores, for every later one to open: python -m tests.releases.make

All of it is simulated. Run it once for a release that changes a format, and never edit an older archive.
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import msgspec

from mtlkt import Event
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import open_topics
from tests.support.broker import Cluster
from tests.support.serving import run_mtlkt
from tests.support.topics import read, send, wait_for
from tests.support.workers import Worker
from trainer.logs import write_records
from trainer.simulator import School, simulate


def write(path, events):
    with write_records(path, Event) as write_some:
        write_some(events)


def make(scratch, kept):
    def mtlkt(*arguments):
        done = run_mtlkt(kept, *arguments)
        assert done.returncode == 0, done.stderr

    small = {"skills": 6, "questions": 60}
    write(scratch / "training.jsonl", simulate(School(students=150, days=30, **small)).events)
    mtlkt("train", scratch / "training.jsonl", "--models", "models")

    # Under a week, so that no close falls between the two parts. Students have sealed ids and open episodes.
    log = simulate(School(students=12, days=6, seed=1, **small)).events
    past, later = log[:-100], log[-100:]
    write(kept / "past.jsonl", past)
    write(kept / "later.jsonl", later)
    mtlkt("replay", "past.jsonl", "later.jsonl", "--models", "models", "--out", "predictions.jsonl")
    mtlkt("replay", "past.jsonl", "--models", "models", "--state", "state", "--out", scratch / "out.jsonl")
    mtlkt("backup", "backup.zip", "--state", "state")
    for diary in (kept / "state").rglob("LOG*"):  # RocksDB's own notes, which name this machine's folders.
        diary.unlink()

    with Cluster(scratch / "kafka") as cluster:
        kafka = KafkaSettings(cluster.servers, "release", partitions=1)
        open_topics(kafka)
        send(kafka, [msgspec.json.encode(event) for event in past])
        worker = Worker(kafka, scratch / "worker", models=kept / "models").start()
        try:
            wait_for(kafka, "predictions", len(past))
        finally:
            worker.stop()
        topics = {
            name: [(each.key, each.value) for each in read(kafka, name)] for name in ("changelog", "log", "identity")
        }
    (kept / "topics.msgpack").write_bytes(msgspec.msgpack.encode(topics))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as kept:
        make(Path(scratch), Path(kept))
        shutil.make_archive(str(Path(__file__).with_name(version("mtlkt"))), "zip", kept)
