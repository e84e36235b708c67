"""The real `mtlkt` command in a process of its own."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

MTLKT = str(Path(sys.executable).with_name("mtlkt"))


def run_mtlkt(folder, *arguments):
    return subprocess.run([MTLKT, *map(str, arguments)], cwd=folder, capture_output=True, text=True, check=False)


def wait_for(condition, seconds=180):
    """The first true value that it gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def post(client, events):
    return client.post("/v1/events", content=msgspec.json.encode(events))


class Served(NamedTuple):
    process: subprocess.Popen
    client: httpx.Client
    output: Path

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


@contextmanager
def serving(folder, *arguments, command="serve"):
    """The service on a free port of the loopback address, with `folder` as its working directory."""
    output = folder / f"{command}-{time.monotonic_ns()}.log"
    with output.open("w") as file:
        line = [MTLKT, command, "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(line, cwd=folder, stdout=file, stderr=file)

    def address():
        assert process.poll() is None, output.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", output.read_text())

    try:
        with httpx.Client(base_url=wait_for(address)[0], timeout=120, trust_env=False) as client:
            yield Served(process, client, output)
    finally:
        process.kill()
        process.wait()
