"""Our workers and their peers: each running on topics of its own, and past its first events."""

import shutil
import subprocess
import sys
from functools import cache

from benchmarks.bench import step
from benchmarks.workers import PARTITIONS, by_partition, fill_changelog, wait_until_idle
from streams.kafka.topics import open_topics
from streams.sending import to_kafka
from tests.support.broker import CACHE
from tests.support.topics import Tail, wait_until, wait_until_drained
from tests.support.workers import ROOT

PACKAGES = {
    "faust": ("faust-streaming[rocksdict]==0.15.3", "aiokafka==0.14.0", "packaging"),
    "quix": ("quixstreams==3.28.1",),
}


class Contender:
    """Commits its offsets together with its output."""

    def __init__(self, bench, kafka):
        self.kafka, self.processes, self.sent = kafka, [], 0
        self._cluster, self._logs = bench.cluster, []
        bench.contenders.callback(self.stop)

    def add(self, process, read_log):
        self.processes.append(process)
        self._logs.append(read_log)

    def warm_up(self, events):
        self.sent += len(events)
        to_kafka([events], self.kafka)
        self.wait_until_done()
        return self

    def wait_until_done(self):
        wait_until_drained(self._cluster, self.kafka, meanwhile=self.require_running)

    def require_running(self):
        for process, read_log in zip(self.processes, self._logs, strict=True):
            assert process.poll() is None, f"it has stopped:\n{read_log()[-3000:]}"

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


class AtLeastOnce(Contender):
    """Its offsets lag its output by seconds."""

    def wait_until_done(self):
        def is_done():
            self.require_running()
            return sum(output.ends().values()) >= self.sent

        with Tail(self.kafka, "predictions") as output:
            wait_until(is_done, "the counter to catch up", 120)


@cache
def trained(bench):
    return ours(bench, bench.models)


def ours(bench, models, count=1):
    kafka, load = bench.new_topics(PARTITIONS), bench.load
    with step("Starting a worker" if count == 1 else f"Starting {count} workers"):
        fill_changelog(kafka, by_partition(load.rows.items(), load.student_ids, PARTITIONS).items())
        contender, workers = Contender(bench, kafka), [bench.new_worker(kafka, models).start() for _ in range(count)]
        for worker in workers:
            contender.add(worker.process, lambda worker=worker: worker.log)

        def have_equal_shares():
            contender.require_running()
            return all(len(worker.partitions) == PARTITIONS // count for worker in workers)

        wait_until(have_equal_shares, "the workers to serve", 180)
        contender.warm_up(load.warm_up)
        wait_until_idle(*contender.processes)
    return contender


@cache
def quix(bench):
    return _peer(bench, "quix", Contender, bench.load.warm_up)  # Gives every student their state.


def faust(bench):
    return _peer(bench, "faust", AtLeastOnce, bench.load.warm_up[: bench.students // 10])


def _peer(bench, name, kind, warm_up):
    python, kafka = _environment(name), bench.new_topics(PARTITIONS)
    with step(f"Starting the {name} counter"):
        open_topics(kafka)
        contender, log = kind(bench, kafka), bench.folder / f"{kafka.prefix}.log"
        command = [python, "-m", f"benchmarks.{name}_counter", kafka.servers, kafka.prefix, bench.folder]
        with log.open("w") as file:
            contender.add(subprocess.Popen(command, cwd=ROOT, stdout=file, stderr=file), log.read_text)
        return contender.warm_up(warm_up)


def _environment(name):
    """The Python of an environment that holds this peer alone."""
    uv, folder = shutil.which("uv") or CACHE / "uv/bin/uv", CACHE / "peers" / name
    with step(f"Installing {name}"):
        subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *PACKAGES[name]], check=True)
    return folder / "bin/python"
