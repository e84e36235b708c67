"""`make stack`: Kafka, two workers, the trainer, Prometheus and a simulated school, as processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from deploy.local.prometheus import Prometheus, require_prometheus
from tests.support import broker
from tests.support.packages import MissingPackages
from tests.support.serving import MTLKT

WORKERS = ("worker-1", "worker-2")
_USUAL_PORTS = {"kafka": 9092, "worker-1": 8001, "worker-2": 8002, "trainer": 8003, "prometheus": 9090}
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STOP_SECONDS = 40


class Failure(Exception):
    pass


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder, self.processes = folder, dict[str, subprocess.Popen[bytes]]()
        self.ports = {name: _port(usual) for name, usual in _USUAL_PORTS.items()}
        self.urls = {name: f"http://127.0.0.1:{port}" for name, port in self.ports.items()}
        self.kafka = f"127.0.0.1:{self.ports['kafka']}"
        jobs = {"mtlkt": [self.ports[name] for name in WORKERS], "mtlkt-trainer": [self.ports["trainer"]]}
        self.prometheus = Prometheus(folder / "prometheus", self.ports["prometheus"], jobs)

    def start(self) -> None:
        folder, ports = self.folder, self.ports
        kafka = [f"--port={ports['kafka']}", f"--data={folder / 'kafka'}"]
        self._run("kafka", sys.executable, "-m", "tests.support.broker", *kafka)
        self.wait_until(lambda: self.kafka in self._log("kafka").read_text(), "Kafka to start")
        shared = [f"--kafka={self.kafka}", f"--models={folder / 'models'}"]
        for name in WORKERS:
            self._run(name, MTLKT, "serve", *shared, f"--state={folder / name}", f"--port={ports[name]}")
        self.wait_until(lambda: all(_answers(f"{self.urls[name]}/readyz") for name in WORKERS), "the workers")
        rounds = [f"--state={folder / 'trainer'}", "--every=15m", f"--metrics-port={ports['trainer']}"]
        self._run("trainer", MTLKT, "train", *shared, *rounds)
        self._run("prometheus", *self.prometheus.command)
        self.wait_until(lambda: _answers(f"{self.prometheus.url}/-/ready"), "Prometheus to start")
        self.open_school()

    def open_school(self, *options: str) -> None:
        urls = [self.urls[name] for name in WORKERS]
        self._run("school", sys.executable, "-m", "deploy.local.school", *urls, *options)

    def stop(self, *names: str) -> None:
        for name in names:
            process = self.processes.pop(name)
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                print(f"{name} did not stop within {_STOP_SECONDS} s, and is killed.", file=sys.stderr)
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def ended(self) -> list[str]:
        return [name for name, process in self.processes.items() if process.poll() is not None]

    def wait_until(self, condition: Callable[[], object], what: str, seconds: float = 900) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            for name in self.ended():
                raise Failure(f"{name} has ended:\n{self._log(name).read_text()[-2000:]}")
            if time.monotonic() > deadline:
                raise Failure(f"waited {seconds:.0f} s for {what}")
            time.sleep(1)

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _run(self, name: str, *command: str) -> None:
        """Out of Ctrl-C's reach, so that Kafka outlives the workers. No MTLKT_* meant for another service gets in."""
        environment = {key: value for key, value in os.environ.items() if not key.startswith("MTLKT_")}
        with self._log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
            )


@contextmanager
def running_stack() -> Iterator[Stack]:
    """However it ends, the processes are stopped, the last first, and their data is deleted."""
    for stop in _STOPS:
        signal.signal(stop, signal.default_int_handler)
    try:
        require_prometheus()
        broker.jars()
        with TemporaryDirectory(prefix="mtlkt-stack-") as folder:
            stack = Stack(Path(folder))
            try:
                print(f"Starting, with data and logs in {folder}.", flush=True)
                stack.start()
                yield stack
            finally:
                for stop in _STOPS:
                    signal.signal(stop, signal.SIG_IGN)
                stack.stop(*reversed(stack.processes))
    except (Failure, MissingPackages) as error:
        sys.exit(f"The stack failed: {error}")


def _port(usual: int) -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", usual)):
        return usual
    return broker.free_ports(1)[0]


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def main() -> None:
    with suppress(KeyboardInterrupt), running_stack() as stack:
        for name, process in stack.processes.items():
            address = {**stack.urls, "kafka": stack.kafka}.get(name, "")
            print(f"  {name:<12}{address:<26}process {process.pid}")
        print("Each worker has the teacher's page. Stop one to see the alerts. Ctrl-C stops all.", flush=True)
        while True:
            time.sleep(1)
            for name in stack.ended():
                print(f"{name} has ended, with status {stack.processes.pop(name).returncode}.", flush=True)
    print("Stopped.")


if __name__ == "__main__":
    main()
