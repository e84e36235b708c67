import sys
from pathlib import Path
from typing import Annotated

import typer

from mtlkt.errors import MtlktError
from streams.commands._kafka import takes_kafka
from streams.commands._options import ExistingModelsOption, existing_store, note_erasures
from streams.kafka.settings import KafkaSettings
from streams.progress import progress_bar


@takes_kafka
def rebuild(
    kafka: KafkaSettings | None,
    from_state: Annotated[Path | None, typer.Option(metavar="DIR", help="A stopped embedded engine's folder.")] = None,
    from_prefix: Annotated[
        str | None, typer.Option(metavar="NAME", help="Topics at --kafka, whose workers are stopped.")
    ] = None,
    from_backup: Annotated[Path | None, typer.Option(metavar="FILE", help="A backup of either engine.")] = None,
    to_state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Without it, new topics: --kafka and --prefix.")
    ] = None,
    models: ExistingModelsOption = None,
) -> None:
    """Make a new state from a log: to change the partitions, the engine or the state's format."""
    from dataclasses import replace

    from streams.recovery.copy import copy
    from streams.recovery.rebuild import Backup, open_rebuild

    if from_prefix is not None and kafka is None:
        raise MtlktError("--from-prefix needs --kafka")
    topics = replace(kafka, prefix=from_prefix, partitions=None) if kafka and from_prefix is not None else None
    origins = [origin for origin in (from_state, topics, from_backup and Backup(from_backup)) if origin]
    destination = to_state or kafka
    if len(origins) != 1 or destination is None:
        raise MtlktError("give one of --from-state, --from-prefix and --from-backup, and --to-state or --kafka")
    if (kafka and not to_state and kafka.prefix == from_prefix) or (
        from_state and to_state and from_state.resolve() == to_state.resolve()
    ):
        raise MtlktError("a rebuild leaves the old state as it is: give a new --to-state or --prefix")
    rebuilding = open_rebuild(origins[0], destination, store := existing_store(models))
    with rebuilding as (source, target, left_out, unread), progress_bar("Rebuilding", source.events) as done:
        copy(source, target, done)
    place = destination if isinstance(destination, Path) else f"{destination.prefix}.*"
    print(f"rebuilt {source.events:,} events into {place}", file=sys.stderr)
    if unread:
        print(f"unread events carried over from the old actions topic: {unread.count:,}", file=sys.stderr)
    if from_backup:  # A state or topics have had their erasures.
        note_erasures(store, len(left_out))
