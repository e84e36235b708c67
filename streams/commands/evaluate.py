from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any

import typer

from streams.commands._logs import Logs, takes_logs
from streams.progress import bars


def _option(panel: str | None, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, **more)


@takes_logs
def evaluate(
    logs: Logs,
    out: Annotated[Path, _option(None, "DIR", "Where report.html and report.json go.", file_okay=False)],
    test: Annotated[
        list[Path] | None,
        _option(None, "LOG", "Judge on this log's students. Repeat for more files.", show_default="five folds"),
    ] = None,
    ablations: Annotated[bool, _option(None, None, "Also train ours without each part.", "--ablations")] = False,
    preset: Annotated[str, _option("Fitting", "NAME", "default, or paper for the published networks.")] = "default",
    seed: Annotated[int, _option("Fitting", "N", "For the folds, the training and the resampling.")] = 0,
    device: Annotated[str, _option("Fitting", "NAME", "cpu, cuda, mps; auto is a GPU if there is one.")] = "auto",
    alert_precision: Annotated[float, _option("Fitting", "SHARE", "The share of alerts that should come true.")] = 0.5,
    mastery_streak: Annotated[int, _option("Episodes", "N", "Right in a row, for mastery.")] = 3,
    wheelspin_problems: Annotated[int, _option("Episodes", "N", "Problems without that.")] = 10,
    absence_days: Annotated[float, _option("Episodes", "DAYS", "Away, for a stop-out.")] = 7,
) -> None:
    """Judge our models beside the baselines, on held-out students of your log, and write a report."""
    from mtlkt.rules import EpisodeRules
    from trainer import evaluation
    from trainer.fitting.settings import FitSettings

    def read(paths: Sequence[Path]) -> "evaluation.JudgedLog":
        with logs.open(paths=paths) as log:
            return evaluation.JudgedLog.of(chain.from_iterable(log))

    rules = EpisodeRules(mastery_streak, wheelspin_problems, absence_days)
    settings = FitSettings(preset, seed, device, rules=rules, alert_precision=alert_precision)  # type: ignore[arg-type]
    log, held_out = read(logs.paths), read(test) if test else None
    out.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out).close()  # A folder that cannot be written should say so before the work, not after it.
    with _progress() as progress:
        report = evaluation.evaluate(log, held_out, settings, ablations=ablations, progress=progress)
    page = report.write(out)
    typer.echo(report.summary(), err=True)
    typer.echo(page)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. Elsewhere, a line for each stage, since a large log takes many minutes."""
    from rich.progress import BarColumn, TaskProgressColumn, TimeElapsedColumn

    with bars(BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "{task.description}") as bar:
        task = bar.add_task("")

        def progress(stage: str, done: int, total: int) -> None:
            if bar.disable and stage != bar.tasks[0].description:
                typer.echo(stage, err=True)
            bar.update(task, description=stage, completed=done, total=total)

        yield progress
