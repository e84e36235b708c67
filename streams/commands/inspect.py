from typing import Annotated

import typer

from streams.commands._logs import Logs, takes_logs


@takes_logs
def inspect(
    logs: Logs,
    all_refused: Annotated[bool, typer.Option("--all-refused", help="List every refused row, however many.")] = False,
) -> None:
    """Say how a log is read: its format, its columns, what it holds, what is skipped and what would weaken a model."""
    from trainer.logs.report import long_form
    from trainer.logs.weaknesses import Weaknesses

    weaknesses = Weaknesses()
    if all_refused:
        logs.shown_refusals = None
    with logs.open("Inspecting", quiet=True) as log:
        for events in log:
            weaknesses.add(events)
    print(long_form(log.summary, weaknesses))
