"""A real Prometheus, two workers and the trainer, with the tokens, the trainer's settings and the probe of Compose."""

import json
import math
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, suppress

import httpx
import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from deploy.local.prometheus import Prometheus
from mtlkt.events import encode_json
from tests.deploy.tools import SECRETS, compose, panels, passes, rules
from tests.support.broker import free_ports
from tests.support.serving import MTLKT
from tests.support.topics import Tail, send, wait_until
from trainer.simulator import School, simulate

SELECTOR = re.compile(r"\b(?:up|mtlkt[_:][\w:]+)(?:\{[^}]*\})?")


def bearer(name):
    return {"Authorization": f"Bearer {SECRETS[name]}"}


@pytest.fixture
def fleet(kafka, new_worker, tmp_path):
    """The workers, and a Prometheus that has scraped them before their first event."""
    stack, tokens = compose(), tmp_path / "tokens.toml"
    tokens.write_text(stack["configs"]["tokens"]["content"])
    workers = [new_worker("--tokens", tokens).start() for _ in range(2)]
    trainer_port, port = free_ports(2)
    jobs = {"mtlkt": [worker.port for worker in workers], "mtlkt-trainer": [trainer_port]}
    prometheus = Prometheus(tmp_path / "prometheus", port, jobs, stack["configs"]["metrics-token"]["content"], "1s")
    passes("promtool", "check", "config", prometheus.file)
    trainer = stack["services"]["trainer"]
    here = {"KAFKA": kafka.servers, "PREFIX": kafka.prefix, "TOKENS": tokens, "METRICS_PORT": trainer_port}
    here |= {"STATE": "trainer", "LEAST_NEW_EVENTS": 100_000}
    environment = os.environ | trainer["environment"] | {f"MTLKT_{name}": str(value) for name, value in here.items()}

    def is_up():
        with suppress(httpx.HTTPError):
            return prometheus.values("mtlkt_served_partitions") == [1, 1] and prometheus.values("sum(up)") == [3]

    with ExitStack() as running:

        def start(command):
            process = running.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment))
            running.callback(process.kill)

        start(prometheus.command)
        workers[0].wait_to_say("listening", 180)
        start([MTLKT, *trainer["command"]])
        wait_until(is_up, "Prometheus to see two workers and the trainer", 180)
        for each in workers[0].port, trainer_port:
            probe = trainer["healthcheck"]["test"][-1].replace(":8000", f":{each}")
            wait_until(lambda probe=probe: _exits_well(probe), "the health check to pass")
            url = f"http://127.0.0.1:{each}/metrics"
            asked = [httpx.get(url, headers=h, trust_env=False) for h in ({}, bearer("PLATFORM_TOKEN"))]
            assert [reply.status_code for reply in asked] == [401, 403]
            text = httpx.get(url, headers=bearer("METRICS_TOKEN"), trust_env=False).raise_for_status().text
            passes("promtool", "check", "metrics", text=text)
        yield workers, prometheus


def _exits_well(program):
    return subprocess.run([sys.executable, "-c", program], env={}, check=False).returncode == 0


def test_prometheus_has_the_counts_and_the_quality_of_the_topics_and_data_for_every_query(fleet, kafka):
    workers, prometheus = fleet
    events = simulate(School(students=100, days=4)).events
    records = [encode_json(event) for event in events]
    send(kafka, [*records, b"not JSON", b'{"student_id": "ada", "question_id": "q"}', *records[:7]])
    for worker in workers:
        httpx.get(f"{worker.url}/v1/classes", headers=bearer("PLATFORM_TOKEN"), trust_env=False)

    def total(name):
        return sum(prometheus.values(f"mtlkt_{name}"))

    # The simulated days are long past, so the workers also close the episodes that were left open.
    wait_until(lambda: total('events_total{action!="close"}') >= len(events), "the events")
    wait_until(lambda: total("repeated_events_total") == 7 and total("lag_records") == 0, "the repeats")
    for action, count in Counter(event.action for event in events).items():
        wait_until(lambda: total(f'events_total{{action="{action}"}}') == count, f"each {action}")  # noqa: B023
    wait_until(lambda: total("rejected_records_total") == 2, "the rejects")
    wait_until(lambda: min(prometheus.values('mtlkt_events_total{action="answer"}')) > 500, "both workers' share")
    wait_until(lambda: total("forwarded_events_total"), "the strays")

    with Tail(kafka, "predictions") as tail:
        answers = [said for record in tail.catch_up() if (said := json.loads(record.value))["action"] == "answer"]
    correct, chances = (np.array([said[field] for said in answers], float) for field in ("correct", "p_correct"))
    gaps = np.bincount((chances * 10).astype(int), correct - chances)
    expected = {
        "auc:binned": roc_auc_score(correct, chances),
        "log_loss:mean": log_loss(correct, chances),
        "calibration_error:mean": np.abs(gaps).sum() / len(answers),
    }
    assert len(answers) == sum(event.action == "answer" for event in events)
    wait_until(lambda: min(prometheus.values("mtlkt:answers:count") or [0]) >= len(answers), "the rules")
    for name, value in expected.items():
        close = pytest.approx([value, value], abs=0.005)  # Over an hour and over a day.
        wait_until(lambda: prometheus.values(f"mtlkt:{name}") == close, f"{name} to be {value}")  # noqa: B023
        print(name, value, prometheus.values(f"mtlkt:{name}"))

    queries = {target["expr"] for panel in panels() for target in panel.get("targets", [])}
    queries |= {rule[part] for rule in rules("record") for part in ("record", "expr")}
    queries |= {selector for rule in rules("alert") for selector in SELECTOR.findall(rule["expr"])}

    def has_data(query):
        values = prometheus.values(query.replace("$__rate_interval", "5m"))
        is_undefined = "alerted_episodes" in query or "alert_precision" in query  # The prior raises none: 0 / 0.
        return bool(values) if is_undefined else any(map(math.isfinite, values))

    httpx.get(f"{workers[0].url}/v1/classes", headers=bearer("PLATFORM_TOKEN"), trust_env=False)
    for query in sorted(queries):
        wait_until(lambda: has_data(query), f"data for {query}")  # noqa: B023
    assert {rule["health"] for group in prometheus.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
