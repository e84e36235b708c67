import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from streams.http.bodies import MAX_BODY_BYTES, MAX_RECORDS
from tests.embedded.shared import answer, as_json, in_parts, logged, school, uninterrupted
from tests.support.serving import post, run_mtlkt, serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as service:
        yield service


def record(student, **fields):
    return json.dumps({"student_id": student, "question_id": "q", "correct": True, **fields}).encode()


@pytest.mark.parametrize(
    ("body", "students"),
    [
        (record("one"), ["one"]),
        (json.dumps(json.loads(record("indented")), indent=2).encode(), ["indented"]),
        (b" [%s,\n%s]\n" % (record("a"), record("007")), ["a", "007"]),
        (b"\xef\xbb\xbf%s\r\n\r\n%s\r\n" % (record("b"), record("=é/<x>")), ["b", "=é/<x>"]),
    ],
)
def test_a_body_is_an_event_an_array_or_json_lines(served, body, students):
    reply = served.client.post("/v1/events", content=body)
    assert reply.status_code == 200
    assert [(one["student_id"], one["sequence"]) for one in reply.json()["predictions"]] == [(s, 1) for s in students]
    assert reply.json()["rejected"] == []


BAD = [
    (record(""), "student_id", "empty"),
    (record("x", correct="yes"), "correct", "expected bool"),
    (record("x", correct=None), "correct", "true or false"),
    (record("x", response_ms=-1), "response_ms", ">= 0"),
    (record("x", timestamp="9999-01-01T00:00:00Z"), "timestamp", "ahead"),
    (record("x", skill_ids=[str(n) for n in range(17)]), "skill_ids", "16"),
    (record("x", padding="p" * 70_000), None, "limit"),
    (b'{"question_id": "q", "correct": true}', "student_id", "required"),
    (b'{"student_id": "\xff", "question_id": "q", "correct": true}', None, "JSON"),
    (b"7", None, "expected object"),
]


@pytest.mark.parametrize("shape", ["array", "lines"])
def test_a_bad_record_is_refused_alone_with_its_place_field_and_reason(served, shape):
    bad = BAD if shape == "array" else [*BAD, (b'{"student_id": ', None, "JSON"), (b"[" * 5000, None, "JSON")]
    records = [one for wrong, _, _ in bad for one in (record(shape), wrong)]
    body = b"[%s]" % b",".join(records) if shape == "array" else b"\n".join(records)
    reply = served.client.post("/v1/events", content=body).json()
    assert [one["sequence"] for one in reply["predictions"]] == list(range(1, len(bad) + 1))
    assert [one["index"] for one in reply["rejected"]] == list(range(1, len(records), 2))
    for refusal, (_, field, words) in zip(reply["rejected"], bad, strict=True):
        assert refusal["field"] == field
        assert words in refusal["reason"]


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff\xfe", record(""), b"[\n%s\n" % record("cut"), b"[" * 10**5])
def test_with_nothing_accepted_the_status_is_422(served, body):
    reply = served.client.post("/v1/events", content=body)
    assert (reply.status_code, reply.json()["predictions"], len(reply.json()["rejected"])) == (422, [], 1)


def test_values_at_their_limits_are_tracked(served):
    limits = {"response_ms": 1e12, "hints": 10_000, "attempts": 10_000, "hints_available": 0, "answer": "\0" * 4096}
    events = [
        record("é" * 512, skill_ids=[str(n) for n in range(16)], timestamp="1970-01-01T00:00:00Z", **limits),
        record("é" * 512, response_ms=0, attempts=0),
        record("never seen", action="close", assignment_id="never set"),
    ]
    reply = served.client.post("/v1/events", content=b"\n".join(events)).json()
    assert [one["sequence"] for one in reply["predictions"]] == [1, 2, 1]
    assert all(0 < one["p_correct"] < 1 for one in reply["predictions"][:2])


def test_too_many_records_are_refused_and_none_is_taken(served):
    assert served.client.post("/v1/events", content=(record("many") + b"\n") * (MAX_RECORDS + 1)).status_code == 413
    reply = served.client.post("/v1/events", content=(record("many") + b"\n") * MAX_RECORDS)
    assert reply.json()["predictions"][-1]["sequence"] == MAX_RECORDS


@pytest.mark.parametrize(
    "unfinished",
    [
        b"Content-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % (2 * MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES + 1),
    ],
    ids=["declared", "chunked"],
)
def test_a_body_past_the_limit_is_refused_before_it_has_all_been_sent(served, unfinished):
    port = served.client.base_url.port
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(b"POST /v1/events HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n" % port + unfinished)
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_the_reply_has_the_alerts_and_a_retry_gets_the_same_reply(served):
    events = [answer("retrying", number) for number in range(3)]
    first = post(served.client, events).json()
    assert [(alert["outcome"], alert["facts"]) for alert in first["alerts"]] == [("mastered", "3 problems, 3 right")]
    assert post(served.client, events).json() == first


def test_concurrent_requests_for_one_student_get_every_sequence_once(served):
    with ThreadPoolExecutor(8) as pool, httpx.Client(base_url=served.client.base_url, trust_env=False) as client:
        replies = list(pool.map(lambda number: post(client, answer("busy", number)).json(), range(100)))
    assert [reply["predictions"][0]["event_id"] for reply in replies] == [f"0-{number}" for number in range(100)]
    assert sorted(reply["predictions"][0]["sequence"] for reply in replies) == list(range(1, 101))


def test_a_port_in_use_and_a_state_in_use_get_one_line_each(served, tmp_path):
    port, state = served.client.base_url.port, served.output.parent / "state"
    busy_port = run_mtlkt(tmp_path, "serve", "--port", port)
    assert (busy_port.returncode, busy_port.stderr.count("\n")) == (1, 1)
    assert f"port {port} of 127.0.0.1 is in use" in busy_port.stderr
    busy_state = run_mtlkt(tmp_path, "serve", "--port", 0, "--state", state)
    assert (busy_state.returncode, busy_state.stderr.count("\n")) == (1, 1)
    assert "in use by another process" in busy_state.stderr


def test_either_signal_stops_it_cleanly_and_it_goes_on_where_it_was(tmp_path):
    events, predictions = school(), []
    for part, stop in zip(in_parts(events, len(events) // 2 + 1), (signal.SIGINT, signal.SIGTERM), strict=True):
        with serving(tmp_path) as service:
            predictions += post(service.client, part).json()["predictions"]
            assert service.stop(stop) == 0
        assert "Traceback" not in service.output.read_text()
    assert predictions == as_json(uninterrupted(events))
    assert len(logged(tmp_path / "state")) == len(events)
