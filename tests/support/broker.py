"""Real Apache Kafka on loopback, from Maven Central. `python -m tests.support.broker` runs one until Ctrl-C."""

import argparse
import base64
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError

from tests.support.packages import MissingPackages, install, one_at_a_time

VERSION = "4.1.2"  # 4.3 and 4.4 can lose a transaction's markers when a broker is killed.
CACHE = Path(__file__).parents[2] / ".cache"
PACKAGES = ("default-jre-headless", "maven")
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>mtlkt</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>"""
# The quick compiler and one collector thread: brokers start sooner, and leave the cores to what is being tested.
JAVA = ("java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
# Each of the two processes that run tests has its own ports, so that neither takes that of the other's killed server.
_FIRST_PORT = 20_000 + (os.environ.get("PYTEST_XDIST_WORKER") == "gw1")
_PORTS = iter(random.SystemRandom().sample(range(_FIRST_PORT, 32_000, 2), 6_000))


@one_at_a_time()
def jars() -> str:
    """The broker's class path. Installs Java and Maven, and fetches the jars, where they are missing."""
    folder = CACHE / f"kafka-{VERSION}"
    if not shutil.which("java") or not (folder.exists() or shutil.which("mvn")):
        install(PACKAGES, "Kafka needs Java 17 or later, and Maven")
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            Path(work, "pom.xml").write_text(POM)
            fetch = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(fetch, cwd=work, check=True)
            Path(work, "jars").rename(folder)
    return f"{folder}/*"


def free_ports(count: int) -> list[int]:
    """Below the system's range for outgoing connections, one of which could take the port of a killed server."""
    ports = []
    while len(ports) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            ports.append(port)
    return ports


class Cluster:
    """Brokers that are also the controllers. Each has a plain listener; `listeners` adds others, name to port."""

    def __init__(self, folder, brokers=1, port=None, properties=None, listeners=None, format_options=()):
        self.folder, self.class_path = Path(folder), jars()
        ports = free_ports(2 * brokers)
        self.ports, self._controller_ports = ports[:brokers], ports[brokers:]
        self.ports[0] = port or self.ports[0]
        self.servers = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._properties, self._listeners, self._format_options = properties or {}, listeners or {}, format_options
        self._processes = {}

    def __enter__(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        with ExitStack() as on_failure:
            on_failure.push(self)
            for node in range(len(self.ports)):
                self._configure(node, cluster_id)
                self.start(node)
            self.wait_until_ready()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        for node in list(self._processes):
            self.kill(node)

    def start(self, node=0):
        self._processes[node] = self._java(node, "kafka.Kafka", "server.properties")

    def kill(self, node=0, how=signal.SIGKILL):
        process = self._processes.pop(node)
        process.send_signal(how)
        process.wait()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.servers, reconnect_backoff_max_ms=200, bootstrap_timeout_ms=2000)

    def configure(self, topic, settings):
        with self.admin() as admin:
            admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, settings)])
        time.sleep(0.2)  # The controller answers before the brokers have heard.

    def wait_until_ready(self, seconds=400):
        """Until every broker is in the cluster and every partition has all its replicas in sync."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and all(process.poll() is None for process in self._processes.values()):
            with suppress(KafkaError, OSError):
                for port in self.ports:
                    socket.create_connection(("127.0.0.1", port)).close()
                with self.admin() as admin:
                    partitions = [each for topic in admin.describe_topics() for each in topic["partitions"]]
                    if len(admin.describe_cluster()["brokers"]) == len(self.ports) and all(
                        each["leader_id"] >= 0 and len(each["isr_nodes"]) == len(each["replica_nodes"])
                        for each in partitions
                    ):
                        return
            time.sleep(0.2)
        logs = "\n".join(path.read_text()[-3000:] for path in self.folder.glob("*/broker.log"))
        raise RuntimeError(f"Kafka did not start:\n{logs}")

    def _configure(self, node, cluster_id):
        copies = len(self.ports)
        listeners = {"PLAINTEXT": self.ports[node], **self._listeners}
        advertised = ",".join(f"{name}://127.0.0.1:{port}" for name, port in listeners.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p}" for n, p in enumerate(self._controller_ports)),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{advertised},CONTROLLER://127.0.0.1:{self._controller_ports[node]}",
            "advertised.listeners": advertised,
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": copies,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": min(copies, 2),
            "transaction.state.log.num.partitions": copies,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,  # A killed broker cannot come back before this has passed.
            "log.cleaner.dedupe.buffer.size": 32 << 20,
            **self._properties,
        }
        home = self.folder / str(node)
        home.mkdir(parents=True, exist_ok=True)
        (home / "server.properties").write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        if not (home / "data").exists():
            options = ("format", f"--cluster-id={cluster_id}", "--config=server.properties", *self._format_options)
            if self._java(node, "kafka.tools.StorageTool", *options).wait():
                raise RuntimeError(f"Kafka's storage tool failed:\n{(home / 'broker.log').read_text()}")

    def _java(self, node, *arguments):
        home = self.folder / str(node)
        with (home / "broker.log").open("a") as log:
            return subprocess.Popen([*JAVA, "-cp", self.class_path, *arguments], cwd=home, stdout=log, stderr=log)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, default=CACHE / "kafka-data", help="kept between runs")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server(("127.0.0.1", options.port)).close()
        with Cluster(options.data, port=options.port) as cluster:
            print(f"Kafka {VERSION} is at {cluster.servers}, with its data in {options.data}.", flush=True)
            with suppress(KeyboardInterrupt):
                signal.pause()
            cluster.kill(how=signal.SIGTERM)
    except (MissingPackages, OSError) as error:
        sys.exit(f"Kafka cannot start: {error}")


if __name__ == "__main__":
    main()
