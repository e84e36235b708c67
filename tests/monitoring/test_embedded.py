import json
import os
import pty
import subprocess
import sys
import time

import pytest
from fastapi.testclient import TestClient

from mtlkt.errors import MtlktError
from streams.embedded.log_source import EmbeddedLog
from streams.embedded.server import open_service
from streams.http.app import create_app
from streams.monitoring import vitals
from streams.monitoring.rounds import MeasuredTrainer, RoundMetrics
from streams.monitoring.routes import monitor
from tests.deploy.tools import passes
from tests.monitoring.scrapes import Scrape
from tests.support.serving import post, serving, wait_for
from trainer.logs.wire import Wire
from trainer.periodic.cache import LogCache
from trainer.periodic.rounds import Limits
from trainer.simulator import School, simulate
from trainer.store import ModelStore

CRASH = """
import logging
from streams.monitoring.logs import start_logging
start_logging()
logging.getLogger("streams").info("two\\nlines")
{}["ada" + "-lovelace"]
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), "--train-every=1s") as service:
        yield service


def scrape(client):
    return Scrape(client.get("/metrics").raise_for_status().text)


def visit(client, name):
    """Every kind of traffic, under ids that hold this name."""
    event = {"student_id": name, "event_id": name, "question_id": name, "skill_ids": [name], "correct": True}
    post(client, [event, event, event | {"action": name}, event | {"correct": None}, 7])
    statement = {"actor": {"mbox": f"mailto:{name}@example.org"}, "object": {"id": name}, "timestamp": name}
    answered = {"verb": {"id": "http://adlnet.gov/expapi/verbs/answered"}, "result": {"success": True}}
    client.post("/xapi/statements", json=[statement | answered, statement | {"verb": {"id": "urn:looked"}}])
    client.get(f"/v1/students/{name}")
    client.get(f"/{name}")
    client.request("PROPFIND", f"/{name}")


def test_what_was_sent_is_counted_and_neither_metrics_nor_logs_name_a_student(served):
    before = scrape(served.client)
    visit(served.client, "ada-lovelace")
    after = scrape(served.client)

    def added(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert [added(f"{name}_total") for name in ("events", "repeated_events", "skipped_records")] == [1, 1, 1]
    assert added("rejected_records_total") == 4
    for reason in "action", "correct", "malformed", "timestamp":
        assert added("rejected_records_total", reason=reason) == 1
    assert added("latency_seconds_count") == 2
    assert after("http_requests_total", route="/v1/students/{student_id:path}", status="200") >= 1
    assert after("state_bytes") > 0
    logs = served.output.read_text()
    assert "ada-lovelace" not in after.text + logs
    assert any("refused 1 of 2" in json.loads(line)["message"] for line in logs.splitlines())


def test_the_series_are_well_formed_include_the_trainers_and_do_not_grow_with_the_school(served):
    visit(served.client, "first")
    wait_for(lambda: "mtlkt_trainer_rounds_total" in scrape(served.client).text)
    before = scrape(served.client)
    visit(served.client, "second")
    post(served.client, simulate(School(students=50, days=1, skills=100)).events).raise_for_status()
    after = scrape(served.client)

    assert after("events_total") > before("events_total") + 200
    assert [sample[:2] for sample in after.samples] == [sample[:2] for sample in before.samples]
    assert after("trainer_last_outcome", outcome="skipped") == 1
    passes("promtool", "check", "metrics", text=after.text)


def test_a_loop_that_does_not_come_round_is_unhealthy_and_a_new_version_replaces_the_old_series(tmp_path, monkeypatch):
    with open_service(ModelStore(tmp_path / "models"), tmp_path / "state") as service:  # Nothing runs its loop.
        app = create_app(service, Wire())
        monitor(app, service.vitals, service.watch, tmp_path)
        client = TestClient(app, "http://127.0.0.1")

        def statuses():
            return client.get("/healthz").status_code, client.get("/readyz").status_code

        assert statuses() == (200, 200)
        app.state.stopping = True
        assert statuses() == (200, 503)
        app.state.stopping = False
        monkeypatch.setattr(vitals, "STUCK_SECONDS", 0.01)
        time.sleep(0.02)
        assert statuses() == (503, 503)
        assert scrape(client)("ready") == 0

        assert scrape(client)("model_info", version="prior") == 1
        service.watch.model = type("Next", (), {"name": "next"})
        assert scrape(client)("model_info") == scrape(client)("model_info", version="next") == 1


def test_a_round_that_raises_is_counted_as_failed(tmp_path):
    parts = EmbeddedLog(tmp_path / "no-state"), ModelStore(tmp_path / "models"), LogCache(tmp_path), Limits(), {}
    with pytest.raises(MtlktError, match="no state"):
        MeasuredTrainer(*parts, metrics=RoundMetrics(60)).round()
    read = Scrape((tmp_path / "metrics.prom").read_text())

    assert read("trainer_rounds_total") == read("trainer_last_outcome", outcome="failed") == 1


def test_logs_are_json_in_a_pipe_and_plain_on_a_terminal_and_never_quote_an_exception():
    piped = subprocess.run([sys.executable, "-c", CRASH], capture_output=True, text=True, check=False).stderr
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", CRASH], stderr=terminal, check=False)
    os.close(terminal)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)

    note, crash = map(json.loads, piped.splitlines())
    assert (note["level"], note["message"]) == ("info", "two\nlines")
    assert crash["exception"].endswith("KeyError")
    assert " INFO two" in shown
    assert "KeyError" in shown
    assert "ada-lovelace" not in piped + shown
