"""The reads over HTTP, on both engines. Expected values come from the events and the predictions that they got."""

import csv
import io
import json
import socket
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.services import CLASS, answer, bearer, path

ODD_IDS = [
    "a/b",
    "a/history",
    "a/predict",
    "next",
    "two words",
    "学生 Ωμέγα",
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "..",
    "50%2F",
    "a?b#c\n",
]


def latest_mastery(predictions):
    mastery = defaultdict(dict)
    for prediction in predictions:
        mastery[prediction["student_id"]] |= prediction["mastery"]
    return mastery


def test_every_process_gives_a_students_latest_mastery_and_risks(service):
    mastery, latest = latest_mastery(service.said), {each["student_id"]: each for each in service.said}
    at_risk = 0
    for student_id in sorted(mastery)[:12]:
        student, last = service.get(path("students", student_id)), latest[student_id]
        assert {skill: each["mastery"] for skill, each in student["skills"].items()} == mastery[student_id]
        assert student["sequence"] == last["sequence"]
        if last["wheelspin"] is not None:
            at_risk += 1
            risks = student["episodes"][0]["wheelspin"], student["episodes"][0]["stopout"]
            assert risks == pytest.approx((last["wheelspin"], last["stopout"]), abs=1e-5)
    assert at_risk


def test_history_has_the_latest_answers(service):
    answers = [each for each in service.said if each["student_id"] == "student-0003" and each["action"] == "answer"]
    history = service.get("/v1/students/student-0003/history", limit=5)["answers"]
    assert [(each["question_id"], each["correct"]) for each in history] == [
        (each["question_id"], each["correct"]) for each in answers[-5:]
    ]


def test_classes_are_whole(service, lessons):
    members = defaultdict(set)
    for event in lessons:
        members[event.class_id].add(event.student_id)
    sizes = {each["class_id"]: each["students"] for each in service.get("/v1/classes")["classes"]}
    assert {name: sizes[name] for name in members} == {name: len(its) for name, its in members.items()}

    room, mastery = service.get(path("classes", CLASS)), latest_mastery(service.said)
    assert room["skills"] == sorted({skill for student in members[CLASS] for skill in mastery[student]})
    grid = {s["student_id"]: {k: cell["mastery"] for k, cell in s["skills"].items()} for s in room["students"]}
    assert grid == {student: mastery[student] for student in members[CLASS]}

    paged, after = [], ""
    while after is not None:
        page = service.get(path("classes", CLASS), limit=4, after=after)
        paged, after = paged + [each["student_id"] for each in page["students"]], page["next"]
    assert sorted(paged) == sorted(members[CLASS])


def test_predict_equals_what_the_answer_then_gets(service):
    """After a pause of two days, and with the answer's timestamp left for the service to assume."""
    now, question = datetime.now(UTC), {"question_id": "only-here", "skill_ids": ["k"], "assignment_id": "a"}
    service.send([answer("pauser", i % 3 > 0, timestamp=now - timedelta(days=2), **question) for i in range(5)])
    for given in ({"timestamp": now.isoformat()}, {}):
        service.wait_until_quiet()
        replies = [
            c.post("/v1/students/pauser/predict", json={"questions": [question], **given}) for c in service.clients
        ]
        chances = [reply.json()["questions"][0]["p_correct"] for reply in replies]
        (prediction,) = service.send([answer("pauser", timestamp=datetime.now(UTC), **question)])
        assert chances == pytest.approx([prediction["p_correct"]] * len(chances), abs=1e-6)


def test_next_ranks_a_skills_questions_from_every_partition(service, lessons):
    skill_id = lessons[0].skill_ids[0]
    known = {event.question_id for event in lessons if skill_id in event.skill_ids}
    choice = {"skill_id": skill_id, "target": 0.6, "limit": 1000}
    ranked = service.clients[-1].post("/v1/students/student-0001/next", json=choice).json()["questions"]
    assert {each["question_id"] for each in ranked} == known != set()
    distances = [abs(each["p_correct"] - 0.6) for each in ranked]
    assert distances == sorted(distances)


def test_explain_names_a_students_own_answers(service):
    history = {each["number"]: each for each in service.get("/v1/students/student-0002/history")["answers"]}
    asked = {"questions": [{"skill_ids": list(history[max(history)]["mastery"])}], "limit": 3}
    for client in service.clients:
        (explained,) = client.post("/v1/students/student-0002/explain", json=asked).json()["questions"]
        assert len(explained["answers"]) == 3
        assert all(history[each["number"]].items() <= each.items() for each in explained["answers"])


def test_a_question_adds_up_over_partitions(service):
    typed = ["Twelve"] * 16 + ["one of a kind", "12"]
    service.send(
        [answer(f"typist-{i}", text == "12", question_id="3 x 4", answer=text) for i, text in enumerate(typed)]
    )
    service.wait_until_quiet()
    question = service.get(path("questions", "3 x 4"))
    assert question["wrong_answers"] == [{"answer": "Twelve", "times": 16}]
    assert (question["difficulty"]["answers"], question["difficulty"]["share_correct"]) == (18, pytest.approx(1 / 18))
    assert service.get("/v1/questions", limit=1)["questions"][0]["question_id"] == "3 x 4"
    assert service.get("/v1/skills/k")["hardest_questions"][0]["question_id"] == "3 x 4"


def test_accuracy_counts_each_answer_once(service):
    before = service.get("/v1/accuracy")["answers"]
    service.send([answer(f"counted-{i}") for i in range(9)])
    assert before > 1000
    assert service.get("/v1/accuracy")["answers"] == before + 9


def test_at_risk_is_gathered_latest_first(service):
    start = datetime.now(UTC) - timedelta(hours=7)
    service.send(
        [
            answer(f"stuck-{i}", False, question_id=f"q{n}", class_id="stuck", timestamp=start + timedelta(hours=i))
            for i in range(6)
            for n in range(10)
        ]
    )
    found = service.get("/v1/at-risk", class_id="stuck", limit=4)
    assert [each["student_id"] for each in found["episodes"]] == ["stuck-5", "stuck-4", "stuck-3", "stuck-2"]
    assert (found["more"], found["episodes"][0]["facts"]) == (True, "10 problems, 0 right")
    assert service.client.get("/v1/at-risk", params={"class_id": "stcuk"}).status_code == 404
    everyone = Counter(each["class_id"] for each in service.get("/v1/at-risk", limit=1000)["episodes"])
    assert everyone["stuck"] == 6 < everyone.total()


def test_any_text_is_an_id_and_stays_text_in_csv(service):
    room = '=HYPERLINK("x") / 7b'
    service.send([answer(text, question_id=text, skill_ids=[text], class_id=room) for text in ODD_IDS])
    service.wait_until_quiet()
    for text in ODD_IDS:
        assert list(service.get(path("students", text))["skills"]) == [text]
        assert service.get(path("students", text) + "/history")["student_id"] == text
        assert (
            service.get(path("questions", text))["question_id"] == service.get(path("skills", text))["skill_id"] == text
        )
    assert service.get("/v1/students/a/b")["student_id"] == "a/b"

    reply = service.client.get(path("classes", room), params={"format": "csv"})
    heading, *rows = csv.reader(io.StringIO(reply.content.decode("utf-8-sig"), newline=""))
    guarded = [{"=1+1": "'=1+1", "a?b#c\n": "'a?b#c\n'"}.get(text, text) for text in sorted(ODD_IDS)]
    assert heading[1:] == [row[0] for row in rows] == guarded
    assert [[bool(cell) for cell in row[1:]].index(True) for row in rows] == list(range(len(ODD_IDS)))


@pytest.mark.parametrize("kind", ["students", "classes", "questions", "skills"])
def test_an_unknown_id_is_not_found(service, kind):
    assert {client.get(f"/v1/{kind}/unknown").status_code for client in service.clients} == {404}


@pytest.mark.parametrize(
    ("method", "route", "allowed"),
    [("GET", "predict", "POST"), ("GET", "next", "POST"), ("GET", "explain", "POST"), ("DELETE", "history", "GET")],
)
def test_a_route_under_the_wrong_method_is_not_taken_for_a_students_id(embedded, method, route, allowed):
    reply = embedded.client.request(method, f"/v1/students/student-0001/{route}")
    assert (reply.status_code, reply.headers["allow"]) == (405, allowed)


def test_an_unknown_student_is_a_newcomer_to_predict_for_and_stays_unknown(service):
    for client in service.clients:
        reply = client.post("/v1/students/unknown/predict", json={"questions": [{"question_id": 7}] * 1000})
        assert [each["question_id"] for each in reply.json()["questions"]] == ["7"] * 1000
        assert client.get("/v1/students/unknown/history").status_code == 404


@pytest.mark.parametrize(
    ("url", "body", "field", "reason"),
    [
        ("/v1/students/s/predict", {}, "questions", "is required"),
        ("/v1/students/s/predict", {"questions": [{"question_id": "q"}, {}]}, "questions[1]", "give a question_id"),
        ("/v1/students/s/predict", {"questions": [{"question_id": "q"}] * 1001}, "questions", "<= 1000"),
        ("/v1/students/s/predict", {"questions": [{"skill_ids": "k"}]}, "questions[0].skill_ids", "expected array"),
        (
            "/v1/students/s/predict",
            {"questions": [{"question_id": "q"}], "timestamp": "1969-01-01T00:00:00Z"},
            "timestamp",
            "1970",
        ),
        ("/v1/students/s/predict", b"{", None, "not valid JSON"),
        ("/v1/students/s/predict", b'{"questions": [{"x":' + b"[" * 100_000, None, "nested too deeply"),
        ("/v1/students/s/next", {"skill_id": "k", "target": 70}, "target", "<= 1.0"),
        ("/v1/students/s/next", {"skill_id": "k", "traget": 0.5}, "traget", "not a field"),
        ("/v1/students/s/next", {}, None, "either questions or a skill_id"),
        ("/v1/students/s/history?limit=0", None, "limit", "greater than or equal to 1"),
        ("/v1/classes/c?after=x", None, "after", "expected str matching"),
        ("/v1/students/%FF", None, "student_id", "UTF-8"),
        ("/v1/students/" + "s" * 513, None, "student_id", "512"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_told_its_field_and_reason(embedded, url, body, field, reason):
    content = json.dumps(body) if isinstance(body, dict) else body
    reply = embedded.client.request("GET" if body is None else "POST", url, content=content)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert reason in reply.json()["detail"]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(embedded):
    url = embedded.client.base_url
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        head = f"POST /v1/students/s/predict HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: {2**20 + 1}\r\n"
        connection.sendall(f"{head}Authorization: {bearer('read')['Authorization']}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def until_an_id(lines):
    """The alerts up to the next id, and that id."""
    alerts = []
    for line in lines:
        if line.startswith("data: "):
            alerts.append(json.loads(line[6:]))
        elif line.startswith("id: "):
            return alerts, line[4:]
    raise AssertionError("the stream ended")


def masters(service, student_id, class_id):
    service.send([answer(student_id, question_id=f"q{n}", class_id=class_id) for n in range(3)])


def test_the_stream_of_alerts_is_live_keeps_to_a_tokens_classes_and_resumes_on_any_process(service):
    def next_outcomes(lines):
        while not (found := until_an_id(lines))[0]:
            pass
        return [alert["student_id"] for alert in found[0]], found[1]

    with service.client.stream("GET", "/v1/alerts", headers=bearer("other")) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        lines = stream.iter_lines()
        assert until_an_id(lines)[0] == []
        masters(service, "elsewhere", "another class")
        masters(service, "first", "class-0002")
        students, position = next_outcomes(lines)
        assert students == ["first"]
    masters(service, "missed", "class-0002")
    with service.clients[-1].stream(
        "GET", "/v1/alerts", headers=bearer("other") | {"Last-Event-ID": position}
    ) as stream:
        lines = stream.iter_lines()
        assert next_outcomes(lines)[0] == ["missed"]
        masters(service, "last", "class-0002")
        assert next_outcomes(lines)[0] == ["last"]
    assert service.client.get("/v1/alerts", headers={"Last-Event-ID": "1.x"}).status_code == 422
    for student_id in ("first", "missed", "last"):
        service.client.delete(path("students", student_id))  # Other tests count this class.
