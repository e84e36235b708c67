"""The one way for a command to take Kafka's address and credentials."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streams.kafka.settings import KafkaSettings, Mechanism, Security


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Kafka", show_default=False)


SkipExpiredOption = Annotated[
    bool, _option("Go on although Kafka deleted events before they were read.", None, "--skip-expired")
]


def _settings(
    kafka: Annotated[str | None, _option("Kafka's brokers, with commas between.", "HOST:PORT")] = None,
    prefix: Annotated[
        str, _option("Of the topics' names, and the consumer group. By default, mtlkt.", "NAME")
    ] = "mtlkt",
    partitions: Annotated[int | None, _option("For new topics. By default, 12.", "N")] = None,
    replication: Annotated[int | None, _option("For new topics. By default, 3, or as many as brokers.", "N")] = None,
    kafka_security: Annotated[
        Security | None, _option("By default, SASL_SSL with a user, SSL with a certificate, or PLAINTEXT.")
    ] = None,
    kafka_ca: Annotated[
        Path | None, _option("The authorities to trust, in PEM. By default, the system's.", "FILE")
    ] = None,
    kafka_certificate: Annotated[Path | None, _option("Our certificate and its key, in PEM.", "FILE")] = None,
    kafka_mechanism: Annotated[Mechanism, _option("By default, SCRAM-SHA-512.")] = "SCRAM-SHA-512",
    kafka_user: Annotated[str | None, _option("For SASL.", "NAME")] = None,
    kafka_password: Annotated[str | None, _option("Better given as MTLKT_KAFKA_PASSWORD.", "TEXT")] = None,
) -> KafkaSettings | None:
    if kafka is None:
        return None
    security = kafka_security, kafka_ca, kafka_certificate, kafka_mechanism, kafka_user, kafka_password
    return KafkaSettings(kafka, prefix, partitions, replication, *security)


def takes_kafka(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the parameter `kafka: KafkaSettings | None` into --kafka and the options that go with it."""
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["kafka"]
    added = inspect.signature(_settings).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        settings = _settings(**{name: arguments.pop(name) for name in added})
        command(kafka=settings, **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own.values(), *added.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
