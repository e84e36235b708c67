"""xAPI and Caliper, from files and from the wire, and the skills that they lack."""

import json

import pytest

from mtlkt.errors import MtlktError
from mtlkt.events import encode_json
from tests.logs.reading import FIXTURES, read, utc
from trainer.logs.wire import Wire

SITE = "https://lms.example"
XAPI, CALIPER = FIXTURES / "xapi.json", FIXTURES / "caliper.json"
STATEMENTS, ENVELOPE = json.loads(XAPI.read_text()), json.loads(CALIPER.read_text())


def decode(name, document, **wire):
    return Wire(**wire).decode(name, json.dumps(document).encode(), now=utc(2025, 1, 1).timestamp())


def test_xapi_answers_and_hints_are_kept_and_the_rest_counted():
    log = read(XAPI)
    assert log.pick("student_id", "action", "question_id", "correct") == [
        (f"{SITE}|s1", "answer", f"{SITE}/q/1", False),
        (f"{SITE}|s1", "hint", f"{SITE}/q/1", None),
        (f"{SITE}|s1", "answerhint", f"{SITE}/q/1", None),
        (f"{SITE}|s1", "answer", f"{SITE}/q/2_1", True),
        ("mailto:s2@lms.example", "answer", f"{SITE}/q/3", True),
    ]
    first = log.pick("event_id", "timestamp", "response_ms", "answer", "assignment_id", "class_id")[0]
    assert first == (STATEMENTS[0]["id"], utc(2024, 3, 14, 9, 0, 1), 62_500, "b", f"{SITE}/quiz/1", f"{SITE}/course/1")
    assert (log.summary.skipped.total(), log.refusals) == (4, [])


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, STATEMENTS)),
        "\n".join(json.dumps(statement, indent=2) for statement in reversed(STATEMENTS)),
        json.dumps({"statements": STATEMENTS, "more": ""}),
        json.dumps({"more": "", "statements": STATEMENTS}, indent=1),
        "\n".join(json.dumps({"statements": page, "more": "/x"}) for page in (STATEMENTS[:4], STATEMENTS[4:])),
        json.dumps([{"_id": "1", "statement": statement} for statement in STATEMENTS]),
    ],
    ids=["lines", "newest first", "a page", "a page with its link first", "pages", "Learning Locker records"],
)
def test_xapi_in_each_wrapping(save, text):
    log = read(save(text, ".txt"))
    assert (log.events, log.refusals) == (read(XAPI).events, [])


def test_partial_credit_without_a_verdict_needs_a_pass_mark():
    statement = STATEMENTS[0] | {"result": {"score": {"raw": 3, "min": 1, "max": 5, "scaled": 0.0}}}
    ((_, refusal),) = decode("xapi", statement).refused
    assert refusal.field == "correct"
    assert "--pass-mark" in refusal.reason
    assert [decode("xapi", statement, pass_mark=mark).events[0].correct for mark in (0.5, 0.6)] == [True, False]


def test_a_bad_statement_alone_is_refused():
    changes = [{"actor": {"name": "Only a name"}}, {}, {"timestamp": "soon"}, {"timestamp": "2025-01-03T00:00:00Z"}]
    decoded = decode("xapi", [*(STATEMENTS[0] | change for change in changes), 5])
    assert len(decoded.events) == 1
    faults = [(index, error.field) for index, error in decoded.refused]
    assert faults == [(0, "student_id"), (2, "timestamp"), (3, "timestamp"), (4, None)]


def test_caliper_grades_belong_to_the_attempts_student_and_time():
    log = read(CALIPER)
    assert set(log.pick("student_id")) == {f"{SITE}/users/1"}
    assert log.pick("action", "question_id", "correct", "timestamp", "response_ms", "assignment_id", "class_id") == [
        ("answer", f"{SITE}/q/1", True, utc(2024, 3, 14, 10, 0, 12), 12_000, f"{SITE}/quiz/1", f"{SITE}/class/1"),
        ("hint", f"{SITE}/q/2", None, utc(2024, 3, 14, 11, 0, 4), None, None, None),
        ("answer", f"{SITE}/q/2", False, utc(2024, 3, 14, 11, 0, 5), None, None, f"{SITE}/class/1"),
    ]
    assert log.events[0].skill_ids == (f"{SITE}/skills/area",)
    assert (log.summary.skipped.total(), log.refusals) == (4, [])


def test_a_caliper_grade_of_an_unknown_thing_is_not_taken_for_an_answer():
    decoded = decode("caliper", ENVELOPE["data"][4])  # The quiz's total, without the entry that gives its type.
    assert (decoded.events, decoded.refused, decoded.skipped.total()) == ([], [], 1)


@pytest.mark.parametrize("path", [XAPI, CALIPER])
def test_the_wire_gives_what_the_file_does_and_accepts_it_forwarded(path):
    events = Wire().decode(path.stem, path.read_bytes(), None).events
    assert events == read(path).events
    assert Wire().decode(path.stem, encode_json(events[0]), None).events == events[:1]


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (f"question_id,skill_ids\n{SITE}/q/1,x\n{SITE}/q/2,b|a\n", ".csv"),
        (f"Item;Skill name\n{SITE}/q/2;b\n{SITE}/q/1;x\n{SITE}/q/2;a\n", ".csv"),
        (json.dumps({f"{SITE}/q/1": "x", f"{SITE}/q/2": ["b", "a"]}), ".json"),
    ],
)
def test_skills_are_given_to_events_that_name_none(save, text, suffix):
    skills = save(text, suffix)
    log = read(CALIPER, skills=skills)
    assert log.pick("skill_ids") == [(f"{SITE}/skills/area",), ("a", "b"), ("a", "b")]
    assert len(log.summary.skills) == 3
    assert Wire.open(skills).decode("caliper", CALIPER.read_bytes(), None).events == log.events


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "needs the columns question_id and skill_ids"),
        ("question_id,skill_ids\n,a\n", "line 2: question_id"),
        ("question_id,skill_ids\n" + "".join(f"q,{n}\n" for n in range(17)), "the question 'q': skill_ids"),
    ],
)
def test_a_bad_skills_file_stops_the_service_from_starting(save, text, message):
    with pytest.raises(MtlktError, match=message):
        Wire.open(save(text))
