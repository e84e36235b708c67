import sys
from typing import Annotated

import typer

from mtlkt.errors import MtlktError
from streams.commands._kafka import takes_kafka
from streams.commands._logs import Logs, takes_logs
from streams.commands._options import TokenOption
from streams.kafka.settings import KafkaSettings


@takes_logs
@takes_kafka
def send(
    logs: Logs,
    kafka: KafkaSettings | None,
    url: Annotated[str | None, typer.Option(help="A running `mtlkt serve`, instead of Kafka.", metavar="URL")] = None,
    token: TokenOption = None,
) -> None:
    """Publish a log as events, to Kafka or to a running service. Sending it again counts nothing twice."""
    from streams import sending

    if (kafka is None) == (url is None):
        raise MtlktError("give either --kafka HOST:PORT or --url URL")
    with logs.open("Sending") as log:
        if kafka:
            sending.to_kafka(log, kafka)
            print(f"sent to {kafka.topic('actions')} at {kafka.servers}", file=sys.stderr)
        elif url is not None:
            logs.refused += sending.to_service(log, url, token)
