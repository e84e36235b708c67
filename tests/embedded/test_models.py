"""The embedded engine with a trained model. One small one is trained for all of these."""

import re
import signal
from dataclasses import replace

import pytest

from mtlkt import Tracker
from streams.embedded.replay import open_replay
from tests.embedded.shared import mtlkt, school
from tests.support.serving import post, run_mtlkt, serving, wait_for
from trainer.store import ModelStore

EVENTS = school(students=75, days=35)
TRAINING, NEW = EVENTS[:-3000], EVENTS[-3000:]


@pytest.fixture(scope="module")
def fitted():
    from trainer.fitting import FitSettings, fit

    return fit(TRAINING, FitSettings(device="cpu", epochs=1))


def promote(store, model, seed=None):
    name = store.add(model, seed)
    store.promote(name)
    return name


def numbers(predictions):
    return [value for one in predictions for value in (one.p_correct, one.wheelspin, one.stopout)]


def test_a_promoted_model_takes_over_and_predicts_as_if_it_had_served_all_along(fitted, tmp_path):
    store, sent = ModelStore(tmp_path / "models"), []

    def model_of_the_next_event():
        sent.append(EVENTS[len(sent)])
        return post(service.client, sent[-1]).json()["predictions"][0]["model"]

    with serving(tmp_path) as service:
        sent += EVENTS[:2000]
        assert {one["model"] for one in post(service.client, sent).json()["predictions"]} == {"prior"}
        name = promote(store, fitted.model, fitted.seed)
        wait_for(lambda: model_of_the_next_event() == name)
        found = post(service.client, EVENTS[len(sent) : len(sent) + 500]).json()["predictions"]
    # The state began with no seed, and does not take the new model's.
    expected = Tracker(store.load()).track_many(EVENTS[: len(sent) + 500])[-500:]
    assert any(one.wheelspin is not None for one in expected)
    found = [one[field] for one in found for field in ("p_correct", "wheelspin", "stopout")]
    assert found == pytest.approx(numbers(expected), abs=1e-5)


def test_a_state_keeps_its_first_seed_through_a_promotion_a_restart_and_a_rebuild(fitted, tmp_path):
    store = ModelStore(tmp_path / "models")
    promote(store, fitted.model, fitted.seed)
    with open_replay(store, tmp_path / "old") as replay:
        found = replay.track(NEW[:1500]).predictions
    promote(store, fitted.model)
    mtlkt("rebuild", "--from-state", tmp_path / "old", "--to-state", tmp_path / "new")
    with open_replay(store, tmp_path / "new") as replay:
        found += replay.track(NEW[1500:]).predictions
    assert numbers(found) == pytest.approx(numbers(Tracker(store.load(), fitted.seed).track_many(NEW)), abs=1e-5)
    assert numbers(found) != pytest.approx(numbers(Tracker(store.load()).track_many(NEW)), abs=1e-2)


def test_no_episode_is_alerted_again_after_a_rebuild(fitted, tmp_path):
    store = ModelStore(tmp_path / "models")
    promote(store, replace(fitted.model, thresholds=(0.0, 0.0)))  # Every episode is alerted at its first action.
    with open_replay(store, tmp_path / "old") as replay:
        replay.track(NEW[:1500])
    mtlkt("rebuild", "--from-state", tmp_path / "old", "--to-state", tmp_path / "new")
    alerts = []
    for folder in ("old", "new"):
        with open_replay(store, tmp_path / folder) as replay:
            alerts.append(
                [(one.student_id, one.began, one.kind, one.alerted) for one in replay.track(NEW[1500:]).alerts]
            )
    assert alerts[0] == alerts[1]
    assert {kind for _, _, kind, _ in alerts[0]} == {"wheelspin", "stopout", "outcome"}


def test_a_damaged_model_gets_one_line(fitted, tmp_path):
    name = promote(ModelStore(tmp_path / "models"), fitted.model)
    largest = max((tmp_path / "models/versions" / name).iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1])
    done = run_mtlkt(tmp_path, "serve", "--port", 0)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"version {name} in models is damaged" in done.stderr


def test_the_demo_shows_predictions_and_leaves_nothing_after_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(tmp_path, command="demo") as demo:
        wait_for(lambda: re.search(r"student-\d+ +skill-\d+ +\d+% +(right|wrong)( +\d+%){3}", demo.output.read_text()))
        assert list(tmp_path.glob("mtlkt-demo-*"))
        assert demo.stop(signal.SIGINT) == 0
    assert not re.search("Traceback|leaked", demo.output.read_text())
    assert not list(tmp_path.glob("mtlkt-demo-*"))
