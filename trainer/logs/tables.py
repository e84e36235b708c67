"""What every kind of table offers, and the kinds that are not text: workbooks and Parquet."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Protocol

import fastexcel
import polars as pl

from trainer.logs.source import LINE, Source
from trainer.logs.spool import Spool, read_ahead

HEADER_WITHIN = 50  # Rows.
FRAME_ROWS = 100_000

FindHeader = Callable[[Sequence[list[str]]], int]  # Given the first rows, the index of the header.


class Table(Protocol):
    header: list[str]

    def frames(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        """`LINE` and the columns at these places, each named by its place. Cells are text, lists of it, or times."""
        ...


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation: `User ID` and `user_id` are one."""
    return re.sub(r"[\W_]", "", name.casefold())


def select(source: Source, table: Table, places: Mapping[str, int]) -> Spool:
    """Read these columns under these names: trimmed, with null for a blank cell, and without rows that hold no data."""
    used = set(places.values())
    source.summary.unused = [name.strip() for at, name in enumerate(table.header) if at not in used and name.strip()]
    spool = Spool(source.scratch)
    for frame in read_ahead(table.frames(sorted(used))):
        kinds = {name: frame.schema[str(at)] for name, at in places.items()}
        text = [name for name in places if kinds[name] == pl.String]
        for name in places.keys() - text:  # Parquet has types of its own.
            if kinds[name] != {"skill_ids": pl.List, "timestamp": pl.Datetime}.get(name):
                raise source.error(f"the column {table.header[places[name]]!r} cannot be of type {kinds[name]}")
        named = frame.lazy().select(LINE, **{name: str(at) for name, at in places.items()})
        trimmed = named if source.exact else named.with_columns(pl.col(name).str.strip_chars() for name in text)
        nulled = trimmed.with_columns(pl.when(pl.col(name) != "").then(pl.col(name)) for name in text)
        frame = nulled.collect(engine="in-memory")
        if all(frame[name].has_nulls() for name in places):
            frame = source.skip(frame, pl.all_horizontal(pl.col(name).is_null() for name in places), "empty rows")
        if len(text) > 1 and frame[text[0]].str.ends_with(table.header[places[text[0]]].strip()).any():
            repeats = (pl.col(name).str.ends_with(table.header[places[name]].strip()) for name in text)
            frame = source.skip(frame, pl.all_horizontal(repeats), "repeats of the header")
        spool.add(frame)
    return spool


class Workbook:
    """Excel or OpenDocument. `looks_right` tells a sheet of data from one of notes."""

    def __init__(self, source: Source, find_header: FindHeader, looks_right: Callable[[list[str]], bool]) -> None:
        source.summary.unit = "row"
        try:
            book = fastexcel.read_excel(source.stream.read())
            if source.options.sheet not in (None, *book.sheet_names):
                raise source.error(f"there is no sheet {source.options.sheet!r}, only {', '.join(book.sheet_names)}")
            sheets = {
                name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
                for name in ([source.options.sheet] if source.options.sheet else book.sheet_names)
            }
        except fastexcel.FastExcelError as error:
            raise source.error(f"not a readable workbook ({str(error).splitlines()[0]})") from None
        tops = {
            name: [[cell or "" for cell in row] for row in sheet.head(HEADER_WITHIN).rows()] or [[]]
            for name, sheet in sheets.items()
        }
        names = [name for name, rows in tops.items() if any(map(looks_right, rows))] or list(sheets)[:1]
        if len(names) != 1:
            raise source.error(f"several sheets could serve ({', '.join(names)}); choose one with --sheet")
        if len(book.sheet_names) > 1:
            source.note(f"read the sheet {names[0]!r}, one of {len(book.sheet_names)}")
        at = find_header(tops[names[0]])
        self.header, self._first, self._rows = tops[names[0]][at], at + 2, sheets[names[0]].slice(at + 1)

    def frames(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        lines = pl.int_range(self._first, self._first + self._rows.height).alias(LINE)
        return self._rows.select(lines, *(pl.nth(at).alias(str(at)) for at in columns)).iter_slices(FRAME_ROWS)


class Parquet:
    def __init__(self, source: Source, path: str | None) -> None:
        """`path` is None where the bytes come only as a stream."""
        source.summary.unit, source.exact = "row", True
        self._source = source
        self._rows = pl.scan_parquet(path or BytesIO(source.stream.read()), glob=False, hive_partitioning=False)
        try:
            self._schema = self._rows.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise self._damaged(error) from None
        self.header = self._schema.names()

    def frames(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        rows = self._rows.select(self._cells(at).alias(str(at)) for at in columns)
        try:
            # In slices, as a stream of batches would read ahead without bound.
            for first in range(0, rows.select(pl.len()).collect().item(), 5 * FRAME_ROWS):
                frame = rows.slice(first, 5 * FRAME_ROWS).collect()
                frame = frame.with_columns(pl.int_range(first + 1, first + 1 + frame.height).alias(LINE))
                yield from frame.iter_slices(FRAME_ROWS)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._damaged(error) from None

    def _cells(self, at: int) -> pl.Expr:
        cells, kind = pl.nth(at), self._schema[self.header[at]]
        if isinstance(kind, pl.Datetime):
            return cells
        if isinstance(kind, pl.List | pl.Array):
            return cells.cast(pl.List(pl.String))
        if kind.is_float():  # As a column of integers with gaps often is.
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return cells.cast(pl.String)

    def _damaged(self, error: BaseException) -> Exception:
        return self._source.error(f"not a readable Parquet table ({str(error).splitlines()[0]})")
