"""Reads of one student, on a `Tracker`. Expected values come from the events and their predictions."""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import pytest

from mtlkt import PRIOR, BadRead, Model, NotFound, Tracker
from mtlkt.events import to_event
from mtlkt.reads.predicting import Candidate, PredictQuery
from tests.api.logs import START, ragged
from tests.api.services import answer

ASKED = ("question_id", "skill_ids", "assignment_id", "template_id")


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


def test_the_papers_network_is_explained_too():
    from trainer.fitting import FitSettings, fit

    events = ragged(400, students=12)
    tracker = Tracker(fit(events, FitSettings("paper", epochs=1, risks=False)).model)
    tracker.track_many(events)
    for explained in tracker.explain("s0", [{"question_id": "q1"}, {"skill_ids": ["skill-0001"]}], limit=100).questions:
        assert len(explained.answers) == len(tracker.history("s0").answers)
        assert 0 < sum(each.memory_weight for each in explained.answers) < 1


def test_a_notebook_is_told_what_is_wrong():
    tracker = Tracker()
    tracker.track(answer(7))
    assert tracker.student(np.int64(7)).student_id == "7"
    with pytest.raises(NotFound):
        tracker.student("007")
    with pytest.raises(BadRead, match=r"questions\[0\]: give a question_id or skill_ids"):
        tracker.predict(7, [{}])
