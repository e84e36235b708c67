from dataclasses import replace

import numpy as np
import pytest

from mtlkt import PRIOR, BadModel, EpisodeRules, Tracker
from mtlkt.columns import Columns
from mtlkt.table import MemoryTable
from tests.core.logs import START, answers, event, run
from trainer.fitting.episodes import open_rows
from trainer.fitting.log import fold_all

DAY, T0 = 86_400, START.timestamp()
A = {"assignment_id": "a"}


def outcomes(log, rules=None):
    tracker = Tracker(rules=rules)
    tracker.track_many(log)
    return [(alert.outcome, alert.sequence) for alert in tracker.alerts]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (answers("0111", **A), [("mastered", 4)]),
        (answers("1101101100", **A), [("wheelspin", 10)]),
        (answers("0000000111", **A), [("mastered", 10)]),
        (answers("00000000111000", **A), [("wheelspin", 10)]),
        (answers("111" + "0" * 12 + "111", **A), [("mastered", 3)]),
        ([*answers("01", **A), event(action="close", **A), *answers("111", **A)], [("stopout", 3), ("mastered", 6)]),
        ([*answers("111", **A), event(action="close", **A), *answers("111", **A)], [("mastered", 3), ("mastered", 7)]),
        (answers("11", at=0, **A) + answers("1", at=60 + 7 * DAY - 1, **A), [("mastered", 3)]),
        (answers("11", at=0, **A) + answers("111", at=60 + 7 * DAY, **A), [("stopout", 3), ("mastered", 5)]),
        ([event(action="hint", question_id="q0", **A), *answers("1111", **A)], [("mastered", 5)]),
        ([event(question_id="q0", correct=False, **A), *answers("1111", **A)], [("mastered", 5)]),
        ([event(skill_ids=["k"], correct=False)] * 10, [("wheelspin", 10)]),
        ([event(question_id="q", correct=False, **A)] * 10, []),
        ([event(question_id="q", correct=False, attempts=1, **A)] * 10, [("wheelspin", 10)]),
        ([event(action="close", **A)], []),
    ],
    ids=[
        "three in a row",
        "ten without",
        "on the tenth",
        "too late",
        "more work belongs to the ended one",
        "close",
        "close after the end",
        "a second short of a week",
        "a week away",
        "help first is wrong",
        "a retry is no new problem",
        "no question: each answer is a problem",
        "one question is one problem",
        "totals: each answer is a problem",
        "nothing to close",
    ],
)
def test_how_an_episode_ends(log, expected):
    assert outcomes(log) == expected


def test_the_three_numbers_are_settings():
    rules = EpisodeRules(mastery_streak=2, wheelspin_problems=4, absence_days=1)
    log = answers("011", assignment_id="x") + answers("0101", assignment_id="y")
    log += answers("0", at=0, **A) + answers("0", at=DAY, **A)
    assert outcomes(log, rules) == [("mastered", 3), ("wheelspin", 7), ("stopout", 9)]


def test_a_model_with_risks_for_other_rules_is_refused(models):
    with pytest.raises(BadModel, match="mastery_streak=3"):
        Tracker(rules=EpisodeRules(mastery_streak=2)).use(models["default"])


def test_many_episodes_are_open_at_once_and_each_is_named_by_assignment_skill_or_question():
    units = [{"assignment_id": "a", "skill_ids": ["k"]}, {"skill_ids": ["z", "k"]}, {"question_id": "q"}]
    alerts = run(PRIOR, [[event(correct=True, **unit) for unit in units] * 3])[1].alerts
    named = [(a.sequence, a.began, a.assignment_id, a.skill_id, a.question_id) for a in alerts]
    assert named == [(7, 1, "a", None, None), (8, 2, None, "k", None), (9, 3, None, None, "q")]


class RisesWithProblems:
    def predict(self, folded, events):
        return np.repeat(folded.out.episodes["problems"][events, None] / 10, 2, axis=1)


def test_an_alert_gives_the_plain_facts_and_risks_end_with_the_episode():
    log = (
        answers("1", **A)
        + [event(action="answerhint", question_id=f"h{i}", **A) for i in range(4)]
        + answers("00000", **A)
    )
    predictions, tracker = run(replace(PRIOR, risk=RisesWithProblems(), thresholds=(0.6, 2.0)), [log])

    assert [(a.kind, a.sequence, a.risk, a.facts, a.alerted) for a in tracker.alerts] == [
        ("wheelspin", 6, 0.6, "6 problems, 1 right, 4 answer hints", ("wheelspin",)),
        ("outcome", 10, None, "10 problems, 1 right, 4 answer hints", ("wheelspin",)),
    ]
    assert [p.wheelspin for p in predictions[-2:]] == [0.9, None]


def test_no_wheelspin_alert_comes_when_a_streak_no_longer_fits():
    model = replace(PRIOR, risk=RisesWithProblems(), thresholds=(0.8, 0.8))
    assert [a.kind for a in run(model, [answers("0" * 9, **A)])[1].alerts] == ["stopout"]


def test_an_alert_from_a_backfill_is_marked_as_past():
    log = answers("111", at=0, **A)
    pasts = [Tracker().process(log, MemoryTable(), T0 + delay).alerts[0].past for delay in (3600, 2 * DAY)]
    assert pasts == [False, True]


class Engine:
    """A tracker with a table and a manual clock. Each call is as after a restart."""

    def __init__(self):
        self.table = MemoryTable()

    def send(self, log, now):
        self.table.write(Tracker().process(log, self.table, T0 + now).rows)

    def sweep(self, now, until=None):
        alerts = []
        while batch := Tracker().close_absent(self.table, T0 + now, None if until is None else T0 + until):
            self.table.write(batch.rows)
            alerts += batch.alerts
        return [(a.outcome, a.assignment_id or a.skill_id or a.question_id, a.sequence) for a in alerts]


def test_absence_closes_each_episode_once_when_it_is_a_week_old():
    engine = Engine()
    engine.send(answers("0", at=0, **A) + answers("111", at=0, assignment_id="done"), now=200)
    engine.send([event(at=DAY, skill_ids=["k"], correct=False), event(at=DAY, question_id="q", correct=False)], now=DAY)
    engine.send(answers("0", at=2 * DAY, **A), now=2 * DAY)

    assert engine.sweep(8 * DAY - 1) == []
    assert sorted(name for _, name, _ in engine.sweep(8 * DAY)) == ["k", "q"]
    assert engine.sweep(9 * DAY) == [("stopout", "a", 10)]
    assert engine.sweep(99 * DAY) == []


def test_absence_waits_until_a_backfill_has_been_quiet_for_an_hour():
    engine = Engine()
    engine.send(answers("0", at=0, **A), now=100 * DAY)
    assert engine.sweep(100 * DAY + 3599) == []
    assert engine.sweep(100 * DAY + 3600) == [("stopout", "a", 2)]


def test_without_timestamps_absence_runs_from_arrival():
    engine = Engine()
    engine.send(answers("0", **A), now=DAY)
    assert (engine.sweep(8 * DAY - 1), engine.sweep(8 * DAY)) == ([], [("stopout", "a", 2)])


def test_the_end_of_a_file_closes_against_its_latest_timestamp():
    engine = Engine()
    engine.send(answers("0", at=0, **A) + answers("0", at=DAY, assignment_id="b"), now=100 * DAY)
    assert engine.sweep(100 * DAY, until=7 * DAY) == [("stopout", "a", 3)]


def test_training_labels_leave_out_episodes_begun_in_the_last_fortnight():
    log = (
        answers("0" * 10, "spins", at=0, **A)
        + answers("01", "leaves", at=0, **A)
        + answers("111", "masters", at=0, **A)
    )
    log += [event("lingers", day * DAY, question_id=f"q{day}", correct=False, **A) for day in (0, 6, 12, 18)]
    log += answers("111", "recent", at=20 * DAY, **A)
    rows = open_rows(fold_all(Columns.of(log), EpisodeRules()), EpisodeRules())

    assert [log[i].student_id for i in rows.events] == ["spins"] * 9 + ["leaves"] * 2 + ["masters"] * 2
    assert rows.labels.tolist() == [[True, False]] * 9 + [[False, True]] * 2 + [[False, False]] * 2
    assert rows.leads.tolist() == [9, 8, 7, 6, 5, 4, 3, 2, 1, 1, 0, 2, 1]
