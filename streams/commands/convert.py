from pathlib import Path
from typing import Annotated

import typer

from streams.commands._logs import Logs, takes_logs


@takes_logs
def convert(
    logs: Logs,
    out: Annotated[
        Path | None, typer.Option(help="A .jsonl, .csv or .parquet file. By default, standard output.")
    ] = None,
) -> None:
    """Print any supported log as events, in JSON Lines."""
    from mtlkt.events import Event
    from trainer.logs import write_records

    logs.require_distinct(out)
    with write_records(out, Event) as write, logs.open("Converting") as log:
        for events in log:
            write(events)
