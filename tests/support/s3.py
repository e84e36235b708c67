"""A real S3-compatible server on loopback: SeaweedFS, from conda-forge."""

import json
import os
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.broker import free_ports
from tests.support.conda import from_conda_forge

PACKAGE = "seaweedfs=4.18"


def weed():
    return from_conda_forge("seaweedfs", PACKAGE) / "weed"


@contextmanager
def s3_server(folder):
    """Yields the environment variables that lead an S3 client to it, and nowhere else."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    user = {"name": "tests", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = {
        **ports,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": ".",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 64,
        "volume.minFreeSpace": 0,
        "s3": "true",
        "s3.config": "users.json",
        "s3.port.iceberg": 0,
    }
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (folder / "weed.log").open("w") as log:
        command = [weed(), "server", *(f"-{name}={value}" for name, value in options.items())]
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        _wait_for(endpoint, server, folder)
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
    finally:
        server.send_signal(signal.SIGKILL)
        server.wait()
        for port in ports.values():  # Its parts talk through sockets at a fixed place, and leave them there.
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


def _wait_for(endpoint, server, folder):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and server.poll() is None:
        with suppress(httpx.TransportError):
            httpx.get(f"{endpoint}/status", trust_env=False)
            return
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{(folder / 'weed.log').read_text()[-3000:]}")
