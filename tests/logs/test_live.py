"""xAPI and Caliper over HTTP and Kafka, against the real service."""

import json

import pytest

from tests.logs.reading import FIXTURES, read
from tests.support import topics
from tests.support.serving import serving

SITE = "https://lms.example"
SKILLS = f"question_id,skill_ids\n{SITE}/q/1,ratios\n"
STATEMENTS = json.loads((FIXTURES / "xapi.json").read_text())


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "skills.csv").write_text(SKILLS)
    with serving(folder, "--skills", "skills.csv", "--pass-mark", "0.5") as served:
        yield served.client


def test_forwarded_statements_are_tracked_once_with_their_skills(client):
    reply = client.post("/xapi/statements", json=STATEMENTS, auth=("ralph", "unused")).json()
    assert [one["event_id"] for one in reply["predictions"]] == read(FIXTURES / "xapi.json").pick("event_id")
    assert [list(one["mastery"]) for one in reply["predictions"]] == [["ratios"]] * 3 + [[], []]
    assert (sum(reply["skipped"].values()), reply["rejected"]) == (4, [])
    again = client.put("/xapi/statements/", json=STATEMENTS[0])
    assert again.json()["predictions"] == reply["predictions"][:1]


def test_an_envelope_is_tracked(client):
    reply = client.post("/caliper", content=(FIXTURES / "caliper.json").read_bytes()).json()
    tracked = [(one["sequence"], one["action"], one["correct"]) for one in reply["predictions"]]
    assert tracked == [(1, "answer", True), (2, "hint", None), (3, "answer", False)]


def test_what_is_no_answer_is_no_error(client):
    reply = client.post("/xapi/statements", json=STATEMENTS[8])
    assert (reply.status_code, reply.json()["skipped"]) == (200, {"statements with the verb 'completed'": 1})


def test_a_bad_statement_is_named_by_its_place(client):
    half = STATEMENTS[0] | {"actor": {"openid": "half"}, "result": {"score": {"scaled": 0.5}}}
    reply = client.post("/xapi/statements", json=[STATEMENTS[8], half | {"actor": {}}, half])
    assert [(one["index"], one["field"]) for one in reply.json()["rejected"]] == [(1, "student_id")]
    assert (reply.status_code, [one["correct"] for one in reply.json()["predictions"]]) == (200, [True])
    assert client.post("/xapi/statements", content=b"{broken").status_code == 400
    assert client.post("/caliper", json={"data": [1] * 10_001}).status_code == 413


def test_a_topic_of_statements_gives_the_events_of_the_file(cluster, kafka, new_worker, tmp_path):
    (skills := tmp_path / "skills.csv").write_text(SKILLS)
    new_worker("--input-format", "xapi", "--skills", skills).start().wait_to_serve()
    for partition in range(2):  # Each student is away from home in one of them. The second copy is a repeat.
        topics.send_to(kafka, partition, [(None, json.dumps(STATEMENTS).encode()), (None, b"{broken")])
    topics.wait_until_drained(cluster, kafka)

    found = sorted(topics.read_json(kafka, "predictions"), key=lambda one: one["event_id"])
    assert [one["event_id"] for one in found] == read(FIXTURES / "xapi.json").pick("event_id")
    assert [(one["sequence"], *one["mastery"]) for one in found] == [
        (1, "ratios"),
        (2, "ratios"),
        (3, "ratios"),
        (4,),
        (1,),
    ]
    assert len(topics.read_json(kafka, "rejected")) == 2
