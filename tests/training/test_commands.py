import json
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from mtlkt import Event
from mtlkt.errors import MtlktError
from streams import cli
from tests.training.logs import EARLY
from trainer.logs import read_log, write_records
from trainer.simulator import School, simulate
from trainer.store import ModelStore

APP = cli.build()


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mtlkt(*arguments):
    return CliRunner().invoke(APP, list(map(str, arguments)), catch_exceptions=False)


def write_log(path, events):
    with write_records(path, Event) as write:
        write(events)
    return path


@pytest.mark.parametrize("file", ["school.csv", "school.parquet", "school.jsonl"])
def test_simulate_writes_the_school(tmp_path, file):
    mtlkt("simulate", "--students", 9, "--days", 3, "--skills", 7, "--seed", 4, "--end", "2024-03-01", "--out", file)
    school = School(students=9, days=3, skills=7, questions=210, seed=4, end=datetime(2024, 3, 1, tzinfo=UTC))
    assert read_log(tmp_path / file) == simulate(school).events


def test_a_simulated_log_can_end_now():
    last = json.loads(mtlkt("simulate", "--students", 50, "--days", 1, "--end", "now").stdout.splitlines()[-1])
    assert timedelta(0) < datetime.now(UTC) - datetime.fromisoformat(last["timestamp"]) < timedelta(hours=10)


def test_train_from_files_stores_a_seeded_version_with_its_settings_and_respects_a_hold(tmp_path):
    log, store = write_log(tmp_path / "log.csv", EARLY[:3000]), ModelStore("models")
    options = ("--seed", 3, "--mastery-streak", 2, "--absence-days", 0.5, "--alert-precision", 0.6, "--device", "cpu")

    result = mtlkt("train", log, *options)

    card = store.card(store.current())
    assert result.stdout == f"{card.name}\n"
    assert f"{card.figures['validation']['p_correct']['auc']:.4f}" in result.stderr
    assert (card.data["events"], card.data["files"], card.settings["alert_precision"]) == (3000, ["log.csv"], 0.6)
    assert (store.load().rules.mastery_streak, store.load().rules.absence_days) == (2, 0.5)
    assert len(store.seed(card.name).event_ids) == 3000

    store.rollback()
    again = mtlkt("train", log, *options)
    assert "not promoted" in again.stderr
    assert store.current() is None
    assert store.card(again.stdout.strip()).sha256 == card.sha256  # The same seed gives the same bytes.


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train", "give a log's files"),
        ("train log.csv", "answers to train on"),
        ("train log.csv --every 1h", "--state or --kafka"),
        ("train log.csv --preset best", "no preset 'best'"),
        ("train log.csv --alert-precision 2", "alert precision"),
        ("train log.csv --device abacus", "device 'abacus'"),
        ("train --state nowhere", "nowhere holds no state"),
        ("train --state nowhere --mastery-streak 4", "only with files"),
        ("train --state nowhere --most-events 0", "most events"),
        ("models list --models nowhere", "no model store at nowhere"),
        ("simulate --students 0", "students must be"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, arguments, words):
    write_log(tmp_path / "log.csv", EARLY[:20])
    with pytest.raises(MtlktError, match=words):
        mtlkt(*arguments.split())
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_models_lists_shows_promotes_rolls_back_and_releases(store):
    def listed():
        return {line.split()[0]: line for line in mtlkt("models", "list").stdout.splitlines()[1:]}

    first, second = store.current(), store.add(store.load())
    assert list(listed()) == ["prior", first, second]
    assert "current" in listed()[first]
    assert "passed: p_correct log loss" in listed()[first]
    assert json.loads(mtlkt("models", "show").stdout)["verdict"]["against"] == "prior"
    assert json.loads(mtlkt("models", "show", second).stdout)["name"] == second

    mtlkt("models", "promote", second)
    assert store.current() == second
    assert "previous" in listed()[first]
    mtlkt("models", "rollback")
    assert "current, held" in listed()[first]
    mtlkt("models", "release")
    assert (store.current(), store.pointer().held) == (first, False)
