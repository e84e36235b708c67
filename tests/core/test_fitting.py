import json

import numpy as np
import pytest
import safetensors.numpy
import torch
from msgspec.structs import replace as changed

from mtlkt import PRIOR, BadModel, EpisodeRules, Model, MtlktError, Tracker
from mtlkt.columns import Columns
from mtlkt.networks.config import ABLATIONS
from mtlkt.networks.paper import positions
from tests.core.logs import event, messy_log, numbers, run
from trainer.fitting import FitSettings, TooLittleData, fit, is_validation
from trainer.fitting.log import fold_all
from trainer.fitting.scores import auc, calibration_error
from trainer.fitting.tasks import GradNorm, choose_second_task
from trainer.fitting.thresholds import Warnings
from trainer.simulator import School, simulate

QUICK = FitSettings(epochs=1, risks=False, device="cpu")


@pytest.fixture(scope="module")
def school():
    """Training and test students."""
    events = simulate(School(students=500, days=30)).events
    return [[e for e in events if (int(e.student_id[-4:]) % 2 == 0) == even] for even in (True, False)]


def auc_of(model, seed, log):
    answered = [p for p in run(model, [log], seed)[0] if p.p_correct is not None]
    return auc(np.array([p.correct for p in answered]), np.array([p.p_correct for p in answered]))


def test_training_beats_the_prior_on_new_students(school):
    result = fit(school[0], FitSettings(epochs=3))
    assert auc_of(result.model, result.seed, school[1]) > auc_of(PRIOR, result.seed, school[1]) + 0.005
    assert result.figures["validation"]["wheelspin"]["auc"] > 0.7


@pytest.mark.parametrize("preset", ["prior", "default", "paper"])
def test_with_the_labels_shuffled_there_is_nothing_to_predict(school, preset):
    chance, logs = np.random.default_rng(0), []
    for log in school[0][:8000], school[1]:
        answers = [e for e in log if e.action == "answer"]
        labels = chance.permutation([e.correct for e in answers]).tolist()
        logs.append([changed(e, correct=label) for e, label in zip(answers, labels, strict=True)])
    model = PRIOR if preset == "prior" else fit(logs[0], changed(QUICK, preset=preset)).model
    assert auc_of(model, None, logs[1]) == pytest.approx(0.5, abs=0.01)


def test_a_tiny_log_with_no_validation_student_is_not_learnt_by_heart(school):
    held_out = is_validation(Columns.of(school[0]).rows["student"])
    few = sorted({e.student_id for e, out in zip(school[0], held_out, strict=True) if not out})[:4]
    result = fit([e for e in school[0] if e.student_id in few], FitSettings(risks=False))
    assert auc_of(result.model, result.seed, school[1]) > auc_of(PRIOR, result.seed, school[1]) - 0.003


def test_training_is_repeatable_from_a_seed(training_log):
    first, again, other = (
        fit(training_log, changed(QUICK, risks=True, seed=seed)).model.to_files() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_validation_students_are_never_trained_on(training_log):
    held_out = is_validation(Columns.of(training_log).rows["student"])
    spoiled = [
        changed(e, response_ms=1.0, correct=e.correct and False) if out else e
        for e, out in zip(training_log, held_out, strict=True)
    ]
    curves = [fit(log, changed(QUICK, epochs=2)).figures["knowledge"]["curve"] for log in (training_log, spoiled)]

    assert [point["training"] for point in curves[0]] == [point["training"] for point in curves[1]]
    assert curves[0][1]["validation"] != curves[1][1]["validation"]


@pytest.mark.parametrize(("preset", "ablation"), [(preset, name) for preset in ABLATIONS for name in ABLATIONS[preset]])
def test_each_ablation_trains_is_stored_and_differs(preset, ablation, monkeypatch):
    monkeypatch.setattr("trainer.fitting.knowledge.FULL_RATE_ANSWERS", 1)
    log = [e for e in messy_log(0, size=500, students=8) if not is_validation(Columns.of([e]).rows["student"])]
    whole, ablated = (fit(log, changed(QUICK, preset=preset, ablation=name)).model for name in (None, ablation))
    chances = [
        numbers(run(Model.from_files("m", model.to_files()), [log[:100]])[0])[:, 1] for model in (whole, ablated)
    ]
    assert np.nanmax(abs(chances[0] - chances[1])) > 1e-6


def test_a_warm_start_keeps_its_rows_and_gives_new_ids_theirs(fitted, training_log):
    more = [event(f"n{i}", question_id="new", skill_ids=["new"], correct=i % 3 == 0) for i in range(150)]
    old = fitted["default"].model
    new = fit(
        training_log + more, QUICK, start=old, fresh=np.arange(len(training_log) + 150) >= len(training_log)
    ).model
    for ids in ("questions", "skills"):
        before, after = (getattr(model.knowledge.vocabulary, ids).hashes.tolist() for model in (old, new))
        assert after[:-1] == before


def test_few_episodes_give_a_working_version_with_null_risks_and_the_reason():
    result = fit(messy_log(1, size=200), FitSettings(epochs=1))
    prediction = Tracker(Model.from_files("m", result.model.to_files())).track(event(question_id="q1", correct=False))
    assert "finished episodes" in result.figures["risks"]["reason"]
    assert (0 < prediction.p_correct < 1, prediction.wheelspin, prediction.stopout) == (True, None, None)


@pytest.mark.parametrize("size", [0, 20])
def test_a_log_too_small_to_learn_from_says_so(size):
    with pytest.raises(TooLittleData, match="at least 50"):
        fit(messy_log(1, size=size))


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_gets_one_line(device):
    with pytest.raises(MtlktError, match=f"^cannot train on device '{device}': [^\n]*$"):
        fit([], FitSettings(device=device))


def edited(files, name, change):
    if name == "model.json":
        return files | {name: json.dumps(json.loads(files[name]) | change).encode()}
    arrays = safetensors.numpy.load(files[name])
    return files | {name: safetensors.numpy.save(arrays | {key: edit(arrays[key]) for key, edit in change.items()})}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: f | {"weights.safetensors": f["weights.safetensors"][:-5]}, "damaged"),
        (lambda f: {"model.json": f["model.json"]}, "lacks 'weights.safetensors'"),
        (lambda f: f | {"model.json": b"{"}, "damaged"),
        (lambda f: edited(f, "model.json", {"format": 99}), "format 99"),
        (lambda f: edited(f, "model.json", {"inputs": ["shoe_size"]}), "other features"),
        (lambda f: edited(f, "weights.safetensors", {"knowledge.gains": lambda a: a * np.nan}), "not a number"),
        (lambda f: edited(f, "weights.safetensors", {"phi.neighbours": lambda a: a + 99}), "Phi does not fit"),
        (lambda f: edited(f, "weights.safetensors", {"knowledge.skills": lambda a: a[:2]}), "size mismatch"),
    ],
)
def test_a_damaged_model_is_refused(models, damage, message):
    with pytest.raises(BadModel, match=message):
        Model.from_files("v1", damage(models["default"].to_files()))


def test_the_second_task_is_the_one_most_strongly_correlated_with_difficulty():
    # Shares right: 0.2, 0.4, 0.6, 0.8. Hints fall in step with them; the skills' shares are 0.3, 0.3, 0.7, 0.7.
    log = [
        event(
            f"s{i}",
            question_id=f"q{q}",
            skill_ids=[f"k{q // 2}"],
            correct=i < 2 * q + 2,
            hints=3 - q,
            attempts=1 + q % 2,
        )
        for q in range(4)
        for i in range(10)
    ]
    folded = fold_all(Columns.of(log), EpisodeRules())
    assert choose_second_task(folded, folded.answers) == {
        "second_task": "hints",
        "correlations": {
            "skill_difficulty": 0.8944,
            "time": None,
            "hints": -1.0,
            "attempts": 0.4472,
        },  # 2 and 1 / sqrt(5)
    }


def test_gradnorm_weighs_the_tasks_so_that_their_gradients_match():
    shared = torch.ones(1, requires_grad=True)
    balance = GradNorm([shared], torch.device("cpu"))
    for _ in range(200):
        balance.balance(torch.cat([3 * shared, shared]))
    assert balance.weights.tolist() == pytest.approx([0.5, 1.5], abs=0.03)  # 3 * 0.5 = 1 * 1.5, and they sum to 2.


def test_gradnorm_favours_the_task_that_learns_more_slowly():
    shared = torch.zeros(1, requires_grad=True)
    balance = GradNorm([shared], torch.device("cpu"))
    for losses in [[1.0, 1.0]] + [[0.2, 0.8]] * 200:
        balance.balance(shared + torch.tensor(losses))
    assert balance.weights.tolist() == pytest.approx([0.4, 1.6], abs=0.03)  # Each loss's ratio over their mean.


def test_positions_are_sines_and_cosines():
    assert positions(4)[3].tolist() == pytest.approx([np.sin(3), np.cos(3), np.sin(0.03), np.cos(0.03)], abs=1e-6)


def test_the_threshold_is_the_lowest_that_keeps_the_precision():
    # 100 episodes of two rows; the second peaks at 1.00, 0.99, ... The first 30 and the last 10 come true.
    peaks, true = 1 - np.arange(100) / 100, (np.arange(100) < 30) | (np.arange(100) >= 90)
    warnings = Warnings(
        np.arange(200) // 2, true.repeat(2), np.stack([peaks / 2, peaks], 1).ravel(), np.tile([5, 2], 100)
    )

    # At 0.51, 30 of 50 come true, and their risks average 0.755. At 0.50, 30 of 51 and (38.25 - 0.5) / 51: 0.664.
    promise = warnings.promise(0.67)
    assert [promise[key] for key in ("threshold", "came_true", "precision")] == pytest.approx([0.51, 0.6, 0.6775])
    found = warnings.at(0.4075)  # The first rows of 19 episodes are over it too.
    assert (found["alerts"], found["precision"], found["recall"]) == (60, 0.5, 0.75)
    assert found["lead_problems"] == pytest.approx((19 * 5 + 11 * 2) / 30)
    assert Warnings(np.arange(100), ~true, peaks, np.zeros(100)).promise(0.9) is None


def test_calibration_error_by_hand():
    # Ten bins of two, each with one right answer: the gaps from 0.5 are 0.45, 0.35, ... 0.45, with a mean of 0.25.
    assert calibration_error(np.tile([0, 1], 10), (np.arange(10) / 10 + 0.05).repeat(2)) == pytest.approx(0.25)
