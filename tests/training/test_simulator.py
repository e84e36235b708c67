from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from mtlkt.errors import MtlktError
from mtlkt.events import decode_event, encode_json
from trainer.simulator import School, simulate, simulate_chunks

SCHOOL = School(students=500, days=42)


@pytest.fixture(scope="module")
def log():
    return simulate(SCHOOL)


def first_actions(log):
    return [(index, log.events[index]) for index in np.flatnonzero(log.truth.first)]


@pytest.mark.parametrize(
    "school",
    [
        School(students=20, days=9),
        School(students=1, days=3, skills=1, questions=1),
        School(students=60, days=30, skills=27, questions=40, class_size=7),
        School(students=2500, days=1, skills=500, questions=5000, end=datetime(2031, 1, 1, 3, tzinfo=UTC)),
    ],
)
def test_events_are_valid_and_in_time_order_within_the_span(school):
    events = simulate(school).events

    assert [decode_event(encode_json(event)) for event in events] == events
    assert len({event.event_id for event in events}) == len(events) > 0
    times = [school.end - timedelta(days=school.days), *(event.timestamp for event in events), school.end]
    assert times == sorted(times)


def test_a_seed_gives_one_log_however_it_is_cut():
    school = School(students=30, days=5)
    whole, chunks = simulate(school), list(simulate_chunks(school, size=37))

    assert max(len(chunk.events) for chunk in chunks) == 37
    assert [event for chunk in chunks for event in chunk.events] == whole.events
    np.testing.assert_array_equal(np.concatenate([chunk.truth.levels for chunk in chunks]), whole.truth.levels)
    other = simulate(replace(school, seed=1)).events
    assert [event.correct for event in other] != [event.correct for event in whole.events]
    assert not {event.event_id for event in other} & {event.event_id for event in whole.events}


def test_the_true_chances_are_calibrated(log):
    answers = np.array([event.action == "answer" for event in log.events])
    assert np.array_equal(np.isnan(log.truth.p_correct), ~answers)
    chance, right = log.truth.p_correct[answers], np.array([bool(event.correct) for event in log.events])[answers]
    for tenth in np.array_split(np.argsort(chance), 10):
        assert right[tenth].mean() == pytest.approx(chance[tenth].mean(), abs=0.015)


def test_rates_are_those_of_a_real_school(log):
    episodes = defaultdict(str)
    for _, event in first_actions(log):
        episodes[event.student_id, event.assignment_id] += "1" if event.correct else "0"
    ends = Counter(
        "mastered" if "111" in marks[:10] else "wheelspin" if len(marks) >= 10 else "stopout"
        for marks in episodes.values()
    )
    marks = "".join(episodes.values())

    assert 0.64 < marks.count("1") / len(marks) < 0.71
    assert 0.05 < ends["wheelspin"] / len(episodes) < 0.12
    assert 0.05 < ends["stopout"] / len(episodes) < 0.12
    assert {event.action for event in log.events} == {"answer", "hint", "answerhint", "scaffold"}


def test_a_problem_runs_up_to_its_right_answer(log):
    before = {}
    for event, first in zip(log.events, log.truth.first, strict=True):
        last = before.get(event.student_id)
        assert first == (last is None or last.correct is True)
        assert first or event.question_id == last.question_id
        before[event.student_id] = event


def test_levels_grow_with_practice_fade_with_time_and_show_in_answers(log):
    seen, steps = {}, defaultdict(list)
    for index, event in first_actions(log):
        for skill, level in zip(event.skill_ids, log.truth.levels[index], strict=False):
            if before := seen.get((event.student_id, skill)):
                steps[min((event.timestamp - before[0]).days, 7)].append(level - before[1])
            seen[event.student_id, skill] = event.timestamp, level
    assert np.mean(steps[0]) > 0.005
    assert np.mean(np.array(steps[7]) < 0) > 0.5

    level, right = np.array([(log.truth.levels[i, 0], bool(event.correct)) for i, event in first_actions(log)]).T
    assert right[level < 0.6].mean() + 0.25 < right[level > 0.9].mean()
    assert np.array_equal(np.isnan(log.truth.levels[:, 1]), [len(event.skill_ids) == 1 for event in log.events])


def test_a_question_has_one_right_answer_and_a_common_wrong_one(log):
    typed = defaultdict(Counter)
    for event in log.events:
        typed[event.question_id, event.correct][event.answer] += 1

    assert {len(answers) for (_, correct), answers in typed.items() if correct} == {1}
    wrong = [answers for (_, correct), answers in typed.items() if correct is False and answers.total() > 50]
    assert 0.35 < np.mean([max(answers.values()) / answers.total() for answers in wrong]) < 0.6


@pytest.mark.parametrize(
    "wrong",
    [
        {"students": 0},
        {"days": 10**6},
        {"questions": 3},
        {"seed": -1},
        {"end": datetime(2025, 1, 1)},
        {"end": datetime.fromisoformat("9999-12-31T23:59-12:00")},
    ],
)
def test_an_impossible_school_is_refused(wrong):
    with pytest.raises(MtlktError, match=next(iter(wrong))):
        School(**wrong)
