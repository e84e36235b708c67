import math
from collections import Counter

import msgspec
import numpy as np
import pytest
from prometheus_client import generate_latest

from mtlkt import Event, Tracker
from mtlkt.accuracy import Observed
from mtlkt.table import MemoryTable
from mtlkt.tracker import Batch
from streams.monitoring.histograms import Series
from streams.monitoring.tally import Tally
from tests.monitoring.scrapes import Scrape
from trainer.simulator import School, simulate


def scrape(tally):
    return Scrape(generate_latest(tally).decode())


def tallied(events, size, alerted=None):
    tally, tracker, table = Tally(), Tracker(), MemoryTable()
    for start in range(0, len(events), size):
        batch = tracker.process(events[start : start + size], table, 0.0, alerted and alerted[start : start + size])
        table.write(batch.rows)
        tally.add(batch)
    return scrape(tally)


def test_answers_are_graded_by_bin_and_a_certain_miss_has_a_finite_loss():
    tally, ones = Tally(), np.ones(4)
    observed = Observed(np.zeros(4, int), ones, ones, np.array([0.25, 0.25, 0.51, 1.0]), np.array([0, 1, 1, 0]))
    tally.add(Batch(events=[None] * 4, observed=observed))
    read = scrape(tally)

    assert [read("graded_answers_total", bin=at, outcome="wrong") for at in ("0.24", "0.50", "0.98")] == [1, 0, 1]
    assert [read("graded_answers_total", bin=at, outcome="right") for at in ("0.24", "0.50", "0.98")] == [1, 1, 0]
    assert [read("wrong_answers_below_total", bin=at) for at in ("0.24", "0.26", "0.98")] == [0, 1, 1]
    assert read("expected_right_answers_total", bin="0.24") == 0.5
    assert read("log_loss_total") == pytest.approx(-math.log(0.75 * 0.25 * 0.51 * 1e-7))


def test_a_value_on_a_buckets_edge_is_in_it_however_it_is_observed():
    series = Series(np.array([0.1, 1.0, np.inf]))
    for _ in range(1500):
        series.observe(0.1)
    series.observe_times(0.5, 1)
    series.observe_times(1.0, 3)
    series.observe_all(np.array([0.0, 4000.0]))

    assert series.buckets_and_sum() == ([("0.1", 1501), ("1.0", 1505), ("+Inf", 1506)], pytest.approx(4153.5))


@pytest.mark.parametrize("size", [1, 4000])
def test_counts_do_not_depend_on_the_batches_and_leave_out_repeats(size):
    events = simulate(School(students=12, days=3)).events
    read = tallied(events + events[:20], size)

    for action, count in Counter(event.action for event in events).items():
        assert read("events_total", action=action) == count
    assert read("graded_answers_total", outcome="right") == sum(e.action == "answer" and e.correct for e in events)
    assert read("question_answers_total") == sum(event.action == "answer" for event in events) > 256
    firsts = {event.question_id: event.action for event in reversed(events)}
    assert read("question_answers_total", question="unknown") == Counter(firsts.values())["answer"]


def test_an_episode_is_counted_with_the_alert_that_it_had():
    def answers(student, marks):
        return [Event(student, question_id=f"q{n}", skill_ids=("k",), correct=m == "+") for n, m in enumerate(marks)]

    events = answers("stuck", "-" * 10) + answers("helped", "-+++") + answers("quick", "+++")
    read = tallied(events, 5, [("wheelspin",) if place in (1, 10) else () for place in range(len(events))])

    assert [read("alerts_total", kind=kind) for kind in ("wheelspin", "stopout")] == [2, 0]
    assert [read("episodes_total", outcome=end) for end in ("mastered", "wheelspin", "stopout")] == [2, 1, 0]
    assert [read("alerted_episodes_total", kind="wheelspin", outcome=end) for end in ("mastered", "wheelspin")] == [
        1,
        1,
    ]
    assert read("alerted_episodes_total") == 2


def test_an_event_with_no_question_has_no_unknown_question():
    events = [msgspec.structs.replace(e, question_id=None) for e in simulate(School(students=2, days=1)).events]
    read = tallied(events, 100)

    assert (read("events_total"), read("question_answers_total")) == (len(events), 0)
