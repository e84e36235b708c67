"""One suite for every model."""

import random
from dataclasses import replace
from datetime import timedelta
from threading import current_thread

import numpy as np
import pytest
import torch
from msgspec.structs import replace as changed
from numpy.testing import assert_allclose

from mtlkt import PRIOR, EpisodeRules, Model, Tracker
from mtlkt.networks.files import networks_of
from mtlkt.networks.window import PAD
from tests.core.logs import cut, messy_log, numbers, run
from trainer.fitting.episodes import open_rows
from trainer.fitting.knowledge import PLANS, plan_steps
from trainer.fitting.sequences import Episodes

SEEDS = range(1, 4)
trained = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.mark.parametrize("seed", SEEDS)
def test_any_cutting_into_batches_gives_the_same_output(model, seed):
    log = messy_log(seed)
    whole, whole_tracker = run(model, [log])
    pieces, tracker = run(model, cut(log, seed))

    assert_allclose(numbers(pieces), numbers(whole), atol=1e-5)
    assert [a for a in tracker.alerts if a.outcome] != []
    assert [changed(a, risk=0) for a in tracker.alerts] == [changed(a, risk=0) for a in whole_tracker.alerts]
    assert max(p.sequence for p in whole) > 200  # The window has slid, and ids have been sealed.


def test_one_step_at_a_time_equals_the_whole_sequence(model):
    log = messy_log(4, size=400)
    assert_allclose(numbers(run(model, ([e] for e in log))[0]), numbers(run(model, [log])[0]), atol=1e-5)


@trained
def test_threads_share_a_large_batch_and_change_no_number(models, preset, monkeypatch):
    network, log, names = models[preset].knowledge, messy_log(4), set()
    alone, read = numbers(run(models[preset], [log])[0]), network.read
    monkeypatch.setattr(network, "blocks_at_once", 4)
    monkeypatch.setattr(network, "read", lambda *given: names.add(current_thread().name) or read(*given))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    assert_allclose(numbers(run(models[preset], [log])[0]), alone, atol=1e-5)
    assert {name.partition("_")[0] for name in names} == {"inference"}


@trained
def test_training_computes_for_a_row_what_serving_computes(models, fitted, preset, training_log):
    model, chance = models[preset], np.random.default_rng(1)
    knowledge, risk = networks_of(model)
    current = fitted[preset].last_pass
    served = numbers(run(model, cut([training_log[i] for i in current.order], 1))[0])

    seen = 0
    with torch.no_grad():
        for blocks in plan_steps(current, PLANS[preset], chance):
            chances = knowledge.read(current.folded, blocks).logit.sigmoid().numpy()
            assert_allclose(chances[blocks != PAD], served[blocks[blocks != PAD], 1], atol=1e-5)
            seen += (blocks != PAD).sum()
        episodes = Episodes(current, open_rows(current.folded, EpisodeRules()))
        logits, _, places = episodes.run(risk, episodes.validation)
    assert seen == len(current.training_answers)
    at_risk = current.folded.at_risk
    events = dict(zip(current.folded.out.results["actions_end"][at_risk] - 1, at_risk, strict=True))
    assert len(places) > 50
    assert_allclose(risk.risks(logits), served[[events[place] for place in places], 2:4], atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_its_time_and_its_hints_change_no_p_correct_up_to_its_own(model, seed):
    log = messy_log(seed, size=260, students=2)
    before = numbers(run(model, [log])[0])
    for place in random.Random(seed).sample([i for i in range(30, 230) if log[i].action == "answer"], 5):
        old, edited = log[place], list(log)
        edited[place] = changed(
            old,
            correct=not old.correct,
            response_ms=999_000.0,
            hints=None if old.hints else 5,
            attempts=None if old.attempts else 6,
            answer="another",
            timestamp=old.timestamp and old.timestamp + timedelta(seconds=3),  # Within the same half hour.
        )
        after = numbers(run(model, [edited])[0])

        assert_allclose(after[:place], before[:place], atol=1e-6)  # No risk or mastery sees a later event either.
        assert after[place, 1] == pytest.approx(before[place, 1], abs=1e-6)
        assert np.nanmax(abs(after[place + 1 :, 1] - before[place + 1 :, 1])) > 1e-3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_repeated_event_changes_nothing(model, seed):
    log, chance = messy_log(seed), random.Random(seed)
    sent, firsts = [], []  # What is sent, and for each the place in the log of its first sending.
    for place in range(len(log)):
        for again in (place, chance.randint(0, place), max(0, place - 1))[: chance.choice([1, 1, 2, 3])]:
            if log[again].event_id or not firsts or again > max(firsts):
                sent.append(log[again])
                firsts.append(again)

    assert len(sent) > 1.4 * len(log)
    assert_allclose(numbers(run(model, cut(sent, seed))[0]), numbers(run(model, [log])[0])[firsts], atol=1e-5)


@trained
def test_a_new_model_gives_what_a_replay_with_it_gives(models, preset):
    log = messy_log(5)
    _, tracker = run(models["default" if preset == "paper" else "paper"], cut(log[:200], 5))
    tracker.use(PRIOR)
    tracker.track_many(log[200:300])
    tracker.use(Model.from_files("new", models[preset].to_files()))

    assert_allclose(numbers(tracker.track_many(log[300:])), numbers(run(models[preset], [log])[0][300:]), atol=1e-5)


@trained
def test_a_stored_model_predicts_what_the_trained_one_did(fitted, preset):
    model, log = fitted[preset].model, messy_log(6, size=200)
    stored = Model.from_files("stored", model.to_files())

    assert_allclose(numbers(run(stored, [log])[0]), numbers(run(model, [log])[0]), atol=1e-6)
    assert (stored.thresholds, stored.knowledge.tasks) == (model.thresholds, model.knowledge.tasks)


@trained
def test_serving_costs_one_step_an_action_and_risks_hold_after_200(models, preset, monkeypatch):
    model = Model.from_files(preset, models[preset].to_files())
    rows, forward = [], model.risk.network.forward
    monkeypatch.setattr(
        model.risk.network, "forward", lambda numbers, *rest: rows.append(len(numbers)) or forward(numbers, *rest)
    )
    hint, tracker = {"student_id": "s", "action": "hint", "question_id": "q1"}, Tracker(model)
    risks = numbers([tracker.track(hint) for _ in range(205)])[:, 2:4]

    assert rows == [1] * 200
    assert (risks[199:] == risks[199]).all()
    assert_allclose(numbers(Tracker(models[preset]).track_many([hint] * 205))[:, 2:4], risks, atol=1e-5)


def test_mastery_does_not_depend_on_the_model_and_follows_the_answer(model):
    log = messy_log(7, size=1200)
    predictions = run(model, [log])[0]
    assert [p.mastery for p in predictions] == [p.mastery for p in run(PRIOR, [log])[0]]

    last, moves = {}, set()
    for prediction in (p for p in predictions if p.action != "close"):
        for skill, mastery in prediction.mastery.items():
            old = last.get((prediction.student_id, skill), mastery)
            moves.add((bool(prediction.correct), np.sign(mastery - old)))
            last[prediction.student_id, skill] = mastery
    assert moves == {(True, 1), (True, 0), (False, 0), (False, -1)}


@trained
def test_each_alert_is_raised_once_an_episode_and_in_time(models, preset):
    log = messy_log(8)
    alerts = run(replace(models[preset], thresholds=(0.0, 0.0)), cut(log, 8))[1].alerts
    raised = [(a.kind, a.student_id, a.began) for a in alerts if a.kind != "outcome"]

    assert len(raised) == len(set(raised)) > 40
    assert all(a.sequence == a.began for a in alerts if a.kind != "outcome")
    assert all(a.alerted == ("wheelspin", "stopout") for a in alerts if a.kind == "outcome")
