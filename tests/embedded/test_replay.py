import random

import polars as pl
import pytest

from streams.embedded import scratch
from streams.embedded.replay import open_replay
from tests.embedded.shared import answer, as_json, in_parts, logged, read_lines, school, uninterrupted, write_log
from tests.support.serving import run_mtlkt
from trainer.store import ModelStore


def replayed(folder, events, state=None, stop_after=None):
    predictions, alerts = [], []
    with open_replay(ModelStore(folder / "models"), state) as replay:
        for part in in_parts(events, 500)[:stop_after]:
            answers = replay.track(part)
            predictions += answers.predictions
            alerts += answers.alerts
        if stop_after is None:
            for outcomes in replay.finish(max(event.timestamp for event in events).timestamp()):
                alerts += outcomes
    return predictions, alerts


def with_repeats(events):
    chance = random.Random(2)
    return [
        one for at, event in enumerate(events) for one in (event, events[chance.randint(0, at)])[: 1 + (at % 5 == 0)]
    ]


@pytest.mark.parametrize("memory_bytes", [20_000, scratch.MEMORY_BYTES], ids=["spilled", "in memory"])
def test_with_or_without_a_state_each_event_gets_a_prediction_and_each_alert_comes_once(
    tmp_path, monkeypatch, memory_bytes
):
    monkeypatch.setattr(scratch, "MEMORY_BYTES", memory_bytes)
    events = with_repeats(school())
    predictions, alerts = replayed(tmp_path, events)
    assert predictions == uninterrupted(events)
    assert alerts == replayed(tmp_path, school())[1]
    assert (predictions, alerts) == replayed(tmp_path, events, tmp_path / "state")


@pytest.mark.parametrize("stop_after", [3, None], ids=["interrupted", "finished"])
def test_a_rerun_on_a_state_gives_the_whole_output_and_counts_nothing_twice(tmp_path, stop_after):
    events = with_repeats(school())
    replayed(tmp_path, events, tmp_path / "state", stop_after)
    assert replayed(tmp_path, events, tmp_path / "state") == replayed(tmp_path, events, tmp_path / "once")
    assert [record.event for record in logged(tmp_path / "state")] == [r.event for r in logged(tmp_path / "once")]


def test_the_command_keeps_the_input_order_and_closes_against_the_latest_timestamp(tmp_path):
    events = [answer("bo", 1, day=8), answer("ada", 0), answer("bo", 0, day=8), answer("cy", 0, day=2)]
    write_log(tmp_path / "log.jsonl", events)
    done = run_mtlkt(tmp_path, "replay", "log.jsonl", "--out", "out.parquet", "--alerts", "alerts.jsonl")
    assert done.returncode == 0, done.stderr
    rows = pl.read_parquet(tmp_path / "out.parquet").select("student_id", "sequence").rows()
    assert rows == [("bo", 2), ("ada", 1), ("bo", 1), ("cy", 1)]
    (alert,) = read_lines(tmp_path / "alerts.jsonl")
    assert (alert["student_id"], alert["outcome"], alert["past"]) == ("ada", "stopout", True)
    assert {path.name for path in tmp_path.iterdir()} == {"log.jsonl", "out.parquet", "alerts.jsonl"}


def test_a_bad_row_is_named_and_the_rest_is_predicted(tmp_path):
    events = [answer("ada", 0), answer("ada", 1)]
    write_log(tmp_path / "log.jsonl", [events[0], {"student_id": "ada", "question_id": "q"}, events[1]])
    done = run_mtlkt(tmp_path, "replay", "log.jsonl", "--out", "out.jsonl")
    assert done.returncode == 1
    assert "line 2" in done.stderr
    assert read_lines(tmp_path / "out.jsonl") == as_json(uninterrupted(events))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.csv", "--state", "state"], "missing.csv"),
        (["log.jsonl", "--out", "log.jsonl"], "given twice"),
        (["log.jsonl", "--models", "typo", "--state", "state", "--out", "out.csv"], "no model store at typo"),
    ],
)
def test_a_wrong_file_gets_one_line_and_changes_nothing(tmp_path, arguments, words):
    content = write_log(tmp_path / "log.jsonl", [answer("ada", 0)]).read_bytes()
    done = run_mtlkt(tmp_path, "replay", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_an_empty_store_predicts_from_the_prior(tmp_path):
    write_log(tmp_path / "log.jsonl", [answer("ada", 0)])
    (tmp_path / "empty").mkdir()
    done = run_mtlkt(tmp_path, "replay", "log.jsonl", "--models", "empty", "--out", "out.jsonl")
    assert done.returncode == 0, done.stderr
    assert [each["model"] for each in read_lines(tmp_path / "out.jsonl")] == ["prior"]


def test_the_command_counts_repeats(tmp_path):
    write_log(tmp_path / "log.jsonl", [answer("ada", 0), answer("ada", 0, correct=False), answer("bo", 0)])
    assert run_mtlkt(tmp_path, "replay", "log.jsonl").stderr.endswith("that event's prediction: 1.\n")
