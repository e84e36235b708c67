"""Where Kafka is and how to get in: one set of settings for every client."""

import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from mtlkt.errors import MtlktError

Topic = Literal["actions", "predictions", "alerts", "rejected", "log", "changelog", "statistics", "identity"]
Security = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@dataclass(frozen=True)
class KafkaSettings:
    """The prefix starts the names of the topics and transactional ids, and is the consumer group's."""

    servers: str
    prefix: str = "mtlkt"
    partitions: int | None = None  # These two are for topics that do not exist yet.
    replication: int | None = None
    security: Security | None = None  # Unless told, TLS is on as soon as a user or a certificate is given.
    ca: Path | None = None
    certificate: Path | None = None
    mechanism: Mechanism = "SCRAM-SHA-512"
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for server in self.servers.split(","):
            address = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", server.strip())
            if not address or not 0 < int(address[1]) < 65_536:
                raise MtlktError(f"--kafka takes HOST:PORT, or several with commas between, not {server!r}")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.prefix):
            raise MtlktError(f"--prefix takes up to 200 letters, digits, dots, dashes or underscores: {self.prefix!r}")
        if not all(count is None or 1 <= count <= 10_000 for count in (self.partitions, self.replication)):
            raise MtlktError("--partitions and --replication take a number from 1 to 10,000")
        with_sasl = self.protocol.startswith("SASL")
        if (self.user is not None, self.password is not None) != (with_sasl, with_sasl):
            raise MtlktError("--kafka-user and MTLKT_KAFKA_PASSWORD go together, with SASL_SSL or SASL_PLAINTEXT")
        if (self.ca or self.certificate) and not self.protocol.endswith("SSL"):
            raise MtlktError(f"--kafka-security {self.protocol} has no TLS, so it cannot use a certificate")

    def topic(self, topic: Topic) -> str:
        return f"{self.prefix}.{topic}"

    @property
    def protocol(self) -> Security:
        return self.security or ("SASL_SSL" if self.user else "SSL" if self.ca or self.certificate else "PLAINTEXT")

    @cached_property
    def client(self) -> dict[str, Any]:
        """Keyword arguments that all the clients of aiokafka and kafka-python take."""
        client: dict[str, Any] = {
            "bootstrap_servers": [server.strip() for server in self.servers.split(",")],
            "client_id": self.prefix,
            "security_protocol": self.protocol,
            "request_timeout_ms": 20_000,
            "retry_backoff_ms": 50,
        }
        if self.protocol.endswith("SSL"):
            client["ssl_context"] = self._tls()
        if self.user is not None:
            client.update(
                sasl_mechanism=self.mechanism, sasl_plain_username=self.user, sasl_plain_password=self.password
            )
        return client

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise MtlktError(f"--kafka-ca {self.ca} is not a PEM file of certificates: {error.strerror}") from None
        if self.certificate:
            try:
                context.load_cert_chain(self.certificate, password="")  # With none, OpenSSL would ask the terminal.
            except OSError as error:
                raise MtlktError(
                    f"--kafka-certificate {self.certificate} is not a PEM file of a certificate and its "
                    f"unencrypted key: {error.strerror}"
                ) from None
        return context
