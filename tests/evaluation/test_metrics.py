import numpy as np
import pytest
from sklearn import metrics as sk

from mtlkt import Event
from tests.evaluation.shared import answers, folded
from trainer.evaluation.alerts import kept_promise, trade_off
from trainer.evaluation.baselines.attempts import sums_before
from trainer.evaluation.contender import Contender
from trainer.evaluation.metrics import Sample, best_kappa_threshold, estimate, resample
from trainer.evaluation.pool import calibration_curve, roc_curve, score
from trainer.evaluation.risks import flag, slices_of
from trainer.fitting.thresholds import Warnings

ORACLES = {
    "auc": sk.roc_auc_score,
    "accuracy": lambda labels, chances: sk.accuracy_score(labels, chances >= 0.5),
    "rmse": sk.root_mean_squared_error,
    "log_loss": sk.log_loss,
}


def some_rows(rows=600, students=40):
    random = np.random.default_rng(0)
    chances = random.uniform(0.05, 0.95, rows).round(1).clip(0.05, 0.95)  # With many ties.
    return Sample(resample(students, 0), random.integers(students, size=rows), random.random(rows) < chances), chances


def drawn(sample, column):
    """The rows of a resample, each as often as its student was drawn."""
    return np.arange(len(sample.labels)).repeat(sample.draws[sample.students, column].astype(int))


@pytest.mark.parametrize("metric", ORACLES)
def test_metric_equals_scikit_learns_on_the_rows_and_on_resamples(metric):
    sample, chances = some_rows()
    values = getattr(sample, metric)(chances)
    assert values[0] == pytest.approx(ORACLES[metric](sample.labels, chances))
    for column in (1, 7, 500):
        rows = drawn(sample, column)
        assert values[column] == pytest.approx(ORACLES[metric](sample.labels[rows], chances[rows]))
    assert len(set(values[:10])) > 5


def test_kappa_equals_scikit_learns():
    sample, chances = some_rows()
    for column in (0, 3):
        rows = drawn(sample, column)
        expected = sk.cohen_kappa_score(sample.labels[rows], chances[rows] > 0.7)
        assert sample.kappa(chances > 0.7)[column] == pytest.approx(expected)


def test_the_threshold_is_the_one_with_the_best_kappa():
    sample, chances = some_rows()
    best = max(np.unique(chances), key=lambda at: sk.cohen_kappa_score(sample.labels, chances >= at))
    assert best_kappa_threshold(sample.labels, chances) == best
    assert best_kappa_threshold(np.zeros(4, bool), chances[:4]) is None


def test_rows_are_flagged_by_the_validation_rows_threshold_for_their_risk_and_slice():
    labels = np.array([[0, 0], [1, 0], [0, 0], [1, 0]], bool)
    tuning = np.array([0.1, 0.2, 0.6, 0.8]).repeat(2).reshape(4, 2)
    slices = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 1, 0]], bool)
    flags = flag(labels, tuning, slices, np.array([[0.15, 0.9], [0.7, 0.9], [0.8, 0.9]]))
    assert flags[:, 0, 1:].T.tolist() == [[0, 1, 1], [0, 0, 1], [-1, -1, -1]]  # At 0.2, at 0.8, and with no rows.
    assert (flags[:, 1] == -1).all()  # No validation student stopped out.


def test_calibration_error_by_hand():
    # Ten bins of two rows, of which one is right: the gaps are 0.45, 0.35, ..., 0.45, and their mean is 0.25.
    chances, labels = np.arange(0.05, 1, 0.1).repeat(2), np.tile([True, False], 10)
    error = estimate(Sample(resample(20, 0), np.arange(20), labels).calibration_error(chances))
    assert error["value"] == pytest.approx(0.25)
    assert error["low"] < 0.25 < error["high"]
    assert calibration_curve(labels, chances) == {"predicted": pytest.approx(chances[::2]), "observed": [0.5] * 10}


def test_the_interval_is_as_wide_as_the_number_of_students_warrants_however_many_rows_each_has():
    students = np.arange(400).repeat(50)
    interval = estimate(Sample(resample(400, 1), students, students % 2 == 0).accuracy(np.ones(len(students))))
    # 2 * 1.96 * sqrt(0.25 / 400) = 0.098, which 500 resamples find to within 0.004 or so. Rows would give 0.014.
    assert interval["high"] - interval["low"] == pytest.approx(0.098, abs=0.012)
    assert interval["low"] < interval["value"] == 0.5 < interval["high"]


def test_a_difference_is_taken_within_each_resample_and_a_small_slice_gets_no_figures():
    sample, chances = some_rows()
    contenders = [Contender("a", "", "ours", "", None), Contender("b", "", "baseline", "", None, against="a")]

    def measure(name):
        return {"auc": sample.auc(chances if name == "a" else chances**2)}

    scores = score(sample, contenders, measure)["models"]["b"]
    assert scores["auc"]["high"] - scores["auc"]["low"] > 0.03
    assert scores["auc_difference"] == {"value": 0, "low": 0, "high": 0}
    assert score(sample.take(sample.students < 4), contenders, measure)["models"] is None


def test_roc_curve_is_scikit_learns():
    sample, chances = some_rows()
    false, true, _ = sk.roc_curve(sample.labels, chances, drop_intermediate=False)
    curve = roc_curve(sample.labels, chances)
    assert (curve["false_positive_rate"], curve["true_positive_rate"]) == (pytest.approx(false), pytest.approx(true))


def test_alerts_promised_and_got_by_hand():
    # Fold 0 has a true alert 4 problems ahead, a false one and a miss. Fold 1 has a true alert 1 ahead.
    episodes, folds = np.array([0, 0, 0, 1, 2, 3]), np.array([0, 0, 0, 0, 0, 1])
    labels, over, leads = np.array([1, 1, 1, 0, 1, 1], bool), np.array([0, 1, 1, 1, 0, 1]), np.array([5, 4, 3, 2, 6, 1])
    rows = Sample(resample(4, 0), episodes, labels)
    kept = kept_promise(Warnings(episodes, labels, over, leads), rows, folds, [{"precision": 0.5}, {"precision": 0.8}])
    assert [fold["got"] for fold in kept["folds"]] == [
        {"alerts": 2, "precision": 0.5, "recall": 0.5, "lead_problems": 4},
        {"alerts": 1, "precision": 1, "recall": 1, "lead_problems": 1},
    ]
    assert (kept["precision"]["value"], kept["recall"]["value"]) == pytest.approx((2 / 3, 2 / 3))
    assert (kept["alerts"], kept["lead_problems"], kept["promised_precision"]) == pytest.approx((3, 2.5, 0.6))


def test_the_trade_off_runs_from_the_fewest_alerts_worth_judging_to_all():
    risks = np.linspace(1, 0.01, 100)
    points = trade_off(Warnings(np.arange(100), np.arange(100) < 25, risks, np.full(100, 3)))
    assert [points[0][key] for key in ("alerts", "precision", "recall")] == [20, 1, 0.8]
    assert [points[-1][key] for key in ("alerts", "precision", "recall")] == [100, 0.25, 1]


def test_after_a_number_of_problems_means_that_problems_first_action():
    events = [Event("ada", "hint", "q1", ("s",)), *answers("ada", "s", "01", question_id="q1")]
    for question in "q2", "q3":
        events += answers("ada", "s", "01", question_id=question)
    slices = slices_of(folded(events), np.arange(7))
    assert [column.nonzero()[0].tolist() for column in slices.T] == [list(range(7)), [0], [5], []]


def test_sums_before_leave_out_the_row_itself():
    assert sums_before(np.array([7, 3, 7, 7, 3]), np.array([1, 10, 2, 4, 20])).tolist() == [0, 0, 1, 3, 10]
