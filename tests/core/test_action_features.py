"""Each feature of the risk models' rows, against sequences worked by hand."""

from math import log

import numpy as np
import pytest

from mtlkt import EpisodeRules
from mtlkt.columns import Columns
from mtlkt.networks.steps import FEATURES, action_features
from tests.core.logs import answers, event
from trainer.fitting.log import fold_all
from trainer.fitting.sequences import count_typed_answers

A, H, B, S = 1, 2, 3, 4  # Answer, hint, bottom-out hint and scaffold, as digits of a history.


def features(before, episode):
    """The features of `episode`, with typed answers counted in `before`, to within their stored precision."""
    folded = fold_all(Columns.of(before + episode), EpisodeRules())
    actions, places = folded.desk.actions.items, folded.out.results["actions_end"].astype(np.int64) - 1
    rows = action_features(actions, places[len(before) :], count_typed_answers(actions[places[: len(before)]]))
    found = {name: pytest.approx(column.tolist(), abs=1e-3) for name, column in zip(FEATURES, rows.T, strict=True)}
    return found | {"history": [np.base_repr(code, 5) for code in actions["history"][places[len(before) :]]]}


def act(action, question="q1", student="s", **fields):
    return event(student, action=action, question_id=question, skill_ids=["k"], hints_available=3, **fields)


@pytest.fixture(scope="module")
def worked():
    before = [
        act("answer", student="x", correct=False, answer="12"),
        act("answer", student="x", correct=True, answer="7"),
        act("answer", student="y", correct=False, answer="12"),
        act("answer", student="z", correct=True, answer="7"),
    ]
    episode = [
        act("answer", correct=False, answer=" 12"),
        act("hint"),
        act("hint"),
        act("answerhint"),
        act("answer", correct=True, answer="7"),
        act("scaffold", "q2"),
        act("answer", "q2", correct=False, answer="99"),
    ]
    return features(before, episode)


def test_the_action_and_its_correctness(worked):
    assert worked["is_answer"] == [1, 0, 0, 0, 1, 0, 1]
    assert worked["is_hint"] == [0, 1, 1, 0, 0, 0, 0]
    assert worked["is_answerhint"] == [0, 0, 0, 1, 0, 0, 0]
    assert worked["is_scaffold"] == [0, 0, 0, 0, 0, 1, 0]
    assert worked["is_right"] == [0, 0, 0, 0, 1, 0, 0]
    assert worked["is_wrong"] == [1, 0, 0, 0, 0, 0, 1]
    assert worked["is_ungraded"] == [0, 1, 1, 1, 0, 1, 0]


def test_the_counts_and_the_hints_used(worked):
    assert worked["attempt_count"] == [1, 1, 1, 1, 2, 0, 1]
    assert worked["hint_count"] == [0, 1, 2, 3, 3, 0, 0]
    assert worked["problem_count"] == [1, 1, 1, 1, 1, 2, 2]
    assert worked["used_penultimate_hint"] == [0, 0, 1, 1, 1, 0, 0]
    assert worked["used_bottom_out_hint"] == [0, 0, 0, 1, 1, 0, 0]


def test_the_current_action_and_the_three_before_it_in_the_problem(worked):
    expected = [[A], [A, H], [A, H, H], [A, H, H, B], [H, H, B, A], [S], [S, A]]
    assert worked["history"] == ["".join(map(str, actions)) for actions in expected]


def test_the_probability_of_the_action(worked):
    # (such actions so far + 1) / (all actions + 4). Others gave 3 first answers and 1 later one.
    assert worked["probability_action"] == [5 / 8, 1 / 9, 2 / 10, 1 / 11, 6 / 12, 1 / 13, 7 / 14]
    assert worked["probability_action_action_count"] == [4 / 7, 1 / 5, 2 / 6, 1 / 7, 2 / 8, 1 / 8, 3 / 9]


def test_the_probability_of_the_typed_answer(worked):
    # (such answers + 0.5) / (all answers + 1). "12" came twice first; "7" once first and once later.
    assert worked["probability_answer"] == [2.5 / 5, 0, 0, 0, 2.5 / 5, 0, 0.5 / 5]
    assert worked["probability_answer_action_count"] == [2.5 / 4, 0, 0, 0, 1.5 / 2, 0, 0.5 / 2]
    assert worked["log_likelihood_cumulative_answer"] == [log(0.5)] * 4 + [2 * log(0.5), 0, log(0.1)]


def test_time_is_a_z_score_of_log_time_and_a_short_gap_stands_in_for_it():
    # log(1 + seconds) is log 2 and log 8: the mean is log 4, and the deviation log 2.
    before = [act("answer", student=str(ms), correct=False, response_ms=ms) for ms in (1000, 7000)]
    assert features(before, [act("hint", response_ms=15_000)])["normalized_time"] == [2]
    assert features(before, [act("hint", at=0), act("hint", at=1801), act("hint", at=1802)])["normalized_time"] == [
        0,
        0,
        -1,
    ]


def test_totals_stand_for_the_actions_of_a_problem():
    found = features([], [act("answer", correct=False, hints=h, attempts=a) for h, a in [(3, 4), (2, 1), (0, 2)]])
    assert found["problem_count"] == [1, 2, 3]
    assert (found["hint_count"], found["attempt_count"]) == ([3, 2, 0], [4, 1, 2])
    assert (found["used_penultimate_hint"], found["used_bottom_out_hint"]) == ([1, 1, 0], [1, 0, 0])
    assert found["probability_action"] == [1 / 4, 5 / 11, 6 / 14]


@pytest.mark.parametrize(
    ("on_question", "on_template", "expected"),
    [(100, 20, 101 / 104), (99, 20, 100 / 123), (50, 49, 51 / 133)],
    ids=["question", "template", "skill"],
)
def test_statistics_fall_back_from_question_to_template_to_skill(on_question, on_template, expected):
    before = [act("hint", "q1", f"a{i}", template_id="t") for i in range(on_question)]
    before += [act("scaffold", "q2", f"b{i}", template_id="t") for i in range(on_template)]
    before += [act("scaffold", "q3", f"c{i}") for i in range(30)]
    assert features(before, [act("hint", template_id="t")])["probability_action"] == [expected]


def test_the_episode_so_far_and_the_earlier_ones():
    earlier = answers("111", assignment_id="a") + answers("0" * 10, assignment_id="b") + answers("0", assignment_id="c")
    found = features(earlier, answers("0110", assignment_id="d"))
    assert (found["right"], found["streak"]) == ([0, 1, 2, 2], [0, 1, 2, 0])
    assert found["slack"] == [6, 6, 6, 3]  # 10 - problems - (3 - streak)
    assert found["episodes"] == [log(4)] * 4
    assert found["wheelspun_share"] == [(1 + 1.5 * 0.07) / 4.5] * 4
    assert found["unfinished_share"] == [(1 + 1.5 * 0.13) / 4.5] * 4
