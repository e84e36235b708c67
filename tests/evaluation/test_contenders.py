"""What every model in the registry must pass."""

from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from mtlkt import PRIOR, Tracker
from mtlkt.columns import Columns
from tests.evaluation.shared import school
from trainer.evaluation.contender import Training
from trainer.evaluation.registry import knowledge_contenders, risk_contenders
from trainer.fitting import FitSettings
from trainer.fitting.episodes import open_rows
from trainer.fitting.scores import auc

KNOWLEDGE = {each.name: each for each in knowledge_contenders("default", ablations=True)}
RISKS = {each.name: each for each in risk_contenders("default", action_detail=True)}
JUDGED = 1200  # Of the held-out events.


@cache
def training():
    return Training(Columns.of(school()[0]), FitSettings(epochs=1))


@cache
def learned(contender):
    return contender.trained_on(training()).predictor


def replayed(events):
    return training().replay(Columns.of(events))


def otherwise(event):
    """With everything changed that is known only once the student has acted."""
    later = event.timestamp + timedelta(milliseconds=1)
    correct = None if event.correct is None else not event.correct
    return replace(event, correct=correct, response_ms=event.response_ms * 9, answer="other", timestamp=later)


@cache
def futures():
    """The held-out log as it is; and at three cuts, the log with every event from there on changed, or gone."""
    events = school()[1][:JUDGED]
    whole = replayed(events)
    cuts = [int(cut) for cut in np.intersect1d(whole.answers, whole.at_risk)[[150, 301, 452]]]
    changed = {cut: replayed(events[:cut] + [otherwise(event) for event in events[cut:]]) for cut in cuts}
    return whole, [(cut, changed[cut], replayed(events[: cut + 1])) for cut in cuts]


def leaks_an_answer(predictor):
    whole, cuts = futures()
    for cut, *others in cuts:
        expected = predictor.predict(whole, whole.answers)[whole.answers <= cut]
        for other in others:
            if not np.allclose(predictor.predict(other, other.answers)[other.answers <= cut], expected, atol=1e-5):
                return True
    return False


def leaks_a_later_event(predictor):
    whole, cuts = futures()
    risks = predictor.predict(whole, whole.at_risk)
    for cut, changed, ended in cuts:
        for other, last in (changed, cut - 1), (ended, cut):
            found = predictor.predict(other, other.at_risk)[other.at_risk <= last]
            if not np.allclose(found, risks[whole.at_risk <= last], atol=1e-5):
                return True
    return False


@pytest.mark.parametrize("name", KNOWLEDGE)
def test_no_chance_depends_on_its_own_answer_or_a_later_one(name):
    assert not leaks_an_answer(learned(KNOWLEDGE[name]))


@pytest.mark.parametrize("name", RISKS)
def test_no_risk_depends_on_a_later_event(name):
    assert not leaks_a_later_event(learned(RISKS[name]))


def test_the_leak_tests_catch_a_model_that_peeks():
    class Peeks:
        def __init__(self, ahead):
            self.ahead = ahead

        def predict(self, folded, events):
            return 0.5 + 0.001 * folded.columns.rows["correct"].take(events + self.ahead, mode="clip")

    assert leaks_an_answer(Peeks(0))
    assert leaks_a_later_event(Peeks(1))
    assert not leaks_a_later_event(Peeks(0))


@pytest.mark.parametrize("name", KNOWLEDGE)
def test_every_model_of_answers_gives_probabilities_that_beat_a_coin(name):
    log = replayed(school()[1])
    chances = learned(KNOWLEDGE[name]).predict(log, log.answers)
    assert ((chances > 0) & (chances < 1)).all()
    assert auc(log.columns.rows["correct"][log.answers], chances) > 0.53
    assert learned(KNOWLEDGE[name]).predict(log, log.answers[5::7]) == pytest.approx(chances[5::7], abs=1e-5)


@pytest.mark.parametrize("name", RISKS)
def test_every_model_of_risks_gives_two_probabilities_for_each_open_row(name):
    log = replayed(school()[1])
    rows = open_rows(log, training().settings.rules)
    risks = learned(RISKS[name]).predict(log, rows.events)
    assert risks.shape == rows.labels.shape
    assert ((risks >= 0) & (risks <= 1)).all()
    assert risks.std(0).min() > 0


def test_held_out_students_get_what_the_tracker_would_give_them():
    events, fitted, (whole, _) = school()[1][:JUDGED], training().fitted, futures()
    for name, model in ("prior", PRIOR), ("mtlkt", fitted.model):
        served = Tracker(model, fitted.seed).track_many(events)
        chances = [each.p_correct for each in served if each.p_correct is not None]
        assert learned(KNOWLEDGE[name]).predict(whole, whole.answers) == pytest.approx(chances, abs=1e-5)
    risks = np.array([(each.wheelspin, each.stopout) for each in served if each.wheelspin is not None])
    assert learned(RISKS["mtlkt"]).predict(whole, whole.at_risk) == pytest.approx(risks, abs=1e-5)


def test_a_model_is_the_same_whatever_was_trained_before_it():
    whole = futures()[0]
    models = learned(KNOWLEDGE["dkt"]), KNOWLEDGE["dkt"].trained_on(training()).predictor
    assert np.array_equal(*(model.predict(whole, whole.answers) for model in models))


def test_the_papers_preset_is_its_own_source_for_the_experiments():
    contenders = risk_contenders("paper", action_detail=True)
    names = [each.name for each in contenders]
    assert len(set(names)) == len(names) == len(RISKS) - 2
    assert {each.against for each in contenders} == {None, "mtlkt"}
