import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streams.commands._kafka import takes_kafka
from streams.commands._options import (
    DEFAULT_STATE,
    ExistingModelsOption,
    StateOption,
    existing_store,
    note_erasures,
)
from streams.kafka.settings import KafkaSettings
from streams.progress import progress_bar


@takes_kafka
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `mtlkt backup` wrote.", show_default=False)],
    kafka: KafkaSettings | None,
    state: StateOption = DEFAULT_STATE,
    models: ExistingModelsOption = None,
) -> None:
    """Put a backup into a new --state folder, or into new topics with --kafka. If it is interrupted, run it again."""
    from streams.recovery.archive import archive_source
    from streams.recovery.copy import Target, copy
    from streams.recovery.erased import SourceWithoutErased
    from streams.recovery.folder import folder_target

    store = existing_store(models)
    with ExitStack() as stack:
        source = SourceWithoutErased(stack.enter_context(archive_source(file)), store)
        source.identity.require_current_format(file)
        target: Target
        if kafka:
            from streams.recovery.to_kafka import kafka_target

            target = stack.enter_context(kafka_target(kafka))
        else:
            target = stack.enter_context(folder_target(state))
        copy(source, target, stack.enter_context(progress_bar("Restoring", source.events)))
    print(f"restored {source.events:,} events into {f'{kafka.prefix}.*' if kafka else state}", file=sys.stderr)
    note_erasures(store, len(source.left_out))
