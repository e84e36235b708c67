from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from streams.commands._logs import Logs, takes_logs
from streams.commands._options import ExistingModelsOption, existing_store


@takes_logs
def replay(
    logs: Logs,
    models: ExistingModelsOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="For the predictions: .jsonl, .csv or .parquet. By default, standard output."
        ),
    ] = None,
    alerts: Annotated[Path | None, typer.Option(metavar="FILE", help="For the alerts and outcomes, likewise.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add to this state, and keep it. By default, none is kept.")
    ] = None,
) -> None:
    """Run a log through the embedded engine: one prediction for each event, in the log's order."""
    import gc

    from mtlkt.records import Alert, Prediction
    from streams.embedded.engine import note_if_empty
    from streams.embedded.replay import in_batches, open_replay
    from trainer.logs import write_records

    logs.require_distinct(out, alerts)
    store = existing_store(models)
    with ExitStack() as stack:
        write_predictions = stack.enter_context(write_records(out, Prediction))
        write_alerts = stack.enter_context(write_records(alerts, Alert)) if alerts else lambda _: None
        log = stack.enter_context(logs.open("Replaying"))
        write_predictions = stack.enter_context(log.in_input_order(write_predictions))
        batches = in_batches(log)
        first = list(islice(batches, 1))  # A log that cannot be read must not begin a state.
        gc.disable()  # Importing torch makes many objects, and no garbage.
        run = stack.enter_context(open_replay(store, state))
        note_if_empty(store)
        gc.freeze()  # Or each full collection walks all that the libraries made on import.
        gc.enable()
        for events in chain(first, batches):
            answers = run.track(events)
            write_predictions(answers.predictions)
            write_alerts(answers.alerts)
        if log.summary.latest is not None and (alerts or state):
            for outcomes in run.finish(log.summary.latest.timestamp()):
                write_alerts(outcomes)
    if run.repeats:
        typer.echo(f"  Repeats of an earlier event_id, which got that event's prediction: {run.repeats:,}.", err=True)
