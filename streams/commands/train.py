import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from mtlkt.errors import MtlktError
from streams.commands._kafka import takes_kafka
from streams.commands._logs import NO_LOGS, Logs, takes_logs
from streams.commands._options import DEFAULT_MODELS, ModelsOption, parse_interval
from streams.kafka.settings import KafkaSettings
from streams.monitoring.logs import start_logging

log = logging.getLogger(__name__)


def _option(panel: str, metavar: str, help: str, default: str | bool = False, **more: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=default, rich_help_panel=panel, **more)


@takes_logs
@takes_kafka
def train(
    kafka: KafkaSettings | None,
    logs: Logs = NO_LOGS,
    models: ModelsOption = DEFAULT_MODELS,
    preset: Annotated[str | None, _option("Fitting", "NAME", "default, or paper for the published networks.")] = None,
    seed: Annotated[int | None, _option("Fitting", "N", "On a CPU, the same seed gives the same model.", "0")] = None,
    device: Annotated[
        str | None, _option("Fitting", "NAME", "cpu, cuda, cuda:1, mps.", "a GPU if there is one")
    ] = None,
    alert_precision: Annotated[
        float | None, _option("Fitting", "SHARE", "The share of alerts that should come true.", "0.5")
    ] = None,
    mastery_streak: Annotated[int | None, _option("Episodes", "N", "Right in a row, for mastery.", "3")] = None,
    wheelspin_problems: Annotated[int | None, _option("Episodes", "N", "Problems without that.", "10")] = None,
    absence_days: Annotated[float | None, _option("Episodes", "DAYS", "Away, for a stop-out.", "7")] = None,
    state: Annotated[
        Path | None, _option("Rounds", "DIR", "The embedded engine's folder; with --kafka, a place for the cache.")
    ] = None,
    every: Annotated[
        float | None, _option("Rounds", "TIME", "Keep training, such as every 1h.", "once", parser=parse_interval)
    ] = None,
    least_new_events: Annotated[int | None, _option("Rounds", "N", "With fewer, a round is skipped.", "2000")] = None,
    most_events: Annotated[int | None, _option("Rounds", "N", "A larger log is sampled.", "1000000")] = None,
    metrics_port: Annotated[
        int | None, _option("Metrics", "N", "With --every, serve /metrics here.", min=0, max=65_535)
    ] = None,
    host: Annotated[str, _option("Metrics", "ADDRESS", "Any but loopback needs --tokens.", True)] = "127.0.0.1",
    tokens: Annotated[Path | None, _option("Metrics", "FILE", "Who may read them, in TOML.")] = None,
) -> None:
    """Fit a version and put it in use: from files, or from the log of a service (--state or --kafka)."""
    from mtlkt.rules import EpisodeRules
    from streams.commands import _training
    from trainer.fitting.settings import FitSettings
    from trainer.periodic.rounds import Limits
    from trainer.periodic.schedule import train_every
    from trainer.store import ModelStore

    choices = _given(preset=preset, seed=seed, device=device, alert_precision=alert_precision)
    rules = _given(mastery_streak=mastery_streak, wheelspin_problems=wheelspin_problems, absence_days=absence_days)
    settings, store = FitSettings(**choices, rules=EpisodeRules(**rules)), ModelStore(models)
    if logs.paths and every:
        raise MtlktError("--every trains from a service's log: give --state or --kafka in place of files")
    if logs.paths:
        _training.from_files(logs, store, settings)
        return
    if rules:
        raise MtlktError("a state keeps the episode settings that it began with: they can be given only with files")
    limits = Limits(**_given(least_new_events=least_new_events, most_events=most_events))
    trainer = _training.periodic_trainer(kafka, state, store, limits, choices)
    start_logging()
    if every:
        trainer = _training.measured(trainer, every, host, metrics_port, tokens)
        # Erasures reach a Kafka trainer's cache only through the log. An embedded log costs more to open.
        train_every(trainer, every, 10 if kafka else 300, lambda result: log.info("trainer: %s", result))
    _training.one_round(trainer)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
