import fcntl
import random
from copy import copy

import numpy as np
import pytest
from msgspec.structs import replace

import trainer.fitting
from mtlkt import Tracker
from mtlkt.columns import Columns
from mtlkt.events import Event
from tests.training.logs import EARLY, LATE, MemoryLog, new_trainer
from trainer.fitting import is_validation
from trainer.periodic.rounds import Limits
from trainer.store import ModelStore


@pytest.fixture(scope="module")
def fitted():
    return trainer.fitting.fit(EARLY + LATE, trainer.fitting.FitSettings(epochs=4))


@pytest.fixture
def fits(fitted, monkeypatch):
    """Fitting always gives that good model. Notes what it was asked; `meanwhile` runs in the middle of it."""

    class Fits(list):
        def meanwhile(self):
            pass

        def __call__(self, columns, settings, **options):
            self.append({"columns": columns, "settings": settings, **options})
            self.meanwhile()
            result, ids = copy(fitted), columns.rows["id"]
            by_id = np.argsort(ids)
            order = by_id[np.searchsorted(ids[by_id], fitted.last_pass.folded.columns.rows["id"])]
            result.last_pass = copy(fitted.last_pass)
            result.last_pass.order = order
            return result

    monkeypatch.setattr(trainer.fitting, "fit", fits := Fits())
    return fits


def whole_log(**options):
    return MemoryLog(**options).add(EARLY + LATE)


def spoiled(events, chosen):
    dice = random.Random(0)
    return [
        replace(event, correct=dice.random() < 0.2) if spoil and event.action == "answer" else event
        for event, spoil in zip(events, chosen, strict=True)
    ]


def test_the_first_version_takes_over_from_the_prior_and_keeps_its_verdict(first_round, store):
    _, result = first_round
    card = store.card(store.current())

    assert (result.outcome, result.version) == ("promoted", card.name)
    assert (card.verdict.passed, card.verdict.against, card.parent, card.seed) == (True, "prior", None, None)
    assert card.data["events"] == card.data["new_events"] == len(EARLY)
    # Only validation students are judged.
    rows = Columns.of(event for event in EARLY if event.action == "answer").rows
    assert card.verdict.figures["p_correct"]["rows"] == is_validation(rows["student"]).sum()


def test_a_later_round_reads_what_is_new_starts_from_the_weights_and_grows_the_tables(store, tmp_path):
    first, log = store.load(), whole_log()

    result = new_trainer(log, tmp_path).round()

    card, second = store.card(result.version), store.load()
    assert (result.outcome, second.name, card.parent) == ("promoted", card.name, first.name), result
    assert log.served == card.data["new_events"] == len(LATE)
    before, after = (set(model.knowledge.vocabulary.questions.hashes.tolist()) for model in (first, second))
    assert before < after
    assert first.risk is None  # No episode was two weeks old.
    assert second.risk is not None
    # Before its first step it is about as good as the first version, which random weights are not.
    untouched = card.figures["knowledge"]["curve"][0]["validation"]
    assert untouched == pytest.approx(card.verdict.figures["p_correct"]["log_loss"]["current"], abs=0.01)


@pytest.mark.parametrize("whose", ["training students'", "everyone's"])
def test_a_candidate_trained_on_spoiled_labels_is_refused(store, tmp_path, whose):
    first, held_out = store.current(), is_validation(Columns.of(LATE).rows["student"])
    log = MemoryLog().add(EARLY + spoiled(LATE, ~held_out | (whose == "everyone's")))
    rounds = new_trainer(log, tmp_path, risks=False)

    result = rounds.round()

    assert (result.outcome, store.current()) == ("refused", first)
    assert store.card(result.version).verdict.reason == result.reason
    assert rounds.round().outcome == "skipped"  # The same data would only lose again.


def test_a_round_waits_for_enough_new_events_even_without_its_cache(store, tmp_path):
    log = MemoryLog().add(EARLY + LATE[:1999])
    for cache in "cache", "thrown away":
        assert new_trainer(log, tmp_path, cache).round().reason == "1,999 new events, and a round needs 2,000"
    assert len(store.names()) == 1


def test_a_log_with_nothing_to_learn_from_is_skipped(tmp_path):
    log = MemoryLog().add([Event("a", "hint", "q")] * 5)
    result = new_trainer(log, tmp_path, limits=Limits(least_new_events=1)).round()
    assert result.outcome == "skipped"
    assert "0 answers" in result.reason


def test_a_round_takes_no_more_than_its_limit(tmp_path):
    result = new_trainer(whole_log(), tmp_path, limits=Limits(most_events=4000), epochs=1, risks=False).round()
    data = ModelStore(tmp_path / "models").card(result.version).data
    assert 3600 < data["events"] <= 4000
    assert data["log_events"] == len(EARLY + LATE)


def test_a_rollback_holds_until_it_is_released(store, tmp_path, fits):
    rounds = new_trainer(whole_log(), tmp_path)
    store.rollback()
    assert (rounds.round().outcome, store.current(), fits) == ("skipped", None, [])

    store.release()
    assert rounds.round().version == store.current() is not None


def test_a_rollback_during_a_round_holds_too(store, tmp_path, fits):
    fits.meanwhile = store.rollback
    result = new_trainer(whole_log(), tmp_path).round()
    assert (result.outcome, store.current(), store.pointer().held) == ("superseded", None, True)


def test_of_two_trainers_at_once_the_slower_promotes_nothing(store, tmp_path, fits):
    first, quicker = store.current(), []

    def other_trainer():
        fits.meanwhile = lambda: None
        quicker.append(new_trainer(whole_log(), tmp_path, "other cache").round())

    fits.meanwhile = other_trainer
    slower = new_trainer(whole_log(), tmp_path).round()

    assert (quicker[0].outcome, slower.outcome) == ("promoted", "superseded")
    assert (store.current(), store.pointer().earlier[0]) == (quicker[0].version, first)


def test_trainers_that_share_a_cache_take_turns(store, tmp_path):
    with (tmp_path / "cache" / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another trainer" in new_trainer(whole_log(), tmp_path).round().reason


def test_a_version_inherits_the_seed_and_the_settings_and_trains_on_the_states_seed(store, tmp_path, fits, fitted):
    settings = {"alert_precision": 0.7, "seed": 5, "device": "cuda"}
    seeded = store.add(store.load(), fitted.seed, settings=settings)
    store.promote(seeded)
    other_seed = Tracker().statistics.to_seed(np.array([7], np.uint64))

    name = new_trainer(whole_log(seed=other_seed.to_bytes()), tmp_path, seed=9).round().version

    used = fits[0]["settings"]
    assert (used.alert_precision, used.seed, used.device) == (0.7, 9, "auto")
    assert fits[0]["seed"].event_ids.tolist() == [7]
    assert store.card(name).seed == seeded
    assert store.seed(name).to_bytes() == fitted.seed.to_bytes()


def test_a_damaged_version_and_a_damaged_cache_do_not_stop_the_rounds(store, tmp_path, fits):
    (tmp_path / "models" / "versions" / store.current() / "weights.safetensors").write_bytes(b"?")
    (tmp_path / "cache" / "log.sqlite").write_bytes(b"?" * 5000)

    result = new_trainer(whole_log(), tmp_path).round()

    assert (result.outcome, store.card(result.version).verdict.against) == ("promoted", "prior")
    assert len(fits[0]["columns"]) == len(EARLY + LATE)
