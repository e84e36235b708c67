from itertools import product

import numpy as np
import pytest
import torch

from benchmarks.evaluation_mastery import estimates, pearson
from mtlkt import Event
from mtlkt.index import Index
from tests.evaluation.shared import answers, folded
from trainer.evaluation.baselines import bkt, dkt
from trainer.evaluation.baselines.attempts import Attempts
from trainer.evaluation.baselines.classifiers import Classifier, Examples, tree
from trainer.evaluation.baselines.elo import Elo, Steps
from trainer.evaluation.baselines.mean import QuestionMean, Shares
from trainer.evaluation.baselines.risks import LookupTable
from trainer.evaluation.networks import has_action_detail, problems_only
from trainer.simulator import School


def predict(model, events):
    log = folded(events)
    return model.predict(log, log.answers)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_question_mean_by_hand():
    taught = folded(answers("ada", "s", "111", question_id="a") + answers("bob", "s", "0", question_id="b"))
    model = QuestionMean(Attempts(taught, taught.answers))
    events = answers("cy", "s", "0", question_id="a") + answers("di", "s", "1", question_id="a")
    # Overall 3.5 / 5 = 0.7. The skill has (3 + 3.5) / 9, then (3 + 3.5) / 10; an unknown skill has the overall share.
    expected = [(3 + 5 * 6.5 / 9) / 8, (3 + 5 * 0.65) / 9, 0.7]
    assert predict(model, events + answers("di", "new", "1")) == pytest.approx(expected)


def test_elo_by_hand():
    model = Elo(
        Steps(student=0.4, student_skill=0.2, skill=0.1, question=0.8, practice=0.3),
        np.empty(0, np.uint64),
        np.zeros((0, 2)),
    )
    events = answers("ada", "s", "1", question_id="a") + answers("bob", "s", "0", question_id="a")
    events += answers("ada", "s", "1", question_id="b")
    bobs = sigmoid(0.05 + 0.4)  # Ada's surprise of 0.5 moved the skill and the question.
    assert predict(model, events) == pytest.approx([0.5, bobs, sigmoid(0.2 + 0.1 + 0.3 + 0.05 - 0.1 * bobs / 1.05)])


def hand_made_bkt(parameters, answered):
    key = np.ones(1, np.uint64)
    later, asked = Shares(key, np.ones(1, bool)), Shares(key, np.ones(1, bool))
    later.overall, asked.overall = 0.3, answered
    return bkt.Bkt(Index(), np.array([parameters]), later, asked)


def test_bkt_by_hand():
    model = hand_made_bkt((0.5, 0.1, 0.0, 0.2, 0.1), answered=1.0)
    events = answers("ada", "s", "1", question_id="a") + answers("ada", "s", "01", question_id="b")
    known = 9 / 11 + 2 / 11 * 0.1  # After a right answer 0.45 / 0.55, and then a chance to learn.
    expected = [0.55, known * 0.9 + (1 - known) * 0.2, 0.3, 0.55]
    assert predict(model, events + answers("bob", "s", "1")) == pytest.approx(expected)
    # Where half of the wrong first actions ask for help, an answer is right 0.55 / (0.55 + 0.225) of the time.
    assert predict(hand_made_bkt((0.5, 0.1, 0.0, 0.2, 0.1), 0.5), events)[0] == pytest.approx(0.55 / 0.775)


def test_bkts_expected_counts_equal_those_from_every_path():
    start, learn, forget, guess, slip = parameters = (0.4, 0.2, 0.1, 0.25, 0.15)
    outcomes, expected = np.array([0, 1, 0, 1]), np.zeros((5, 2))
    paths = np.array(list(product((0, 1), repeat=4)))
    right = np.where(paths, 1 - slip, guess)
    known = np.column_stack([np.full(16, start), np.where(paths[:, :-1], 1 - forget, learn)])
    weights = (np.where(paths, known, 1 - known) * np.where(outcomes, right, 1 - right)).prod(1)
    for path, weight in zip(paths, weights / weights.sum(), strict=True):
        was, now = path[:-1], path[1:]
        expected += weight * np.array(
            [
                (path[0], 1),
                ((1 - was) @ now, (1 - was).sum()),
                (was @ (1 - now), was.sum()),
                ((1 - path) @ outcomes, (1 - path).sum()),
                (path @ (1 - outcomes), path.sum()),
            ]
        )
    chains = bkt.Chains(Attempts.problems(folded(answers("ada", "s", "0101"))), Index())
    assert chains.expected_counts(np.array([parameters]))[0] == pytest.approx(expected)


def test_bkt_recovers_the_parameters_that_made_its_data():
    random, events = np.random.default_rng(0), []
    for student in range(1500):
        known = np.logical_or.accumulate(random.random(10) < [0.3, *[0.15] * 9])
        right = random.random(10) < np.where(known, 0.9, 0.2)
        events += answers(str(student), "s", "".join(map(str, right * 1)))
    model = bkt.Bkt.fit(folded(events), np.arange(len(events)), forgets=False)
    assert model.parameters[0] == pytest.approx([0.3, 0.15, 0, 0.2, 0.1], abs=0.03)


def test_mastery_follows_the_true_level_better_than_bkt_does():
    levels, found = estimates(School(students=200, days=40))
    ours = pearson(levels, found.pop("mastery"))
    best = max(pearson(levels, values) for values in found.values())
    assert ours > best > 0.35


def test_dkt_carries_its_state_from_piece_to_piece_and_keeps_students_apart(monkeypatch):
    torch.manual_seed(0)
    ada, bob = answers("ada", "s", "1101001"), answers("bob", "t", "010")
    network = dkt.Dkt(np.unique(folded(ada + bob).columns.skills)).eval()
    apart = np.concatenate([predict(network, ada), predict(network, bob)])
    monkeypatch.setattr(dkt, "PIECE", 2)
    together = predict(network, ada[:3] + bob + ada[3:])
    assert together == pytest.approx(apart[[0, 1, 2, 7, 8, 9, 3, 4, 5, 6]], abs=1e-6)
    assert len(set(together.round(6))) == 10


def test_lookup_table_by_hand():
    taught = folded(answers("ada", "s", "10") + answers("bob", "s", "11"))
    table = LookupTable(taught, np.arange(4), np.array([[1, 0], [1, 0], [0, 0], [0, 0]], bool))
    # Overall 2.5 / 5. The cells have 1 of 2 rows, 1 of 1, and none.
    assert predict(table, answers("cy", "s", "100"))[:, 0] == pytest.approx([3.5 / 7, 3.5 / 6, 0.5])


def test_a_classifier_that_saw_one_outcome_gives_its_rate():
    examples = Examples(np.arange(9.0)[:, None], np.zeros(9, bool))
    assert Classifier(tree(0), examples, examples).chances(np.zeros((2, 1))) == pytest.approx([0.05, 0.05])


def test_a_log_cut_down_to_problems_keeps_only_whether_each_was_right():
    detail = {"response_ms": 900.0, "answer": "7", "hints_available": 2}
    events = [Event("ada", "hint", "a", ("s",)), *answers("ada", "s", "011", question_id="a", **detail)]
    events.append(Event("ada", "close", skill_ids=("s",)))
    columns, kept = problems_only(folded(events))
    plain = folded([*answers("ada", "s", "01", question_id="a", attempts=1), events[-1]]).columns
    assert kept.tolist() == [0, 3, 4]
    assert columns.rows[:2].tolist() == plain.rows[:2].tolist()
    assert has_action_detail(folded(events).columns)
    assert not has_action_detail(folded(answers("ada", "s", "01")).columns)
