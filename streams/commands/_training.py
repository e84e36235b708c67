"""What `mtlkt train` does once its options are checked."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import typer
from rich.console import Console
from rich.table import Table

from mtlkt.columns import Columns
from mtlkt.errors import MtlktError
from streams.commands._logs import Logs
from streams.embedded.retraining import cache_folder
from streams.kafka.settings import KafkaSettings
from streams.monitoring.rounds import MeasuredTrainer, RoundMetrics
from streams.progress import stage_bar
from trainer.fitting.settings import FitSettings
from trainer.periodic.cache import LogCache
from trainer.periodic.rounds import Limits, PeriodicTrainer
from trainer.store import Card, ModelStore, Superseded

log = logging.getLogger(__name__)

_KAFKA_CACHE_SECONDS = 86_400  # Half the time for which the log topic keeps a tombstone.


def from_files(logs: Logs, store: ModelStore, settings: FitSettings) -> None:
    """There is no gate here: a person chose this data. Only a rollback's hold keeps the version from use."""
    store.pointer()  # A store that cannot be read should say so before the work, not after it.
    with logs.open() as log:
        columns = Columns.concat([Columns.of(events) for events in log])
    from trainer.fitting import fit

    with stage_bar("Training") as progress:
        fitted = fit(columns, settings, progress=progress)
    figures = dict(fitted.figures)
    data = figures.pop("data") | {"files": [path.name for path in logs.paths]}
    name = store.add(fitted.model, fitted.seed, data=data, settings=msgspec.to_builtins(settings), figures=figures)
    _print_figures(store.card(name))
    try:
        store.promote(name, replacing=store.pointer().version)
        typer.echo(f"Stored in {store}, and now current:", err=True)
    except Superseded as reason:
        typer.echo(f"Stored in {store}, but not promoted ({reason}):", err=True)
    typer.echo(name)


def periodic_trainer(
    kafka: KafkaSettings | None, state: Path | None, store: ModelStore, limits: Limits, settings: Mapping[str, Any]
) -> PeriodicTrainer:
    if kafka:
        from streams.kafka.log_source import KafkaLog

        cache = LogCache(cache_folder(state) if state else _user_cache(kafka), _KAFKA_CACHE_SECONDS)
        return PeriodicTrainer(KafkaLog(kafka), store, cache, limits, settings)
    if state:
        from streams.embedded.log_source import EmbeddedLog

        return PeriodicTrainer(EmbeddedLog(state), store, LogCache(cache_folder(state)), limits, settings)
    raise MtlktError("give a log's files, or a service's log with --state or --kafka")


def measured(
    trainer: PeriodicTrainer, every: float, host: str, port: int | None, tokens: Path | None
) -> PeriodicTrainer:
    metrics = RoundMetrics(every)
    if port is not None:
        from streams.http.server import listen, url_of
        from streams.http.tokens import Tokens

        listener = listen(host, port, has_tokens=tokens is not None)
        metrics.serve(listener, Tokens(tokens) if tokens else None)
        log.info("metrics are at %s/metrics", url_of(listener))
    return MeasuredTrainer(**vars(trainer), metrics=metrics)


def one_round(trainer: PeriodicTrainer) -> None:
    with stage_bar("Training") as progress:
        result = trainer.round(progress)
    if result.version:
        _print_figures(trainer.store.card(result.version))
    typer.echo(str(result), err=True)
    if result.version:
        typer.echo(result.version)


def _user_cache(kafka: KafkaSettings) -> Path:
    from xxhash import xxh32_hexdigest

    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches / "mtlkt" / f"{kafka.prefix}-{xxh32_hexdigest(kafka.servers.encode())}"


def _print_figures(card: Card) -> None:
    console = Console(stderr=True, markup=False, highlight=False)
    table = Table("", "rows", "AUC", "log loss", "calibration error", box=None, pad_edge=False)
    for name, figures in card.figures["validation"].items():
        if figures:
            scores = (figures[measure] for measure in ("auc", "log_loss", "calibration_error"))
            table.add_row(name, f"{figures['rows']:,}", *("" if each is None else f"{each:.4f}" for each in scores))
    if table.row_count:
        console.print(f"On {card.data['validation_students']:,} validation students, who were not trained on:", table)
    else:
        console.print("No student's id hashes to the tenth that is held out, so nothing was measured.")
    risks = card.figures["risks"]
    if "reason" in risks:
        console.print(f"The {risks['reason']}.", soft_wrap=True)
    for name, alerts in risks.get("alerts", {}).items():
        console.print(f"{name} alerts: {alerts.get('reason') or _promise(alerts)}", soft_wrap=True)


def _promise(alerts: Mapping[str, float]) -> str:
    return (
        f"precision {alerts['precision']:.2f}, recall {alerts['recall']:.2f}, "
        f"{alerts['lead_problems']:.1f} problems ahead"
    )
