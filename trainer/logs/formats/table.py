"""A table with one row an event: tidy, or with other names for its columns."""

from collections.abc import Iterator
from typing import get_args

import polars as pl

from mtlkt.events import Action
from trainer.logs import cells
from trainer.logs.columns import describe, is_tidy, listed, match_columns
from trainer.logs.source import Source
from trainer.logs.spool import Spool
from trainer.logs.tables import Table, select
from trainer.logs.times import times

_NEEDED = (("student_id",), ("question_id", "skill_ids"), ("correct", "action"))


def read(source: Source, table: Table) -> Iterator[pl.DataFrame]:
    places = match_columns(source, table.header)
    if lacking := [fields[0] for fields in _NEEDED if not places.keys() & fields]:
        remedy = " ".join(f"--column {field}=NAME" for field in lacking)
        raise source.error(f"found no column for {' or '.join(lacking)}; give {remedy}. {listed(table.header)}")
    source.summary.mapping = describe(table.header, places)
    wanted = {field: found[0] for field, found in places.items()}
    if len(places.get("timestamp", ())) == 2:
        rows = select(source, table, wanted | {"clock": places["timestamp"][1]})
        rows = Spool(source.scratch, map(_join_date_and_clock, rows))
    else:
        rows = select(source, table, wanted)
    parsers = {field: parser_for(source, rows, field, is_tidy(table.header)) for field in places}
    for frame in rows:
        yield cells.parse(source, frame, parsers).rename({"response_seconds": "response_ms"}, strict=False)


def parser_for(source: Source, rows: Spool, field: str, tidy: bool = False) -> cells.Parser:
    # In a tidy file `NA` is an id like any other. Not so as an event_id: all such rows would be one event.
    missing = () if field in ("student_id", "question_id") or (tidy and field != "event_id") else cells.MISSING
    match field:
        case "action":
            return cells.Parser(_actions, _complain_of_action, cells.MISSING)
        case "skill_ids":
            return cells.id_lists(rows, field, missing)
        case "correct":
            return cells.grades(source, rows, field, source.options.pass_mark)
        case "timestamp":
            return times(source, rows, field)
        case "response_ms":
            return cells.numbers(source, rows, field, large=True)
        case "response_seconds":
            return cells.numbers(source, rows, field, scale=1000)
        case "hints" | "attempts" | "hints_available":
            return cells.counts(source, rows, field)
    if source.exact:
        return cells.Parser(pl.Series.clone, str)
    return cells.texts() if field == "answer" else cells.ids(rows, field, missing)


def _actions(words: pl.Series) -> pl.Series:
    words = words.str.to_lowercase()
    return words.set(~words.is_in(get_args(Action)), None)


def _complain_of_action(word: str) -> str:
    return f"{word!r} is none of {', '.join(get_args(Action))}; --column action= leaves the column out"


def _join_date_and_clock(frame: pl.DataFrame) -> pl.DataFrame:
    """A workbook gives a date with midnight, and a time of day with a date in 1899."""
    day = pl.col("timestamp").cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
    clock = pl.col("clock").cast(pl.String).str.replace(r"^1899-12-3\d ", "")
    return frame.with_columns(timestamp=pl.coalesce(day + " " + clock, day)).drop("clock")
