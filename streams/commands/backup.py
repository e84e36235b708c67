import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streams.commands._kafka import takes_kafka
from streams.commands._options import DEFAULT_STATE, StateOption
from streams.kafka.settings import KafkaSettings
from streams.progress import progress_bar


@takes_kafka
def backup(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.", show_default=False)],
    kafka: KafkaSettings | None,
    state: StateOption = DEFAULT_STATE,
) -> None:
    """Write the state and its log to one file, from --state or from --kafka. The service can go on serving."""
    from streams.recovery.archive import archive_target
    from streams.recovery.copy import Source, copy
    from streams.recovery.folder import folder_source

    with ExitStack() as stack:
        target = stack.enter_context(archive_target(file))
        source: Source
        if kafka:
            from streams.recovery.from_kafka import KafkaSource, open_stage

            with progress_bar("Reading the topics", None):
                source = KafkaSource(kafka, stack.enter_context(open_stage()))
        else:
            source = stack.enter_context(folder_source(state))
        copy(source, target, stack.enter_context(progress_bar("Backing up", source.events)))
    print(f"{file} holds {source.events:,} events and their state", file=sys.stderr)
