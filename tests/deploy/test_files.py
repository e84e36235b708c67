import os
import re
from unittest.mock import patch

import pytest
import typer
import yaml

from streams import cli
from tests.deploy.tools import COMPOSE, DEPLOY, ROOT, SECRETS, compose, panels, passes, rule_groups, rules, run

RULE_TESTS = sorted((DEPLOY / "prometheus/tests").glob("*.yml"))


@pytest.fixture(scope="module")
def objects():
    rendered = yaml.safe_load_all(passes("kubectl", "kustomize", "deploy/kubernetes"))
    return {(each["kind"], each["metadata"]["name"]): each for each in rendered}


def options_of(arguments, environment):
    """What the command would be given in the image. A variable that is no option of it would be ignored in silence."""
    image = dict(re.findall(r"(MTLKT_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    environment = image | {name: value for name, value in environment.items() if name.startswith("MTLKT_")}
    with patch.dict(os.environ, environment):
        command = typer.main.get_command(cli.build()).commands[arguments[0]]
        options = command.make_context(arguments[0], arguments[1:], **command.context_settings).params
    assert all(options[name.removeprefix("MTLKT_").lower()] for name in environment)
    return options


def test_promtool_accepts_the_settings_and_the_rules():
    passes("promtool", "check", "config", "--syntax-only", "deploy/prometheus/prometheus.yml")
    passes("promtool", "check", "rules", "deploy/prometheus/recording.yml", "deploy/prometheus/alerts.yml")


@pytest.mark.parametrize("file", RULE_TESTS, ids=lambda file: file.stem)
def test_the_rules_pass_their_tests(file):
    passes("promtool", "test", "rules", file)


def test_each_alert_has_a_firing_test_a_quiet_test_and_an_entry_in_the_runbook():
    cases = [case for file in RULE_TESTS for case in yaml.safe_load(file.read_text())["tests"]]
    checks = [check for case in cases for check in case.get("alert_rule_test", [])]
    alerts = {rule["alert"] for rule in rules("alert")}

    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == alerts
    assert {check["alertname"] for check in checks if not check.get("exp_alerts")} == alerts
    assert set(re.findall(r"^## (Mtlkt\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)) == alerts
    for rule in rules("alert"):
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_the_dashboards_panels_have_their_own_ids_and_places():
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in panels())
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert len(set(cells)) == len(cells)
    assert len({panel["id"] for panel in panels()}) == len(panels())


def test_compose_publishes_on_loopback_and_mounts_files_that_exist():
    services = compose()["services"].values()

    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for service in services for mount in service.get("volumes", []) if mount["type"] == "bind"]
    assert mounts
    assert all(mount["read_only"] and (ROOT / mount["source"]).exists() for mount in mounts)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    refused = run(*COMPOSE, **(SECRETS | {missing: ""}))

    assert refused.returncode
    assert missing in refused.stderr


def test_prometheus_scrapes_each_service_of_compose_where_it_listens():
    services = compose()["services"]
    listening = {"mtlkt": [], "mtlkt-trainer": []}
    for name in "worker-1", "worker-2", "trainer":
        options = options_of(services[name]["command"], services[name]["environment"])
        address = f"{name}:{options.get('port') or options['metrics_port']}"
        listening["mtlkt-trainer" if name == "trainer" else "mtlkt"].append(address)
        assert options.get("advertise", f"http://{address}") == f"http://{address}"
        assert str(options["tokens"]) == services[name]["configs"][0]["target"]
        assert options["kafka"] in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]

    jobs = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert {job["job_name"]: job["static_configs"][0]["targets"] for job in jobs} == listening
    token_files = {job["authorization"]["credentials_file"] for job in jobs}
    assert token_files == {services["prometheus"]["configs"][0]["target"]}


@pytest.mark.parametrize("name", ["mtlkt", "mtlkt-trainer"])
def test_a_pod_listens_where_it_is_probed_and_scraped_and_writes_only_to_its_volumes(objects, name):
    (settings,) = (each["data"] for (kind, _), each in objects.items() if kind == "ConfigMap")
    pods = objects["StatefulSet", name]["spec"]
    (container,) = pods["template"]["spec"]["containers"]
    options = options_of(container["args"], settings | {each["name"]: each.get("value") for each in container["env"]})
    service = objects["Service", pods["serviceName"]]

    assert container["ports"] == [{"name": "http", "containerPort": options.get("port") or options["metrics_port"]}]
    mounts = tuple(mount["mountPath"] for mount in container["volumeMounts"])
    assert all(str(options[place]).startswith(mounts) for place in ("state", "models", "tokens"))
    assert service["spec"]["selector"].items() <= pods["template"]["metadata"]["labels"].items()
    assert service["metadata"]["labels"][objects["ServiceMonitor", "mtlkt"]["spec"]["jobLabel"]] == name
    assert pods["template"]["spec"]["enableServiceLinks"] is False


def test_kubernetes_has_the_same_rules_as_prometheus(objects):
    assert objects["PrometheusRule", "mtlkt"]["spec"]["groups"] == rule_groups(), "run deploy/kubernetes/copy-rules.sh"


def test_actionlint_accepts_the_workflow():
    passes("actionlint", ".github/workflows/ci.yml")
