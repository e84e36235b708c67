"""Classes, the at-risk list and the question bank, on a `Tracker`."""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mtlkt import Tracker, keys
from mtlkt.events import to_event
from mtlkt.reads.episodes import AtRiskQuery
from mtlkt.table import MemoryTable
from tests.api.logs import START, ragged, stuck
from tests.api.services import answer
from trainer.simulator import School, simulate

INDEXES = (keys.CLASSES, keys.MEMBERS, keys.AT_RISK, keys.QUESTIONS, keys.LINKS)


def test_a_class_shows_its_own_skills_and_each_student_once():
    tracker = Tracker()
    for student_id, class_id, skill_id in [
        ("ada", "maths", "ratios"),
        ("ada", "french", "verbs"),
        ("ben", "maths", "area"),
    ] * 2:
        tracker.track(answer(student_id, class_id=class_id, skill_ids=[skill_id]))
    tracker.track(answer("cai", action="close", class_id="maths"))
    assert [(each.class_id, each.students) for each in tracker.classes().classes] == [("french", 1), ("maths", 2)]
    maths = tracker.classroom("maths")
    assert maths.skills == ["area", "ratios"]
    assert {each.student_id: list(each.skills) for each in maths.students} == {"ada": ["ratios"], "ben": ["area"]}


def test_at_risk_lists_the_alerted_and_the_stuck_until_they_recover(trained):
    tracker = Tracker(replace(trained, thresholds=(0.0, 2.0)))  # Every episode is alerted at once.

    def work(student_id, outcomes):
        for correct in outcomes:
            tracker.track(answer(student_id, correct, question_id=None, timestamp=START, class_id="7b"))
        return {(each.student_id, each.status) for each in tracker.at_risk("7b").episodes}

    assert work("ada", [False]) == {("ada", "open")}
    assert work("ada", [True] * 3) == set()
    assert work("ben", [False] * 10) == {("ben", "wheelspin")}
    for days, listed in ((6.9, 1), (7.1, 0)):
        source = tracker.source([tracker.table], (START + timedelta(days=days)).timestamp())
        assert len(AtRiskQuery().ask(source).episodes) == listed
    assert work("ben", [True] * 3) == work("ben", [False]) == set()
    assert work("cai", [False]) == {("cai", "open")}
    tracker.track(answer("cai", action="close"))
    assert not [key for key in tracker.table.rows if key.startswith(keys.AT_RISK)]


def test_the_indexes_do_not_depend_on_where_batches_are_cut():
    events, found = stuck("s0", "s1") + ragged(560, students=8), []
    for size in (1, 7, 600):
        tracker = Tracker()
        for start in range(0, len(events), size):
            tracker.track_many(events[start : start + size])
        found.append({key: row for key, row in tracker.table.rows.items() if key.startswith(INDEXES)})
    assert found[0] == found[1] == found[2]
    assert {key[:1] for key in found[0]} == set(INDEXES)


def test_an_ordinary_event_writes_no_index_row():
    tracker = Tracker()
    tracker.track(answer("ada", class_id="7b"))
    batch = tracker.process([to_event(answer("ada", class_id="7b", answer="12"))], tracker.table, 0)
    assert not [key for key in batch.rows if key.startswith(INDEXES)]


def test_reads_of_the_school_scan_no_more_as_it_grows():
    class Counting(MemoryTable):
        scanned = 0

        def scan(self, start, stop):
            for row in super().scan(start, stop):
                self.scanned += 1
                yield row

    def scanned(others):
        tracker = Tracker()
        tracker.table = Counting()
        tracker.track_many([answer("ada", False, question_id=None, class_id="7b")] * 10)
        tracker.track_many([answer(f"s{i}", class_id="8c") for i in range(others)])
        assert tracker.classes().classes
        assert tracker.classroom("7b").students
        assert tracker.at_risk().episodes
        return tracker.table.scanned

    assert scanned(5) == scanned(500)


def test_a_wrong_answers_text_is_neither_shown_nor_stored_until_three_students_give_it():
    tracker = Tracker()
    tracker.track_many([answer(student_id, False, answer="Private") for student_id in ["ada", "ben"] * 5])
    assert tracker.question("q").wrong_answers == []
    assert not any(b"rivate" in row for row in tracker.table.rows.values())
    tracker.track(answer("cai", False, answer=" private "))
    assert [(each.answer, each.times) for each in tracker.question("q").wrong_answers] == [("private", 11)]


def test_common_wrong_answers_are_found_among_many_rare_ones():
    rng, tracker = random.Random(0), Tracker()
    typed = [rng.choices(["0.5", "2", f"rare {i}"], [20, 10, 70])[0] for i in range(1000)]
    tracker.track_many([answer(f"s{i}", False, answer=text) for i, text in enumerate(typed)])
    shown, counts = tracker.question("q").wrong_answers, Counter(typed)
    assert [each.answer for each in shown] == ["0.5", "2"]
    assert all(0.9 * counts[each.answer] <= each.times <= counts[each.answer] for each in shown)


def test_difficulty_and_time_by_hand():
    tracker = Tracker()
    for i in range(10):
        tracker.track(answer(f"s{i}", i < 3, question_id="hard", response_ms=[3000, 15_000][i % 2], hints=i % 2))
        tracker.track(answer(f"s{i}", i < 8, question_id="easy", template_id="t"))
    tracker.track(answer("s0", False, question_id="too new"))
    hard = tracker.question("hard").difficulty
    # sqrt((1 + 3) * (1 + 15)) - 1 = 7
    assert (hard.answers, hard.share_correct, hard.typical_seconds, hard.hints_per_problem) == (10, 0.3, 7.0, 0.5)
    assert [each.question_id for each in tracker.hardest_questions().questions] == ["hard", "easy"]
    assert tracker.skill("k").difficulty.share_correct == pytest.approx(11 / 21)
    tracker.track(answer("ada", question_id="easy", class_id="7b"))
    assert [each.question_id for each in tracker.hardest_questions(class_id="7b").questions] == ["easy"]


def test_accuracy_is_that_of_the_latest_ten_thousand_answers():
    tracker = Tracker()
    assert (tracker.accuracy().answers, tracker.accuracy().auc) == (0, None)
    said = tracker.track_many(simulate(School(students=200, days=30)).events)
    chances, labels = np.array([(p.p_correct, p.correct) for p in said if p.p_correct is not None][-10_000:]).T
    accuracy = tracker.accuracy()
    assert accuracy.answers == sum(band.answers for band in accuracy.calibration) == 10_000
    assert accuracy.auc == pytest.approx(roc_auc_score(labels, chances), abs=2e-4)
    assert accuracy.accuracy == pytest.approx(np.mean((chances >= 0.5) == labels), abs=2e-4)


def test_erasing_each_student_leaves_only_what_is_about_questions():
    tracker = Tracker()
    tracker.track_many(stuck("s0", "s7") + ragged(600, students=8))
    before = tracker.student("s7"), tracker.history("s7")
    for n in range(7):
        tracker.erase(f"s{n}")
    assert (tracker.student("s7"), tracker.history("s7")) == before
    assert {each.students for each in tracker.classes().classes} == {1}
    assert {each.student_id for each in tracker.alerts} == {"s7"}
    tracker.erase("s7")
    assert {key[:1] for key in tracker.table.rows} == {keys.SUMS, keys.NAMES, keys.QUESTIONS, keys.LINKS}
