"""Times as people, databases and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import polars as pl

from trainer.logs.cells import MISSING, Parser
from trainer.logs.source import LINE, Source
from trainer.logs.spool import Spool

UTC_TIME = pl.Datetime("us", "UTC")
_COMMON = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f")
_COMPACT = r"^20\d{10}(?:\d\d)?$"  # From the year to the minute or second. As milliseconds, these would be in 1976.
_ROUNDED = r"^\d(?:[.,]\d{1,5})?E\+\d\d$"  # By a spreadsheet, to the nearest hours or days.
_PARTS = (
    r"(?i)^(?<date>.+?)(?:(?:T|,?\s+(?:at )?)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?)?$"
)
_SHORT_DATE = r"^(\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?)(?:\D|$)"
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %d %b %Y", "%A %d %B %Y", "%A %B %d %Y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_SPACES = str.maketrans("-/.,年月日", "       ")
_SERIAL_DAYS = (25_569, 73_050)  # A spreadsheet counts days from 1900: these are 1970 and 2099.
_NUMBER = r"^\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?$"


def times(source: Source, rows: Spool, name: str, zone: str | None = None) -> Parser:
    return Parser(
        _Times(source, rows, name, zone).read,
        _complain,
        MISSING,
    )


def _complain(cell: str) -> str:
    if re.match(_ROUNDED, cell):
        return f"{cell!r} is a time that a spreadsheet has rounded; export the column as text or as dates"
    return f"{cell!r} is not a date and time; if it is, give its pattern with --date-format"


class _Times:
    def __init__(self, source: Source, rows: Spool, name: str, zone: str | None) -> None:
        self._source, self._rows, self._name, self._zone = source, rows, name, zone
        self._format = source.options.date_format
        self._serial: bool | None = None

    def read(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return self._in_utc(cells)
        values, filled = pl.Series(dtype=UTC_TIME).clear(len(cells)), cells.count()
        own = [self._format] if self._format and "%" in self._format else []
        for pattern in (*own, *_COMMON):
            # A pattern that fails is slow, so try it on a few cells. `%Y` would take the 24 of 24-01-02.
            few = cells.drop_nulls().head(20)
            if pattern in own or (few.str.contains(r"^\d{4}-").all() and self._by_pattern(few, pattern).count()):
                values = values.fill_null(self._by_pattern(cells, pattern))
                if values.null_count() == cells.null_count():
                    return values
                cells = cells.set(values.is_not_null(), None)
        if (compact := cells.str.contains(_COMPACT).fill_null(False)).any():
            values = values.fill_null(self._by_pattern(cells.set(~compact, None).str.pad_end(14, "0"), "%Y%m%d%H%M%S"))
        cells = cells.set(compact | cells.str.contains(_ROUNDED).fill_null(False), None)
        numeric = cells.str.contains(_NUMBER).fill_null(False)
        if numeric.any():
            values = values.fill_null(self._from_numbers(cells.set(~numeric, None), filled))
            cells = cells.set(numeric, None)
        return values.fill_null(self._from_parts(cells)) if cells.count() else values

    def _by_pattern(self, cells: pl.Series, pattern: str) -> pl.Series:
        try:
            values = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        except pl.exceptions.PolarsError as error:
            raise self._source.error(f"--date-format: {str(error).splitlines()[0]}") from None
        return values.dt.replace_time_zone("UTC") if pattern.endswith("SZ") else self._in_utc(values)

    def _in_utc(self, values: pl.Series) -> pl.Series:
        if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone is None:
            zone = self._zone or self._source.options.time_zone
            if values.count() and not self._zone and zone == "UTC":
                self._source.note("times name no zone and were read as UTC (--time-zone)")
            values = values.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return values.dt.convert_time_zone("UTC").dt.cast_time_unit("us")

    def _from_numbers(self, cells: pl.Series, filled: int) -> pl.Series:
        """Seconds (or milli-, micro- or nanoseconds) since 1970, told apart by size; or a spreadsheet's days."""
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if self._serial is None:
            middle = numbers.drop_nulls().sort()[numbers.count() // 2]
            usual = numbers.count() > filled / 2  # A stray number among dates is a bad row.
            self._serial = usual and _SERIAL_DAYS[0] <= middle <= _SERIAL_DAYS[1]
            if usual and middle < 1e8 and not self._serial and filled > 1:
                raise self._source.error(
                    f"{self._name}: numbers such as {middle:g} are not dates; give their pattern with --date-format, "
                    "or leave the column out with --column timestamp="
                )
        number = pl.lit(numbers)
        if self._serial:
            days = pl.when(number.is_between(*_SERIAL_DAYS)).then(number - _SERIAL_DAYS[0])
            # Spreadsheets save about ten digits of the day, so anything under a second is noise.
            return self._in_utc(pl.select(((days * 86_400).round() * 1e6).cast(pl.Datetime("us"))).to_series())
        micros = pl.coalesce(
            pl.when(number.is_between(least, least * 1000, closed="left")).then(number * (1e14 / least))
            for least in (1e8, 1e11, 1e14, 1e17)
        )
        return pl.select(micros.round().cast(pl.Int64).cast(UTC_TIME)).to_series()

    def _from_parts(self, cells: pl.Series) -> pl.Series:
        parts = cells.str.extract_groups(_PARTS).struct.unnest()
        if self._format is None and parts["date"].str.contains(_SHORT_DATE).any():
            self._format = self._find_order()
        days = {text: _day(text, self._format) for text in parts["date"].drop_nulls().unique()}
        hour, minute, hours, minutes = (
            pl.col(part).cast(pl.Int64, strict=False).fill_null(0) for part in ("hour", "minute", "hours", "minutes")
        )
        second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        half = pl.col("half").str.to_lowercase()
        hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(int))
        ahead = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        micros = (hour * 60 + minute - ahead) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
        day = pl.col("date").replace_strict(days, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))
        valid = (hour < 24) & (minute < 60) & (second < 61) & (hours < 24)
        values = parts.select(pl.when(valid).then(day + pl.duration(microseconds=micros))).to_series()
        zoned = parts["utc"].is_not_null() | parts["sign"].is_not_null()
        return values.dt.replace_time_zone("UTC").zip_with(zoned, self._in_utc(values.set(zoned, None)))

    def _find_order(self) -> str:
        """Day or month first, by the dates that can be read only one way."""
        lines: dict[str, int] = {}
        for frame in self._rows.only(LINE, self._name):
            dates = frame.select(pl.col(self._name).str.extract(_SHORT_DATE), LINE).drop_nulls()
            lines = dict(dates.unique(self._name, keep="first", maintain_order=True).iter_rows()) | lines
        readings = {
            text: {order: _day(text, order) for order in _ORDERS} for text in sorted(lines, key=lines.__getitem__)
        }
        proven = {order for days in readings.values() if not all(days.values()) for order in days if days[order]}
        doubtful = [text for text, days in readings.items() if len(set(days.values())) > 1]
        if doubtful and len(proven) != 1:
            fault = "dates come both day first and month first" if proven else "day and month could be either"
            remedy = "give --date-format day-first or --date-format month-first"
            raise self._source.error(f"{self._name}: {fault}, as in {doubtful[0]!r}; {remedy}", lines[doubtful[0]])
        order = proven.pop() if proven else "day-first"
        self._source.note(f"dates were read {order}")
        return order


@lru_cache(maxsize=20_000)
def _day(text: str, order: str | None) -> date | None:
    words = " ".join(text.translate(_SPACES).split())
    for pattern in ("%Y %m %d", *_ORDERS.get(order or "", ()), *_NAMED) if len(words) < 40 else ():
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()
    return None
