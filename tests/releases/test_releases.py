"""What each release stored still opens, whole: students go on from it as that release said they would."""

import asyncio
import json
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from streams.identity import Identity
from streams.kafka.clients import disposed
from streams.kafka.identity import propose_state
from streams.kafka.topics import open_topics
from streams.kafka.writer import NEXT_INPUT, Writer
from tests.support.serving import run_mtlkt
from tests.support.topics import read_json, send, wait_for

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))
assert ARCHIVES


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def kept(request, tmp_path):
    zipfile.ZipFile(request.param).extractall(tmp_path)
    return tmp_path


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_as_released(predictions, kept):
    expected = lines(kept / "predictions.jsonl")
    assert any(each["wheelspin"] for each in expected)
    for found, wanted in zip(predictions, expected, strict=True):
        assert found.pop("mastery") == pytest.approx(wanted.pop("mastery"), abs=1e-4)
        assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    "opening",
    [[], ["restore", "backup.zip", "--state", "new"], ["rebuild", "--from-state", "state", "--to-state", "new"]],
    ids=["state", "backup", "log"],
)
def test_the_embedded_engine_goes_on(kept, opening):
    # The later events need the stored state; the past ones, sent after them, are answered from the stored log.
    state = "new" if opening else "state"
    replay = ["replay", "later.jsonl", "past.jsonl", "--keep-order", "--state", state, "--out", "out.jsonl"]
    for arguments in filter(None, (opening, replay)):
        done = run_mtlkt(kept, *arguments)
        assert done.returncode == 0, done.stderr
    found, later = lines(kept / "out.jsonl"), len(lines(kept / "later.jsonl"))
    assert_as_released(found[later:] + found[:later], kept)


async def commit(kafka, records):
    with closing(Writer(kafka, 0)) as writer:
        await writer.start()
        await writer.commit(records)
    await disposed()


def test_a_worker_goes_on_from_the_changelog(kept, kafka, new_worker):
    kafka = replace(kafka, partitions=1)
    topics = msgspec.msgpack.decode((kept / "topics.msgpack").read_bytes())
    propose_state(open_topics(kafka), Identity.from_rows(map(tuple, topics.pop("identity")[:-1])))
    asyncio.run(commit(kafka, {name: [r for r in rows if r[0] != NEXT_INPUT] for name, rows in topics.items()}))
    send(kafka, [line for name in ("past.jsonl", "later.jsonl") for line in (kept / name).read_bytes().splitlines()])

    new_worker(kafka=kafka, models=kept / "models").start()
    wait_for(kafka, "predictions", len(lines(kept / "later.jsonl")))
    logged = [record["prediction"] for record in read_json(kafka, "log")]
    assert_as_released([each for each in logged if each["action"] != "close"], kept)
