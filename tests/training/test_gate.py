import math

import numpy as np
import pytest

from mtlkt.records import RISKS
from trainer.periodic.gate import Scored, judge

ROWS = 30_000
PLACES = np.arange(ROWS)
RANDOM = np.random.default_rng(1)
LOGIT = RANDOM.normal(0.5, 1.2, ROWS)
LABELS = RANDOM.random(ROWS) < 1 / (1 + np.exp(-LOGIT))
NOISE = RANDOM.normal(size=ROWS)


def model(blur=0.0, shift=0.0):
    """Blurred so that it stays about calibrated."""
    kept = 1.44 / (1.44 + blur**2)
    return 1 / (1 + np.exp(-(0.5 + kept * (LOGIT - 0.5 + blur * NOISE) + shift)))


def verdict(ours, theirs, labels=LABELS, fresh_from=0, students=300):
    """Each side is the chances of (p_correct, wheelspin, stopout)."""
    places = PLACES[: len(labels)]
    candidate, current = (
        {
            name: Scored(places, labels, chances)
            for name, chances in zip(("p_correct", "wheelspin", "stopout"), side, strict=True)
        }
        for side in (ours, theirs)
    )
    return judge(candidate, current, "old", places % students, places.astype(float), places >= fresh_from)


def test_the_figures_are_those_of_hand_arithmetic():
    labels = np.tile([True, True, True, False], 100)
    found = verdict((np.full(400, 0.75), None, None), (np.full(400, 0.5), None, None), labels, students=25)

    figures = found.figures["p_correct"]
    assert (found.passed, figures["rows"], figures["students"]) == (True, 400, 25)
    assert figures["log_loss"]["current"] == pytest.approx(math.log(2))
    assert figures["log_loss"]["candidate"] == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))
    assert figures["calibration_error"]["current"] == pytest.approx(0.25)
    assert figures["calibration_error"]["candidate"] == pytest.approx(0)
    assert found.reason == "p_correct log loss 0.5623 against 0.6931"


@pytest.mark.parametrize(("place", "name"), list(enumerate(["p_correct", "wheelspin", "stopout"])))
@pytest.mark.parametrize(
    ("spoiled", "measure"),
    [(model(blur=1.0), "log loss"), (model(shift=0.2), "calibration error"), (np.full(ROWS, np.nan), "log loss")],
)
def test_one_worse_figure_of_one_prediction_is_enough_to_refuse(place, name, spoiled, measure):
    ours, theirs = [model()] * 3, [model(blur=0.6)] * 3
    assert verdict(ours, theirs).passed

    ours[place] = spoiled
    found = verdict(ours, theirs)

    assert not found.passed
    assert found.reason.startswith(f"{name} {measure}")


def test_noise_excuses_a_risk_but_never_the_log_loss_of_p_correct():
    good = model(blur=0.3)
    unlucky = good.copy()
    unlucky[0] = 0.01 if LABELS[0] else 0.99

    assert verdict((model(), unlucky, good), (good, good, good)).passed
    assert not verdict((unlucky, good, good), (good, good, good)).passed


def test_only_recent_answers_decide_who_is_better():
    early = PLACES < 20_000
    was_better, is_better = np.where(early, model(), model(0.3)), np.where(early, model(0.3), model())

    assert verdict((is_better, None, None), (was_better, None, None), fresh_from=20_000).passed
    assert not verdict((was_better, None, None), (is_better, None, None), fresh_from=20_000).passed


def test_fitting_recent_answers_that_are_all_spoiled_does_not_pass():
    labels = np.where(PLACES < 20_000, LABELS, NOISE > 0)

    found = verdict((np.full(ROWS, 0.5), None, None), (model(), None, None), labels, fresh_from=20_000)

    loss = found.figures["p_correct"]["log_loss"]
    assert loss["candidate"] < loss["current"]
    assert not found.passed
    assert found.reason.startswith("p_correct earlier log loss")


def test_new_answers_that_are_noise_promote_nothing_even_if_the_earlier_ones_are_kept():
    early = PLACES < 20_000
    labels, adapted = np.where(early, LABELS, NOISE > 0), np.where(early, model(), 0.5)

    found = verdict((adapted, None, None), (model(), None, None), labels, fresh_from=20_000)

    assert not found.passed
    assert found.reason.startswith("p_correct new log loss")


def test_an_outcome_that_never_happens_does_not_block_every_candidate():
    never, nearly = np.zeros(ROWS, bool), np.full(ROWS, 0.0005)
    for theirs in None, nearly / 2:
        ours = {"p_correct": Scored(PLACES, LABELS, model())} | dict.fromkeys(RISKS, Scored(PLACES, never, nearly))
        old = {"p_correct": Scored(PLACES, LABELS, model(1))} | dict.fromkeys(RISKS, Scored(PLACES, never, theirs))
        assert judge(ours, old, "old", PLACES % 300, PLACES, ~never).passed


def test_a_first_risk_must_beat_the_frequency_and_a_risk_may_not_vanish():
    assert verdict((model(), model(), model()), (model(0.6), None, None)).passed
    assert verdict((model(), 1 - model(), model()), (model(0.6), None, None)).reason.startswith("wheelspin log loss")
    assert verdict((model(), model(), None), (model(0.6), model(), model())).reason == "it has no stopout, and old has"


@pytest.mark.parametrize(("rows", "students"), [(0, 5), (199, 50), (5000, 4)])
def test_too_little_evidence_promotes_nothing(rows, students):
    found = verdict((model()[:rows], None, None), (model(3)[:rows], None, None), LABELS[:rows], students=students)
    assert not found.passed
    assert "too few" in found.reason
