"""The share of a service's CPU that goes to metrics. The prior is the cheapest model, so its share is the largest.

It is sampled, since the difference between two runs is smaller than their noise. Each load includes one scrape.
It errs high: Python takes a sample at the next call, so freeing a stage's objects is charged to its stopwatch.
"""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from streams.kafka.settings import KafkaSettings
from streams.sending import to_kafka
from tests.monitoring.scrapes import Scrape
from tests.support.broker import Cluster, free_ports
from tests.support.serving import post, wait_for
from tests.support.topics import Tail
from trainer.simulator import School, simulate


class Sampled:
    def __init__(self, process, client, report):
        self.process, self.client, self._report = process, client, report

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").is_success

    @contextmanager
    def measured(self, title):
        before = self._seconds()
        yield
        series = len(Scrape(self.client.get("/metrics").text).samples)
        total, metrics = (now - then for now, then in zip(self._seconds(), before, strict=True))
        print(f"{title:<36}{metrics / total:6.2%} of {total:.1f} CPU seconds; {series} series", flush=True)

    def _seconds(self):
        self._report.write_text("")
        self.process.send_signal(signal.SIGUSR1)
        return [float(number) for number in wait_for(self._report.read_text).split()]


@contextmanager
def sampled(folder, *options):
    (port,), report = free_ports(1), folder / "report"
    command = [sys.executable, "-m", "benchmarks.metrics_sampler", report, "serve", f"--port={port}", *options]
    with (
        subprocess.Popen([*command, f"--models={folder / 'models'}"], stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        try:
            service = Sampled(process, client, report)
            wait_for(service.is_ready)
            yield service
        finally:
            process.kill()


def embedded(folder, events):
    with sampled(folder, f"--state={folder / 'embedded'}", "--train-every=off") as service:
        with service.measured("Embedded, 1 event a request"):
            for event in events[:4000]:
                post(service.client, event).raise_for_status()
        with service.measured("Embedded, 4,000 events a request"):
            for start in range(4000, len(events), 4000):
                post(service.client, events[start : start + 4000]).raise_for_status()


def on_kafka(folder, events):
    with Cluster(folder / "kafka") as cluster:
        kafka = KafkaSettings(cluster.servers, partitions=4)
        with (
            sampled(folder, f"--state={folder / 'worker'}", f"--kafka={cluster.servers}", "--partitions=4") as service,
            Tail(kafka, "predictions") as predictions,
            service.measured("Kafka, a backlog"),
        ):
            to_kafka([events], kafka)
            while sum(predictions.ends().values()) < len(events):
                time.sleep(0.2)


def main():
    events = simulate(School(students=2000, days=21)).events
    with TemporaryDirectory() as folder:
        embedded(Path(folder), events)
        on_kafka(Path(folder), events)


if __name__ == "__main__":
    main()
