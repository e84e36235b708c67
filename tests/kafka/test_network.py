"""TLS, SASL, ACLs and a cut network, against a broker that has a listener for each."""

import asyncio
import subprocess
import threading
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from mtlkt import Event, MtlktError
from streams.kafka.log_source import KafkaLog
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import open_topics
from streams.sending import to_kafka
from tests.support import topics
from tests.support.broker import free_ports
from tests.support.chaos import Chaos
from tests.support.topics import answer

PASSWORD = "a-test-password"
# All that docs/kafka.md says a worker needs, each on the prefix.
RIGHTS = {
    ResourceType.TOPIC: ["CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS"],
    ResourceType.GROUP: ["READ"],
    ResourceType.TRANSACTIONAL_ID: ["WRITE"],
}


def certificate(path):
    """Signed by itself, so it is its own authority. The file holds the key too."""
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    key, public = path.with_suffix(".key"), path.with_suffix(".crt")
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", public], check=True, capture_output=True)
    path.write_text(key.read_text() + public.read_text())
    return path


@pytest.fixture(scope="module")
def guarded(start_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    server, client = certificate(folder / "server.pem"), certificate(folder / "client.pem")
    ports = dict(zip(("SASL_SSL", "SSL", "FAR", "plain", "proxy"), free_ports(5), strict=True))
    advertised = {"PLAINTEXT": "plain", "SASL_SSL": "SASL_SSL", "SSL": "SSL", "FAR": "proxy"}
    modules = "org.apache.kafka.common.security"
    properties = {
        "advertised.listeners": ",".join(f"{name}://127.0.0.1:{ports[at]}" for name, at in advertised.items()),
        "listener.security.protocol.map": (
            "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": server,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client.with_suffix(".crt"),
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_tracker="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=test",
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=tracker,password={PASSWORD}]" for bits in (256, 512)]
    listeners = {name: ports[name] for name in ("SASL_SSL", "SSL", "FAR")}
    with start_cluster(folder, 1, ports["plain"], properties, listeners, users) as cluster:
        yield SimpleNamespace(cluster=cluster, ports=ports, ca=server.with_suffix(".crt"), client=client)


@pytest.fixture
def kafka(guarded, request):
    return KafkaSettings(guarded.cluster.servers, f"t{abs(hash(request.node.name))}", partitions=2)


def grant(guarded, kafka, kinds=tuple(RIGHTS)):
    patterns = {kind: ResourcePattern(kind, kafka.prefix, ACLResourcePatternType.PREFIXED) for kind in kinds}
    rights = [(ACLOperation[name], patterns[kind]) for kind in kinds for name in RIGHTS[kind]]
    with guarded.cluster.admin() as admin:
        admin.create_acls([ACL("User:tracker", "*", name, ACLPermissionType.ALLOW, on) for name, on in rights])


def secured(guarded, kafka, how):
    if how == "certificate":
        return replace(kafka, servers=f"127.0.0.1:{guarded.ports['SSL']}", ca=guarded.ca, certificate=guarded.client)
    servers = f"127.0.0.1:{guarded.ports['SASL_SSL']}"
    return replace(kafka, servers=servers, ca=guarded.ca, mechanism=how, user="tracker", password=PASSWORD)


def variables(settings):
    names = ("ca", "certificate", "mechanism", "user", "password")
    return {f"MTLKT_KAFKA_{name.upper()}": str(value) for name in names if (value := getattr(settings, name))}


@pytest.mark.parametrize("how", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"])
def test_one_set_of_credentials_reaches_every_client(guarded, kafka, new_worker, how):
    grant(guarded, kafka)
    settings = secured(guarded, kafka, how)
    worker = new_worker(kafka=settings, env=variables(settings)).start().wait_to_serve()
    to_kafka([[Event("ada", question_id="q", correct=True)]], settings)
    assert httpx.post(f"{worker.url}/v1/events", content=answer("ada", "2")).is_success
    assert [each["sequence"] for each in topics.wait_for(kafka, "predictions", 2)] == [1, 2]
    assert sum(len(rows) for rows, _ in KafkaLog(settings).read(None)) == 2
    assert PASSWORD not in worker.log


def test_a_wrong_password_and_an_untrusted_broker_are_refused_in_one_line(guarded, kafka):
    settings = secured(guarded, kafka, "SCRAM-SHA-512")
    with pytest.raises(MtlktError, match=r"(?i)authentication fail(ed|s)"):
        open_topics(replace(settings, password="wrong"))
    with pytest.raises(MtlktError, match="certificate verify failed"):
        open_topics(replace(settings, ca=guarded.client.with_suffix(".crt")))
    with pytest.raises(MtlktError, match=r"cannot create the topic .*Authorization failed"):
        open_topics(settings)


def test_a_missing_right_stops_the_worker_and_is_named(guarded, kafka, new_worker):
    grant(guarded, kafka, [ResourceType.TOPIC])
    settings = secured(guarded, kafka, "PLAIN")
    worker = new_worker(kafka=settings, env=variables(settings))
    assert "GroupAuthorizationFailed" in worker.start().wait_to_fail()
    grant(guarded, kafka, [ResourceType.GROUP])
    assert "TransactionalIdAuthorizationFailed" in worker.start().wait_to_fail()


class Link:
    """A TCP relay. While it is cut, bytes wait in it, as they would in the queues of a broken network."""

    def __init__(self, port, to):
        self._to, self._loop, self._whole = to, asyncio.new_event_loop(), asyncio.Event()
        self._whole.set()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", port))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def cut(self):
        self._loop.call_soon_threadsafe(self._whole.clear)

    def mend(self):
        self._loop.call_soon_threadsafe(self._whole.set)

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)

    async def _relay(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to)
        await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer), return_exceptions=True)

    async def _pump(self, reader, writer):
        try:
            while data := await reader.read(1 << 20):
                await self._whole.wait()
                writer.write(data)
        finally:
            writer.close()


def test_a_worker_that_is_cut_off_says_so_loses_its_partitions_and_comes_back(guarded, kafka, new_worker, request):
    link = Link(guarded.ports["proxy"], guarded.ports["FAR"])
    request.addfinalizer(link.close)
    near, far = new_worker(), new_worker(kafka=replace(kafka, servers=f"127.0.0.1:{guarded.ports['proxy']}"))
    with Chaos(guarded.cluster, kafka, [near, far], seed=5, events_a_second=400) as chaos:
        topics.wait_until(lambda: len(near.partitions) == len(far.partitions) == 1, "the partitions to be shared")
        link.cut()
        chaos.wait_until_serving(near, count=2)
        far.wait_to_say("waiting for Kafka")
        link.mend()
        topics.wait_until(lambda: len(near.partitions) == 1, "the partition to move back")
    assert sum(chaos.verify().values()) == len(chaos.sent)
    assert chaos.exits == []
