"""Debian's Prometheus on loopback, with the settings and rules of deploy/prometheus."""

import shutil
from pathlib import Path
from typing import Any

import httpx
import yaml

from tests.support.packages import install, one_at_a_time

SETTINGS = Path(__file__).parents[1] / "prometheus"


@one_at_a_time()
def require_prometheus() -> None:
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        install(["prometheus"], "Prometheus and promtool are needed")


class Prometheus:
    """`ports` has those of each job's targets. `every` replaces all intervals, and no alert's duration."""

    def __init__(
        self, folder: Path, port: int, ports: dict[str, list[int]], token: str = "none", every: str | None = None
    ) -> None:
        folder.mkdir()
        (folder / "token").write_text(token)
        settings = yaml.safe_load((SETTINGS / "prometheus.yml").read_text())
        for job in settings["scrape_configs"]:
            job["authorization"]["credentials_file"] = "token"
            job["static_configs"] = [{"targets": [f"127.0.0.1:{each}" for each in ports[job["job_name"]]]}]
        if every:
            settings["global"] = {"scrape_interval": every, "evaluation_interval": every}
        for name in settings["rule_files"]:
            groups = yaml.safe_load((SETTINGS / name).read_text())["groups"]
            groups = [group | {"interval": every} if every else group for group in groups]
            (folder / name).write_text(yaml.safe_dump({"groups": groups}))
        self.file, self.url = folder / "prometheus.yml", f"http://127.0.0.1:{port}"
        self.file.write_text(yaml.safe_dump(settings))
        self.command = [
            "prometheus",
            f"--config.file={self.file}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        self._client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=60, trust_env=False)

    def ask(self, path: str, **parameters: str) -> Any:
        return self._client.get(path, params=parameters).raise_for_status().json()["data"]

    def values(self, query: str) -> list[float]:
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]

    def alerts(self, state: str) -> set[str]:
        return {each["labels"]["alertname"] for each in self.ask("alerts")["alerts"] if each["state"] == state}
