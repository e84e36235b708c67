"""Cells as people and spreadsheets write them, to the types of an event. Limits are for `mtlkt.events` to check.

Some spellings can be told apart only by the rest of their column, so each parser is made from the whole column.
"""

import ast
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import polars as pl

from trainer.logs.escaping import unescape
from trainer.logs.source import LINE, Source
from trainer.logs.spool import Spool

MISSING = ("NA", "N/A", "#N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "NaT", "\\N", ".", "-")
_RIGHT = ("true", "t", "yes", "y", "correct", "right", "pass", "passed", "vrai", "wahr", "verdadero", "oui", "ja")
_WRONG = ("false", "f", "no", "n", "incorrect", "wrong", "fail", "failed", "faux", "falsch", "falso", "non", "nein")
_WORDS = dict.fromkeys(_RIGHT, True) | dict.fromkeys(_WRONG, False)
_ROUNDED = r"^\d[.,]\d+E\+\d\d$"
_MOST_SPELLINGS = 10_000
_UNDECODED = "\ufffd"


@dataclass(frozen=True)
class Parser:
    parse: Callable[[pl.Series], pl.Series]  # Gives null for a cell that it cannot read.
    complain: Callable[[str], str]  # Says why.
    missing: tuple[str, ...] = ()  # Other spellings of a blank cell.


def parse(
    source: Source, frame: pl.DataFrame, parsers: Mapping[str, Parser], labels: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """Parse these columns, and refuse each row with a cell that cannot be read. `labels` name columns to the user."""
    faults: dict[int, tuple[str, str]] = {}
    for name, parser in parsers.items():
        cells = frame[name]
        values = parser.parse(cells).alias(name)
        if parser.missing and cells.dtype == pl.String and (blank := cells.is_in(parser.missing)).any():
            cells, values = cells.set(blank, None), pl.select(pl.when(~blank).then(values)).to_series()
        if values.null_count() > cells.null_count():
            for line, cell in frame.select(LINE, name).filter(values.is_null() & cells.is_not_null()).iter_rows():
                faults.setdefault(line, (name, parser.complain(str(cell)[:80])))
        frame = frame.with_columns(values)
    for line, (name, reason) in sorted(faults.items()):
        if source.summary.delimiter and _UNDECODED in reason:  # It quotes the cell. Only text has an encoding.
            source.undecoded(line)
        source.refuse(line, (labels or {}).get(name, name), reason)
    return frame.remove(pl.col(LINE).is_in(list(faults))) if faults else frame


def _anywhere(rows: Spool, name: str, pattern: str) -> bool:
    return any(cells.str.contains(pattern).any() for cells in rows.column(name))


def _by_spelling(read: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.Series]:
    """For columns with few different cells: read each once."""
    known = pl.Enum([])
    values = pl.Series()

    def read_new(cells: pl.Series) -> pl.Series:
        nonlocal known, values
        if not cells.count():
            return read(cells.clear()).clear(len(cells))
        if len(values) > _MOST_SPELLINGS:
            known, values = pl.Enum([]), pl.Series()
        places = cells.cast(known, strict=False)
        if places.null_count() > cells.null_count():
            new = cells.filter(places.is_null()).drop_nulls().unique()
            values = pl.concat([values, read(new)], rechunk=True) if len(values) else read(new)
            known = pl.Enum(pl.concat([known.categories, new]))
            places = cells.cast(known)
        return values.gather(places.to_physical())

    return read_new


def _complain_of_id(cell: str) -> str:
    if _UNDECODED in cell:
        return f"{cell!r} is not in the expected encoding; name the file's own, as in --encoding cp1252"
    return f"{cell!r} is an id that a spreadsheet has rounded; export the column as text"


def _id_cleaner(has_fractions: Callable[[], bool]) -> Callable[[pl.Series], pl.Series]:
    """`1.0` is a spreadsheet's way to write the id `1`, unless the column has ids such as `1.1`."""
    has_fractions = cache(has_fractions)

    def clean(cells: pl.Series) -> pl.Series:
        if not cells.str.join("\n").str.contains(r"(?m)[.,]0+$|E\+|\x{fffd}|^'").any():  # One search, not many.
            return cells
        cells = cells.set(cells.str.contains(f"{_ROUNDED}|{_UNDECODED}"), None)
        return unescape(cells if has_fractions() else cells.str.replace(r"^(-?\d+)[.,]0+$", "${1}"))

    return clean


def ids(rows: Spool, name: str, missing: tuple[str, ...] = ()) -> Parser:
    return Parser(_id_cleaner(lambda: _anywhere(rows, name, r"^\d+[.,]\d*[1-9]\d*$")), _complain_of_id, missing)


def texts() -> Parser:
    return Parser(unescape, str)


def id_lists(rows: Spool, name: str, missing: tuple[str, ...] = (), separator: str = "|") -> Parser:
    """Ids joined by `separator`, or written as a list in JSON or Python."""
    clean = _id_cleaner(lambda: _anywhere(rows, name, r"(?:^|[|~ ])\d+[.,]\d*[1-9]\d*(?:$|[|~ ])"))

    def split(cell: str | None) -> list[str] | None:
        if cell is None:
            return None
        if cell.startswith("[") and cell.endswith("]"):
            for load in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    return [str(item).encode().decode() for item in load(cell)]
        return [part for part in map(str.strip, cell.split(separator)) if part]

    @_by_spelling
    def read(spellings: pl.Series) -> pl.Series:
        return pl.Series([split(cell) for cell in clean(spellings)], dtype=pl.List(pl.String))

    return Parser(lambda cells: read(cells) if cells.dtype == pl.String else cells, _complain_of_id, missing)


def numbers(source: Source, rows: Spool, name: str, scale: float = 1, large: bool = False) -> Parser:
    """With a decimal point or comma, and perhaps with thousands apart. `large` says that thousands are usual."""
    semicolons = source.summary.delimiter == ";"  # As spreadsheets save where the comma is the decimal mark.

    @cache
    def thousands_mark() -> str | None:
        def is_decimal(mark: str, other: str) -> bool:
            return _anywhere(rows, name, rf"{mark}(?:\d\d?|\d{{4,}})%?$|^-?0{mark}|\d{{4}}{mark}|{other}\d{{3}}[.,]")

        point, comma = is_decimal("[.]", "[,]"), is_decimal("[,]", "[.]")
        if point or comma:
            return None if point and comma else "," if point else "."
        mark = "." if semicolons else ","
        if _anywhere(rows, name, rf"\d[{mark}]\d{{3}}$"):
            source.note(f"{name}: a number such as 1{mark}500 was read as {'1500' if large else 'one and a half'}")
        return mark if large else None

    def read(cells: pl.Series) -> pl.Series:
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count() or (semicolons and cells.str.contains(".", literal=True).any()):
            plain = cells.str.replace_all(r"(\d)[\s'](\d{3})", "${1}${2}")
            if mark := thousands_mark():
                grouped = plain.str.contains(rf"^-?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[.,]\d+)?$").fill_null(False)
                plain = plain.str.replace_all(mark, "", literal=True).zip_with(grouped, plain)
            percent = plain.str.ends_with("%").cast(pl.Float64)
            plain = plain.str.replace(",", ".", literal=True).str.strip_chars_end("% ")
            values = plain.cast(pl.Float64, strict=False) / (1 + 99 * percent)
        values = values if scale == 1 else (values * scale).round(6)
        return values.set(~values.is_finite(), None)

    return Parser(read, lambda cell: f"{cell!r} is not a number", MISSING)


def counts(source: Source, rows: Spool, name: str, large: bool = False) -> Parser:
    number = numbers(source, rows, name, large=large).parse

    def read(cells: pl.Series) -> pl.Series:
        values = number(cells)
        return values.set(values != values.floor(), None).cast(pl.Int64, strict=False)

    return Parser(read, lambda cell: f"{cell!r} is not a whole number", MISSING)


def grades(source: Source, rows: Spool, name: str, pass_mark: float | None) -> Parser:
    """Words, 0 and 1 or, with a pass mark, any score."""
    number = numbers(source, rows, name).parse

    @_by_spelling
    def read(spellings: pl.Series) -> pl.Series:
        scores = number(spellings)
        by_score = (scores == 1).set(~scores.is_in([0.0, 1.0]), None) if pass_mark is None else scores >= pass_mark
        by_word = spellings.str.to_lowercase().replace_strict(_WORDS, default=None, return_dtype=pl.Boolean)
        return by_word.fill_null(by_score)

    def complain(cell: str) -> str:
        if number(pl.Series([cell])).has_nulls():
            return f"{cell!r} is neither true nor false"
        return f"{cell!r} is neither 0 nor 1; give the lowest score that counts as right with --pass-mark"

    if pass_mark is None:
        _stop_at_scores(source, rows, name, number, complain)
    elif pass_mark > 1 and _anywhere(rows, name, r"\d\s*%$"):
        raise source.error(f"{name}: a score such as 80% is 0.8, so give --pass-mark {pass_mark / 100:g}")
    return Parser(read, complain, MISSING)


def _stop_at_scores(
    source: Source,
    rows: Spool,
    name: str,
    number: Callable[[pl.Series], pl.Series],
    complain: Callable[[str], str],
) -> None:
    """A stray score is a bad row. Many make a column of scores, in which not even 1 need mean right."""
    scored, example = 0, None
    for frame in rows.only(LINE, name):
        scores = number(spellings := frame[name].unique())
        if (partial := spellings.filter((scores > 0) & (scores != 1))).is_empty():
            continue
        others = frame.select(LINE, name).filter(pl.col(name).is_in(partial.to_list()))
        scored += others.height
        example = example or next(others.iter_rows(), None)
    if example and scored > max(2, rows.rows / 50):
        raise source.error(f"{name}: {complain(example[1])} ({scored:,} rows have such a score)", example[0])
