from pathlib import Path
from typing import Annotated

import typer

from streams.commands._kafka import SkipExpiredOption, takes_kafka
from streams.commands._logs import InputFormatOption, PassMarkOption, SkillsOption
from streams.commands._options import (
    DEFAULT_MODELS,
    DEFAULT_STATE,
    ModelsOption,
    PortOption,
    StateOption,
    parse_interval,
)
from streams.kafka.settings import KafkaSettings
from streams.monitoring.logs import start_logging


@takes_kafka
def serve(
    kafka: KafkaSettings | None,
    models: ModelsOption = DEFAULT_MODELS,
    state: StateOption = DEFAULT_STATE,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs --tokens.")
    ] = "127.0.0.1",
    port: PortOption = 8000,
    tokens: Annotated[Path | None, typer.Option(metavar="FILE", help="Who may do what, in TOML.")] = None,
    train_every: Annotated[
        float,
        typer.Option(parser=parse_interval, metavar="TIME", help="How often the embedded engine retrains, or off."),
    ] = "1h",  # type: ignore[assignment]
    skills: SkillsOption = None,
    pass_mark: PassMarkOption = None,
    input_format: InputFormatOption = "events",
    skip_expired: SkipExpiredOption = False,
    advertise: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the other workers reach this one.", rich_help_panel="Kafka")
    ] = None,
) -> None:
    """Run the service: embedded, or with --kafka one worker of a cluster."""
    from streams.http.server import listen, own_url
    from streams.http.tokens import Tokens
    from trainer.store import ModelStore

    start_logging()
    grants = Tokens(tokens) if tokens else None
    with listen(host, port, has_tokens=grants is not None) as listener:
        from trainer.logs.wire import Wire

        store, wire = ModelStore(models), Wire.open(skills, pass_mark, input_format)
        if kafka:
            from streams.kafka import worker

            worker.run(
                kafka, store, state, listener, skip_expired, wire, input_format, grants, own_url(listener, advertise)
            )
        else:
            from streams.embedded import server

            server.run(store, state, listener, wire, train_every, grants)
