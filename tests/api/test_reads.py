"""The reads on a `Tracker`. Expected values come from the events, their predictions and hand arithmetic."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mtlkt import PRIOR, BadRead, Model, NotFound, Tracker, keys
from mtlkt.events import to_event
from mtlkt.reads.episodes import AtRiskQuery
from mtlkt.reads.predicting import Candidate, PredictQuery
from mtlkt.table import MemoryTable
from tests.api.services import answer
from trainer.simulator import School, simulate

START = datetime(2025, 3, 3, tzinfo=UTC)
ASKED = ("question_id", "skill_ids", "assignment_id", "template_id")
INDEXES = (keys.CLASSES, keys.MEMBERS, keys.AT_RISK, keys.QUESTIONS, keys.LINKS)


def ragged(size, students=4, seed=0):
    """Hints, retries, closes, pauses of any length, late and missing times, and 0 to 3 skills."""
    rng, now, events = random.Random(seed), START, []
    for _ in range(size):
        now += timedelta(seconds=rng.choice([1.3, 20, 200, 1700]) if rng.random() < 0.95 else rng.uniform(1e3, 9e5))
        fields = {
            "student_id": f"s{rng.randrange(students)}",
            "action": rng.choices(["answer", "hint", "close"], [30, 5, 1])[0],
            "question_id": f"q{rng.randrange(6)}",
            "skill_ids": [f"skill-{n:04}" for n in rng.sample(range(1, 6), rng.choice([0, 1, 1, 2, 3]))],
            "correct": rng.random() < 0.45,
            "timestamp": rng.choices([now, now - timedelta(days=3), None], [20, 1, 1])[0],
            "assignment_id": rng.choice([None, "a", "b"]),
            "template_id": rng.choice([None, "t"]),
            "class_id": rng.choice([None, "maths", "maths", "physics"]),
            "answer": rng.choice("uvwxyz"),
        }
        events.append(to_event(fields))
    return events


def stuck(*student_ids):
    """They wheel-spin, and go on for hours, in two classes."""
    return [
        answer(who, False, question_id=None, class_id="ab"[n % 3 > 0], timestamp=START + timedelta(minutes=40 * n))
        for n in range(20)
        for who in student_ids
    ]


@pytest.fixture(params=["prior", "trained"])
def model(request):
    return PRIOR if request.param == "prior" else request.getfixturevalue("trained")


def test_predict_equals_what_the_answer_then_gets(model):
    tracker, events = Tracker(model), ragged(700)
    tracker.track_many(events[:550])  # Past a full window.
    others = [{"question_id": f"other-{i}", "skill_ids": ["skill-0002"]} for i in range(40)]
    for event in [*events[550:], to_event(answer("newcomer", question_id="new", assignment_id="new"))]:
        asked = [*others, {name: getattr(event, name) for name in ASKED}]
        forecast = tracker.predict(event.student_id, asked, event.timestamp).questions[-1]
        if (chance := tracker.track(event).p_correct) is not None:
            assert forecast.p_correct == pytest.approx(chance, abs=1e-6)


@pytest.mark.parametrize("stamped", [True, False])
def test_with_no_timestamp_a_live_student_is_predicted_for_now_if_their_events_carry_one(trained, stamped):
    tracker, then = Tracker(trained), START.timestamp()
    events = [answer("ada", timestamp=START), answer("ada", timestamp=START if stamped else None)]
    tracker.table.write(tracker.process(list(map(to_event, events)), tracker.table, then).rows)
    later = START + timedelta(days=3)
    query = PredictQuery(student_id="ada", questions=[Candidate("q", ("k",))])
    (forecast,) = query.ask(tracker.source([tracker.table], later.timestamp())).questions
    at_once, after_the_pause = (tracker.predict("ada", [answer("ada")], when).questions[0] for when in (START, later))
    assert at_once != after_the_pause
    assert forecast == (after_the_pause if stamped else at_once)


def test_reads_change_nothing_and_grow_nothing(model):
    tracker = Tracker(model)
    tracker.track_many(ragged(200))
    rows, slots, sums = dict(tracker.table.rows), len(tracker.statistics.index.hashes), tracker.statistics.sums.copy()
    unknown = [{"question_id": f"x{i}", "skill_ids": [f"x{i}"], "assignment_id": f"x{i}"} for i in range(1000)]
    for student_id in ("s0", "unknown"):
        tracker.predict(student_id, unknown)
        tracker.explain(student_id, unknown[:20])
    assert (tracker.table.rows, len(tracker.statistics.index.hashes)) == (rows, slots)
    assert np.array_equal(tracker.statistics.sums, sums)


def test_history_has_each_answers_time_and_mastery():
    tracker, events = Tracker(), ragged(900)
    said, latest, expected = tracker.track_many(events), {}, defaultdict(list)
    for event, prediction in zip(events, said, strict=True):
        in_time = event.timestamp and event.timestamp >= latest.get(event.student_id, event.timestamp)
        if in_time and event.action != "close":
            latest[event.student_id] = event.timestamp
        if event.action == "answer":
            expected[event.student_id].append((prediction, event.timestamp.replace(microsecond=0) if in_time else None))
    for student_id, answers in expected.items():
        history = tracker.history(student_id).answers
        assert [each.number for each in history] == list(range(len(answers) - 99, len(answers) + 1))
        for shown, (prediction, timestamp) in zip(history, answers[-100:], strict=True):
            assert (shown.question_id, shown.correct) == (prediction.question_id, prediction.correct)
            assert shown.timestamp == timestamp
            assert shown.mastery == pytest.approx(prediction.mastery, abs=0.00201)


def test_a_skill_counts_first_attempts_only():
    tracker = Tracker()
    tracker.track_many(
        [answer("ada", False), answer("ada"), answer("ada", question_id="r"), answer("ada", action="hint")]
    )
    skill = tracker.student("ada").skills["k"]
    assert (skill.answers, skill.right) == (3, 1)
    assert [each.first_attempt for each in tracker.history("ada").answers] == [True, False, True]


def test_an_open_episodes_risks_come_from_the_current_model(trained):
    events = [answer("ada", n == 1, question_id=f"q{n}") for n in range(4)]
    expected, tracker = Tracker(trained).track_many(events)[-1], Tracker()
    tracker.track_many(events)
    assert tracker.student("ada").episodes[0].wheelspin is None
    tracker.use(Model.from_files("fresh", trained.to_files()))
    for _ in range(2):  # Without the cached hidden state, and with it.
        (episode,) = tracker.student("ada").episodes
        assert (episode.wheelspin, episode.stopout) == pytest.approx((expected.wheelspin, expected.stopout), abs=1e-6)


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


def test_next_follows_a_questions_latest_skills_and_can_skip_what_was_seen():
    tracker = Tracker()
    tracker.track_many([answer("ada", question_id=name) for name in "abc"] + [answer("ben", question_id="d")])
    tracker.track_many(
        [answer("ben", question_id="a", skill_ids=["moved"]), answer("ben", question_id="b", skill_ids=[])]
    )
    assert {each.question_id for each in tracker.next("ada", skill_id="k").questions} == {"b", "c", "d"}
    assert [each.question_id for each in tracker.next("ada", skill_id="k", skip_seen=True).questions] == ["d"]
    with pytest.raises(NotFound):
        tracker.next("ada", skill_id="unknown")


def test_explain_weighs_past_answers_by_the_models_phi(trained):
    """K's weight for an answer is Phi / (1 + the sum of |Phi|), and Phi is what the skill's page shows."""
    tracker, skills = Tracker(trained), [f"skill-{n:04}" for n in range(1, 25)]
    tracker.track_many([answer("ben", skill_ids=[skill]) for skill in skills])
    asked = max(skills, key=lambda skill: len(tracker.skill(skill).related_skills))
    phi = {each.skill_id: each.phi for each in tracker.skill(asked).related_skills[:3]}
    past = [*phi, "never trained on", *list(phi)[:1]]
    tracker.track_many([answer("ada", question_id=f"q{n}", skill_ids=[skill]) for n, skill in enumerate(past)])

    (explained,) = tracker.explain("ada", [{"skill_ids": [asked]}], limit=100).questions
    total = 1 + sum(abs(phi.get(skill, 0)) for skill in past)
    weights = [each.state_weight for each in sorted(explained.answers, key=lambda each: each.number)]
    assert weights == pytest.approx([phi.get(skill, 0) / total for skill in past], abs=1e-6)
    assert {each.skill_id: each.state_weight for each in explained.skills} == pytest.approx(
        {skill: past.count(skill) * phi[skill] / total for skill in phi}, abs=1e-6
    )
    assert len(phi) >= 1
    assert 0 < sum(each.memory_weight for each in explained.answers) < 1
    assert explained.p_correct == tracker.predict("ada", [{"skill_ids": [asked]}]).questions[0].p_correct


def test_accuracy_is_that_of_the_latest_ten_thousand_answers():
    tracker = Tracker()
    assert (tracker.accuracy().answers, tracker.accuracy().auc) == (0, None)
    said = tracker.track_many(simulate(School(students=200, days=30)).events)
    chances, labels = np.array([(p.p_correct, p.correct) for p in said if p.p_correct is not None][-10_000:]).T
    accuracy = tracker.accuracy()
    assert accuracy.answers == sum(band.answers for band in accuracy.calibration) == 10_000
    assert accuracy.auc == pytest.approx(roc_auc_score(labels, chances), abs=2e-4)
    assert accuracy.accuracy == pytest.approx(np.mean((chances >= 0.5) == labels), abs=2e-4)


def test_a_notebook_is_told_what_is_wrong():
    tracker = Tracker()
    tracker.track(answer(7))
    assert tracker.student(np.int64(7)).student_id == "7"
    with pytest.raises(NotFound):
        tracker.student("007")
    with pytest.raises(BadRead, match=r"questions\[0\]: give a question_id or skill_ids"):
        tracker.predict(7, [{}])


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
