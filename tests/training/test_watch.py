import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from mtlkt import EpisodeRules, Tracker
from streams.model_watch import ModelWatch
from tests.support.serving import wait_for
from tests.training.logs import LATE


def test_a_promotion_and_a_rollback_reach_the_tracker_between_batches(store):
    trained = store.current()
    store.promote("prior")
    with ModelWatch(store, every=0.01) as watch:
        tracker = Tracker(watch.model)
        assert (tracker.track_many(LATE[:500])[0].model, watch.created) == ("prior", None)

        store.promote(trained)
        wait_for(lambda: watch.swap(tracker))
        after = tracker.track_many(LATE[500:600])
        expected = Tracker(store.load(trained)).track_many(LATE[:600])[500:]
        assert [each.p_correct for each in after] == pytest.approx([each.p_correct for each in expected], abs=1e-5)
        assert (after[0].model, watch.created) == (trained, store.card(trained).created)

        store.rollback()
        wait_for(lambda: watch.swap(tracker))
        assert (tracker.model.name, watch.failed_loads) == ("prior", 0)


def for_other_features(store):
    files = store.load().to_files()
    files["model.json"] = json.dumps(json.loads(files["model.json"]) | {"inputs": ["other"]}).encode()
    return SimpleNamespace(to_files=lambda: files)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cut short", "checksum"),
        ("file missing", "missing"),
        ("no card", "no complete version"),
        ("other features", "other features"),
        ("store gone", "has become empty"),
    ],
)
def test_a_bad_version_is_refused_once_and_the_old_one_serves(store, tmp_path, caplog, fault, words):
    watch, old = ModelWatch(store), store.current()
    tracker = Tracker(watch.model)
    name = store.add(for_other_features(store) if fault == "other features" else store.load())
    store.promote(name)
    folder = tmp_path / "models" / "versions" / name
    weights = folder / "weights.safetensors"
    {
        "cut short": lambda: weights.write_bytes(weights.read_bytes()[:-1]),
        "file missing": weights.unlink,
        "no card": (folder / "card.json").unlink,
        "other features": lambda: None,
        "store gone": lambda: shutil.rmtree(store.location),
    }[fault]()

    for _ in range(3):
        watch.poll()
        assert not watch.swap(tracker)

    assert (tracker.track(LATE[0]).model, watch.failed_loads) == (old, 1)
    assert [words in message for message in caplog.messages] == [True]


def test_a_version_that_is_still_being_copied_is_taken_once_it_is_whole(store, tmp_path):
    watch = ModelWatch(store)
    tracker, name = Tracker(watch.model), store.add(store.load())
    store.promote(name)
    weights = tmp_path / "models" / "versions" / name / "weights.safetensors"
    weights.rename(tmp_path / "on its way")
    watch.poll()
    (tmp_path / "on its way").rename(weights)
    watch.poll()

    assert watch.swap(tracker)
    assert (tracker.model.name, watch.failed_loads) == (name, 1)


def test_risks_for_other_episode_rules_are_refused(store, monkeypatch):
    watch, old = ModelWatch(store), store.current()
    tracker, name = Tracker(watch.model), store.add(store.load())
    store.promote(name)
    other = replace(store.load(), risk=watch.model.knowledge, rules=EpisodeRules(mastery_streak=4))
    monkeypatch.setattr(store, "load", lambda _: other)

    watch.poll()

    assert not watch.swap(tracker)
    assert (tracker.model.name, watch.model.name, watch.failed_loads) == (old, old, 1)
