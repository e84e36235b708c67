import json
from datetime import UTC, datetime

import numpy as np
import pytest

from mtlkt import BadEvent, Tracker
from mtlkt.events import decode_event

GOOD = {"student_id": "s", "question_id": "q", "correct": True}
NOW = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def record(**changes):
    return json.dumps(GOOD | changes).encode()


@pytest.mark.parametrize(
    ("data", "field", "reason"),
    [
        (b'{"student_id": ', None, "not valid JSON"),
        (b'{"student_id": "\xff"}', None, "not valid JSON"),
        (b"[]", None, "expected object"),
        (b'{"x":' + b"[" * 30_000, None, "nested too deeply"),
        (record(padding="x" * 70_000), None, "the limit is 65,536"),
        (record(student_id=None), "student_id", "is required"),
        (record(student_id=""), "student_id", "cannot be empty"),
        (record(student_id=1.5), "student_id", "expected str"),
        (record(student_id=True), "student_id", "expected str"),
        (record(student_id="x" * 513), "student_id", "512"),
        (record(question_id=None), "question_id", "question_id or skill_ids"),
        (record(correct=None), "correct", "needs true or false"),
        (record(correct="yes"), "correct", "expected bool"),
        (record(correct=2), "correct", "expected bool"),
        (record(action="jump"), "action", "jump"),
        (record(skill_ids="k"), "skill_ids", "expected array"),
        (record(skill_ids=["k", ""]), "skill_ids", "cannot be empty"),
        (record(skill_ids=list(range(17))), "skill_ids", "16"),
        (record(response_ms=-1), "response_ms", ">= 0"),
        (record(hints=10**6), "hints", "<= 10000"),
        (record(timestamp="2024-01-01T00:00:00"), "timestamp", "timezone"),
        (record(timestamp="1969-01-01T00:00:00Z"), "timestamp", "before 1970"),
        (record(timestamp="2024-01-02T00:00:01Z"), "timestamp", "more than a day ahead"),
        (record(timestamp="9999-12-31T23:59:59-23:00"), "timestamp", "more than a day ahead"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_record_is_refused_with_its_field_and_reason(data, field, reason):
    with pytest.raises(BadEvent) as refused:
        decode_event(data, NOW)
    assert refused.value.field == field
    assert reason in refused.value.reason


def test_integers_are_read_as_their_digits_and_skills_in_any_order():
    read = decode_event(record(student_id=10**30, question_id=7, skill_ids=[2, "10", 2], correct=0, action=None))
    assert (read.student_id, read.question_id, read.skill_ids, read.correct) == (
        "1" + "0" * 30,
        "7",
        ("10", "2"),
        False,
    )


def test_007_is_not_7():
    tracker = Tracker()
    assert [tracker.track(GOOD | {"student_id": name}).sequence for name in ("007", "7", 7, np.int64(7))] == [
        1,
        1,
        2,
        3,
    ]


def test_one_bad_event_among_many_is_named_and_none_is_applied():
    tracker = Tracker()
    with pytest.raises(BadEvent, match=r"correct: .* \(event 1\)"):
        tracker.track_many([GOOD, GOOD | {"correct": None}])
    assert tracker.track(GOOD).sequence == 1
