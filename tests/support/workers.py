"""Workers, each a real `mtlkt serve --kafka` in a process of its own."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.broker import free_ports
from tests.support.serving import MTLKT
from tests.support.topics import wait_until

ROOT = Path(__file__).parents[2]


class Worker:
    """`fault` names one of `tests.support.faults`. `log` is what the latest start has written."""

    def __init__(self, kafka, folder, *options, models=None, env=None):
        self.state, self._log = Path(folder, "state"), Path(folder, "worker.log")
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self.port = free_ports(1)[0]
        self.url = f"http://127.0.0.1:{self.port}"
        self._arguments = ["serve", "--kafka", kafka.servers, "--prefix", kafka.prefix, "--port", self.port]
        self._arguments += ["--state", self.state, "--models", models or Path(folder, "models")]
        self._arguments += ["--partitions", kafka.partitions] * bool(kafka.partitions) + list(options)
        self._env, self._log_start, self.process = {**os.environ, **(env or {})}, 0, None

    def start(self, *options, fault=None):
        self.fault = fault
        command = [sys.executable, "-m", "tests.support.faults", fault] if fault else [MTLKT]
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            arguments = map(str, [*self._arguments, *options])
            self.process = subprocess.Popen([*command, *arguments], stdout=log, stderr=log, env=self._env, cwd=ROOT)
        return self

    @property
    def log(self):
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def is_frozen(self):
        return self.is_running and psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED

    @property
    def partitions(self):
        """Those that it last said it serves."""
        said = re.findall(r"serving partitions \[(.*)\]", self.log)
        return [int(number) for number in re.findall(r"\d+", said[-1])] if said else []

    @property
    def cpu_seconds(self):
        times = psutil.Process(self.process.pid).cpu_times()
        return times.user + times.system

    def wait_to_say(self, text, seconds=60):
        wait_until(lambda: text in self.log or not self.is_running, f"a worker to say {text!r}", seconds)
        assert text in self.log, self.log
        return self

    def wait_to_serve(self):
        return self.wait_to_say("serving partitions")

    def wait_to_fail(self):
        """Its last line, which must be an error with no traceback."""
        assert self.process.wait(60) == 1, self.log
        assert "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        if self.is_running:
            self.stop(signal.SIGKILL)
