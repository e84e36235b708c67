"""The one way for a command to take logs: their options, a progress bar, refused rows and the closing summary."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtlkt.errors import MtlktError
from streams.progress import stage_bar

if TYPE_CHECKING:
    from trainer.logs import Log, ReadOptions


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading", show_default=False)


SkillsOption = Annotated[Path | None, _option("A table of questions and their skills, for events with none.", "FILE")]
PassMarkOption = Annotated[float | None, _option("The lowest score that counts as right.", "SCORE")]
InputFormatOption = Annotated[str, _option("What the actions topic holds: events (default), xapi or caliper.", "NAME")]
_PATHS = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="LOG...", help="Files or folders, compressed or not; - is standard input.", show_default=False
    ),
]


def _read_options(
    format: Annotated[
        str | None,
        _option(
            "tidy, table, assistments-2009 (-2012, -2015, -2017), datashop-transactions, datashop-steps, xapi or "
            "caliper. By default, from each file's columns or shape.",
            "NAME",
        ),
    ] = None,
    column: Annotated[
        list[str] | None, _option("Where a field is, as in student_id=Learner. Repeat for others.", "FIELD=NAME")
    ] = None,
    skills: SkillsOption = None,
    skill_model: Annotated[str | None, _option("Which of a DataShop export's skill models to use.", "NAME")] = None,
    pass_mark: PassMarkOption = None,
    date_format: Annotated[str | None, _option("day-first, month-first or a strftime pattern.", "FORMAT")] = None,
    time_zone: Annotated[str, _option("The zone of times that name none. By default, UTC.", "ZONE")] = "UTC",
    encoding: Annotated[str, _option("Of text files. By default, utf-8.", "NAME")] = "utf-8",
    sheet: Annotated[str | None, _option("Which sheet of a workbook to read.", "NAME")] = None,
    keep_order: Annotated[bool, _option("Do not sort rows that are out of time order.", None, "--keep-order")] = False,
) -> "ReadOptions":
    from trainer.logs import ReadOptions

    if wrong := [pair for pair in column or () if "=" not in pair]:
        raise MtlktError(f"--column {wrong[0]}: write the field and its column, as in --column student_id=Learner")
    columns = {name.strip(): value for name, _, value in (pair.partition("=") for pair in column or ())}
    return ReadOptions(
        format, columns, skills, skill_model, encoding, date_format, time_zone, pass_mark, sheet, keep_order
    )


@dataclass
class Logs:
    """The logs that a command was given."""

    paths: Sequence[Path] = ()
    options: dict[str, Any] = field(default_factory=dict)
    refused: int = 0
    shown_refusals: int | None = 100  # None for all.

    def require_distinct(self, *outputs: Path | None) -> None:
        """No output may replace a file that is read, or another output."""
        from trainer.logs.log import is_read_with

        read = filter(None, (*self.paths, self.options.get("skills")))
        taken = {path.resolve() for path in read if str(path) != "-"}
        for path in filter(None, outputs):
            if str(path) != "-" and any(is_read_with(folder, path.resolve()) for folder in taken):
                raise MtlktError(f"{path} is in a folder of logs, so it would be read as one: write it elsewhere")
            if path.resolve() in taken:
                raise MtlktError(f"{path} is given twice: each log and each output must be a different file")
            taken.add(path.resolve())

    @contextmanager
    def open(self, doing: str = "Reading", paths: Sequence[Path] | None = None, quiet: bool = False) -> Iterator["Log"]:
        """These logs, or others with the same options. `quiet` leaves out the summary."""
        from trainer.logs import open_log
        from trainer.logs.report import short_form
        from trainer.logs.summary import FirstRefusals

        options, refusals = _read_options(**self.options), FirstRefusals(self.shown_refusals)
        with stage_bar("Reading") as show:

            def progress(stage: str, done: int, total: int) -> None:
                show(doing if stage == "events" else "Reading", done, total)

            log = open_log(paths or self.paths, options, refusals.add, progress)
            yield log
        self.refused += log.summary.refused
        for refusal in (listed := refusals.in_order(log.summary.files)):
            print(f"refused: {refusal}", file=sys.stderr)
        if len(listed) < log.summary.refused:
            print("refused: more rows, only counted here; `mtlkt inspect --all-refused` lists them", file=sys.stderr)
        if not quiet:
            print(short_form(log.summary), file=sys.stderr)


NO_LOGS = Logs()


def takes_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the parameter `logs` into LOG... and the reading options; with the default `NO_LOGS`, LOG... is optional.

    If any row was refused, the command exits with 1 once it has done its work.
    """
    own = dict(inspect.signature(command, eval_str=True).parameters)
    reading = inspect.signature(_read_options).parameters
    paths = own.pop("logs")
    paths = paths.replace(annotation=_PATHS, default=None if paths.default is NO_LOGS else paths.empty)

    @functools.wraps(command)
    def run(logs: list[Path] | None, **arguments: Any) -> None:
        given = Logs(logs or (), {name: arguments.pop(name) for name in reading})
        command(logs=given, **arguments)
        if given.refused:
            raise typer.Exit(1)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (paths, *own.values(), *reading.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
