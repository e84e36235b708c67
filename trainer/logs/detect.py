"""From a file's bytes to frames of events: what holds it, and which format it is in."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from mtlkt.errors import BadEvent
from mtlkt.events import Event, decode_event
from trainer.logs.columns import KNOWN_NAMES, is_tidy
from trainer.logs.delimited import Delimited
from trainer.logs.formats import table as any_table
from trainer.logs.frames import Framer
from trainer.logs.json_records import json_records
from trainer.logs.source import LINE, Source
from trainer.logs.tables import Parquet, Table, Workbook, plain


def read_source(source: Source, path: str | None) -> Iterator[pl.DataFrame]:
    start = source.stream.peek(4096)[:4096]
    text = start.decode(source.options.encoding, "replace").lstrip("\ufeff \t\r\n")
    if not text:
        raise source.error("the file is empty")
    if text[0] in "{[":
        return _read_json(source)
    table = open_table(source, path)
    source.summary.format = "tidy" if is_tidy(table.header) else "table"
    return any_table.read(source, table)


def _read_json(source: Source) -> Iterator[pl.DataFrame]:
    source.summary.format = "tidy"
    records, framer = json_records(source), Framer(Event)
    while batch := list(islice(records, 20_000)):
        lines, events = [], []
        for line, record in batch:
            try:
                events.append(decode_event(record, source.now))
                lines.append(line)
            except BadEvent as error:
                source.refuse(line, error.field, error.reason)
        yield framer(events).with_columns(pl.Series(LINE, lines, pl.Int64))
        source.on_read()


def open_table(source: Source, path: str | None) -> Table:
    start = source.stream.peek(8)
    find_header = partial(_find_header, source)
    if start.startswith(b"PAR1"):
        return Parquet(source, path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(source, find_header, lambda row: _known_names(source, row) >= 2)
    return Delimited(source, find_header)


def _known_names(source: Source, row: list[str]) -> int:
    chosen = {plain(name) for name in source.options.columns.values() if name}
    return len({plain(cell) for cell in row} & (KNOWN_NAMES | chosen))


def _find_header(source: Source, rows: Sequence[list[str]]) -> int:
    """The first row with the most names that we know or, with hardly any, the first of the widest."""
    scores = [_known_names(source, row) for row in rows]
    if max(scores) < 2:
        scores = [sum(bool(cell.strip()) for cell in row) for row in rows]
    at = scores.index(max(scores))
    if above := sum(any(cell.strip() for cell in row) for row in rows[:at]):
        source.skipped["lines above the header"] += above
    return at
