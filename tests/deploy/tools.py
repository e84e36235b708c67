"""The real validators, and the files of deploy/ as they read them."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from deploy.local.prometheus import require_prometheus
from tests.support.conda import from_conda_forge
from tests.support.packages import MissingPackages

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SECRETS = {
    name: f"{name.lower()}-of-the-tests"
    for name in ("ADMIN_TOKEN", "PLATFORM_TOKEN", "METRICS_TOKEN", "GRAFANA_PASSWORD")
}


def run(*command, text=None, **environment):
    """None of them needs a daemon or a cluster."""
    if command[0] == "promtool":
        try:
            require_prometheus()
        except MissingPackages as error:
            pytest.skip(str(error))
        path = os.environ["PATH"]
    else:
        packages = "docker-compose=5", "kubernetes-client=1.34", "actionlint=1.7", "shellcheck"
        path = f"{from_conda_forge('validators', *packages)}{os.pathsep}{os.environ['PATH']}"
    environment |= {"PATH": path, "KUBECONFIG": os.devnull}
    return subprocess.run(command, input=text, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)


def passes(*command, **more):
    done = run(*command, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


COMPOSE = ("docker-compose", f"--env-file={os.devnull}", "--file=deploy/compose.yaml", "--profile=school", "config")


def compose():
    return json.loads(passes(*COMPOSE, "--format=json", **SECRETS))


def rule_groups():
    files = (DEPLOY / "prometheus" / name for name in ("recording.yml", "alerts.yml"))
    return [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]


def rules(kind):
    return [rule for group in rule_groups() for rule in group["rules"] if kind in rule]


def panels():
    return json.loads((DEPLOY / "grafana/dashboards/mtlkt.json").read_text())["panels"]
