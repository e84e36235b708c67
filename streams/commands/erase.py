import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from mtlkt.errors import MtlktError
from streams.commands._kafka import takes_kafka
from streams.commands._options import (
    DEFAULT_STATE,
    ExistingModelsOption,
    StateOption,
    TokenOption,
    existing_store,
)
from streams.kafka.settings import KafkaSettings


@takes_kafka
def erase(
    students: Annotated[list[str], typer.Argument(metavar="STUDENT...", help="Their ids.", show_default=False)],
    kafka: KafkaSettings | None,
    url: Annotated[str | None, typer.Option(metavar="URL", help="A running `mtlkt serve`.")] = None,
    token: TokenOption = None,
    state: StateOption = DEFAULT_STATE,
    models: ExistingModelsOption = None,
) -> None:
    """Erase students for good: through --url, through --kafka, or from a --state that is not being served."""
    from mtlkt.reads.checking import checked
    from mtlkt.reads.students import StudentQuery

    for student_id in students:
        checked(StudentQuery, student_id=student_id)
    outcomes: Sequence[Any]  # Each is None, or has `events` and `in_ledger`.
    if url is not None:
        from streams.sending import erase_at_service

        outcomes = erase_at_service(students, url, token)
    elif kafka:
        from streams.kafka.erasing import erase_in_topics

        outcomes = erase_in_topics(students, kafka)
    else:
        from streams.embedded.erasing import erase_from_folder
        from streams.rocks import InUse

        try:
            outcomes = erase_from_folder(state, store := existing_store(models), students)
        except InUse:
            raise MtlktError(f"{state} is being served: erase through the service, with --url") from None
        print(f"the ledger of erasures is in {store}: give that as --models to restore and rebuild", file=sys.stderr)

    unconfirmed = unrecorded = 0
    for student_id, outcome in zip(students, outcomes, strict=True):
        if outcome is None:
            said, unconfirmed = "waits in the actions topic for a worker", unconfirmed + 1
        else:
            said = f"erased, with {outcome.events:,} events" if outcome.events else "not known here: nothing to erase"
            unrecorded += not outcome.in_ledger
        print(f"{student_id!r}: {said}", file=sys.stderr)
    if unconfirmed:
        raise MtlktError(f"{unconfirmed} not yet erased: run this again once the workers have caught up")
    if unrecorded:
        raise MtlktError("the model store could not take the ledger's entry, which backups need: run this again")
