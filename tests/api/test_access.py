"""Who gets what."""

import asyncio
import base64
import json
from pathlib import Path
from unittest.mock import AsyncMock

import httpx
import pytest

from mtlkt import MtlktError
from mtlkt.reads.classes import ClassesQuery
from streams.engine import Unavailable
from streams.http import guard, tokens
from streams.http.app import create_app
from streams.http.server import listen
from streams.kafka.peers import Peers
from tests.api.services import CLASS, TOKENS, answer, bearer, secret, write_tokens
from tests.support.serving import run_mtlkt
from trainer.logs.wire import Wire

FIXTURES = Path(__file__).parents[1] / "logs" / "fixtures"
QUESTIONS = {"questions": [{"question_id": "q"}]}
STUDENT = "/v1/students/pupil"

# Who is let in, beside "admin". The student "pupil" is in the class of "teacher", and not in that of "other".
ANYONE = {None, *TOKENS}
WRITERS, READERS, OF_THE_CLASS = {"write"}, {"read", "teacher", "other"}, {"read", "teacher"}
ROUTES = {
    "POST /v1/events": (WRITERS, "/v1/events", answer("written")),
    "POST /xapi/statements": (WRITERS, "/xapi/statements", json.loads((FIXTURES / "xapi.json").read_text())),
    "POST /caliper": (WRITERS, "/caliper", json.loads((FIXTURES / "caliper.json").read_text())),
    "GET /v1/students/{student_id}": (OF_THE_CLASS, STUDENT, None),
    "GET /v1/students/{student_id}/history": (OF_THE_CLASS, f"{STUDENT}/history", None),
    "POST /v1/students/{student_id}/predict": (OF_THE_CLASS, f"{STUDENT}/predict", QUESTIONS),
    "POST /v1/students/{student_id}/next": (OF_THE_CLASS, f"{STUDENT}/next", {"skill_id": "k"}),
    "POST /v1/students/{student_id}/explain": (OF_THE_CLASS, f"{STUDENT}/explain", QUESTIONS),
    "DELETE /v1/students/{student_id}": (set(), "/v1/students/nobody", None),
    "GET /v1/classes": (READERS, "/v1/classes", None),
    "GET /v1/classes/{class_id}": (OF_THE_CLASS, f"/v1/classes/{CLASS}?format=csv", None),
    "GET /v1/at-risk": (OF_THE_CLASS, f"/v1/at-risk?class_id={CLASS}", None),
    "GET /v1/alerts": (OF_THE_CLASS, f"/v1/alerts?class_id={CLASS}", None),
    "GET /v1/questions": (OF_THE_CLASS, f"/v1/questions?class_id={CLASS}", None),
    "GET /v1/questions/{question_id}": (READERS, "/v1/questions/q", None),
    "GET /v1/skills/{skill_id}": (READERS, "/v1/skills/k", None),
    "GET /v1/accuracy": (READERS, "/v1/accuracy", None),
    "GET /schemas/{topic}.json": (ANYONE, "/schemas/alerts.json", None),
    "GET /": (ANYONE, "/", None),
    "GET /page/{file}": (ANYONE, "/page/main.js", None),
    "GET /openapi.json": (ANYONE, "/openapi.json", None),
}


@pytest.fixture
def with_pupil(service):
    service.send([answer("pupil", class_id=CLASS), answer("pupil", class_id="secret society", skill_ids=["rites"])])
    yield service
    service.client.delete(STUDENT)


def status(client, method, url, body=None, **headers):
    request = client.build_request(method, url, json=body)
    del request.headers["Authorization"]
    request.headers.update(headers)
    reply = client.send(request, stream=True)  # The alerts never end.
    reply.close()
    return reply.status_code


def test_the_table_of_routes_is_complete(embedded):
    paths = embedded.get("/openapi.json")["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} <= ROUTES.keys()


def test_every_route_with_no_token_a_wrong_one_each_scope_and_another_classs(with_pupil):
    for route, (admitted, url, body) in ROUTES.items():
        method, client = route.split()[0], with_pupil.clients[-1]
        got = {name: status(client, method, url, body, **bearer(name)) for name in (*TOKENS, "forged")}
        got[None] = status(client, method, url, body)
        strangers = 200 if None in admitted else 401
        expected = {name: 200 if name in {*admitted, "admin"} else 403 for name in TOKENS}
        found = {name: 200 if code == 202 else code for name, code in got.items()}
        assert found == expected | {None: strangers, "forged": strangers}, route
    assert "secret-of" not in with_pupil.output


def test_a_classs_token_sees_nothing_of_other_classes(with_pupil):
    for client in with_pupil.clients:

        def get(url, client=client):
            return client.get(url, headers=bearer("teacher"))

        assert [each["class_id"] for each in get("/v1/classes").json()["classes"]] == [CLASS]
        assert {each["class_id"] for each in get("/v1/at-risk").json()["episodes"]} == {CLASS}
        assert "secret society" in client.get(STUDENT).text
        assert "secret society" not in get(STUDENT).text
        for known, unknown in (
            ("students/student-0030", "students/unknown"),
            ("classes/class-0002", "classes/unknown"),
        ):
            assert get(f"/v1/{known}").status_code == 403
            assert get(f"/v1/{known}").text == get(f"/v1/{unknown}").text


def test_a_token_is_taken_as_a_basic_password_and_never_from_a_url(embedded):
    basic = "Basic " + base64.b64encode(f"lrs:{secret('read')}".encode()).decode()
    assert status(embedded.client, "GET", "/v1/classes", Authorization=basic) == 200
    assert status(embedded.client, "GET", "/v1/classes", Authorization="Basic %") == 401
    assert status(embedded.client, "GET", f"/v1/classes?access_token={secret('read')}") == 401


def test_a_worker_answers_only_its_peers_signed_requests(workers):
    asked = {"query": {"type": "ClassesQuery"}, "partitions": workers.workers[0].partitions}
    assert status(workers.client, "POST", "/peer", asked) == 401
    assert status(workers.client, "POST", "/peer", asked, **bearer("admin")) == 401

    async def ask_as_another_cluster():
        peers = Peers("another secret")
        with pytest.raises(Unavailable, match="with 401"):
            await peers.parts(workers.workers[0].url, ClassesQuery(), asked["partitions"])
        await peers.close()

    asyncio.run(ask_as_another_cluster())


def in_process(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost:8000")


def app_with_no_students(tokens=None):
    return create_app(AsyncMock(ask=AsyncMock(return_value={})), Wire(), tokens)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "https://public.example", "Sec-Fetch-Site": "same-origin"}, 200),  # Behind a proxy.
        ({"Host": "rebound.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_with_no_tokens_another_sites_page_is_refused(headers, expected):
    reply = asyncio.run(in_process(app_with_no_students()).get("/v1/classes", headers=headers))
    assert reply.status_code == expected


def test_a_route_that_the_guard_does_not_list_needs_the_admins_token(tmp_path):
    app = app_with_no_students(tokens.Tokens(write_tokens(tmp_path / "tokens.toml")))
    app.get("/v1/new")(lambda: "new")
    found = {name: asyncio.run(in_process(app).get("/v1/new", headers=bearer(name))).status_code for name in TOKENS}
    assert found == dict.fromkeys(TOKENS, 403) | {"admin": 200}


def test_overload_gets_429_and_then_passes():
    async def flood():
        client = in_process(app_with_no_students())
        replies = await asyncio.gather(*(client.get("/v1/classes") for _ in range(guard.MAX_REQUESTS + 5)))
        return [(r.status_code, r.headers.get("retry-after")) for r in [*replies, await client.get("/v1/classes")]]

    assert asyncio.run(flood()) == [(200, None)] * guard.MAX_REQUESTS + [(429, "1")] * 5 + [(200, None)]


def test_an_address_that_others_can_reach_needs_tokens(tmp_path):
    refused = run_mtlkt(tmp_path, "serve", "--host", "0.0.0.0")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "needs --tokens" in refused.stderr
    with listen("localhost", 0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_change_to_the_file_revokes_a_token_and_a_damaged_file_changes_nothing(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tokens, "_LOOK_SECONDS", 0)
    file = write_tokens(tmp_path / "tokens.toml")
    held = tokens.Tokens(file)
    write_tokens(file, {"admin": TOKENS["admin"]})
    assert held.grant(secret("read").encode()) is None
    for damage in (lambda: file.write_text("[admin"), file.unlink):
        damage()
        assert held.grant(secret("admin").encode())
        assert held.grant(secret("admin").encode())
    assert caplog.text.count("keeping the tokens") == 2


GOOD = 'secret = "hush-0123456789abcdef"\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no token"),
        ("hush-0123456789abcdef", "is not TOML"),
        ('hush-0123456789abcdef = "read"', "token 1: Expected `object`"),
        ('[a]\nsecret = "hush"\nscopes = ["read"]', "length >= 16"),
        ('[a]\nsecret = "hush 0123456789abcdef"\nscopes = ["read"]', "with no spaces"),
        (f'[a]\n{GOOD}scopes = ["raed"]', "'raed'"),
        (f'[a]\n{GOOD}scopes = ["read"]\nclass = ["7b"]', "unknown field `class`"),
        (f'[a]\n{GOOD}scopes = ["read"]\nclasses = []', "length >= 1"),
        (f'[a]\n{GOOD}scopes = ["admin"]\nclasses = ["7b"]', "alone"),
        (f'[a]\n{GOOD}scopes = ["read"]\n[b]\n{GOOD}scopes = ["write"]', "token 2: another token has the same"),
    ],
)
def test_a_bad_file_of_tokens_is_explained_without_its_secrets(tmp_path, text, complaint):
    (file := tmp_path / "tokens.toml").write_text(text)
    with pytest.raises(MtlktError) as refusal:
        tokens.Tokens(file)
    assert complaint in str(refusal.value)
    assert "hush" not in str(refusal.value)
