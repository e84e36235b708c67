"""From a file to frames of events, by the reader that its columns or its shape call for."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from mtlkt.errors import BadEvent
from mtlkt.events import Event, decode_event
from trainer.logs.columns import FIELDS, KNOWN_NAMES, is_tidy
from trainer.logs.containers import is_json, open_table
from trainer.logs.formats import assistments, datashop
from trainer.logs.formats import table as any_table
from trainer.logs.frames import Framer
from trainer.logs.json_records import JsonTable, Records, json_records
from trainer.logs.source import LINE, Source
from trainer.logs.tables import Table, plain
from trainer.logs.wire import DOCUMENT_FORMATS, Wire, parse_json

# Each format's reader, and the columns that mark it. The first to fit is taken.
_EXPORTS: dict[str, tuple[Callable[[Source, Table], Iterator[pl.DataFrame]], str]] = {
    "assistments-2009": (assistments.read_problems, "orderid userid problemid correct"),
    "assistments-2012": (assistments.read_problems, "problemlogid userid problemid correct"),
    "assistments-2015": (assistments.read_skill_builders, "logid userid sequenceid correct"),
    "assistments-2017": (assistments.read_actions, "problemid correct hint starttime timetaken"),
    "datashop-transactions": (datashop.read_transactions, "anonstudentid problemname outcome"),
    "datashop-steps": (datashop.read_steps, "anonstudentid problemname firstattempt"),
}
_FORMATS = ("tidy", "table", *_EXPORTS, *DOCUMENT_FORMATS)
_BATCH_BYTES = 4 << 20
_frame_of = Framer(Event)


def read_source(source: Source, path: str | None) -> Iterator[pl.DataFrame]:
    """`path` is where the same bytes lie on disk, if they do."""
    wanted = source.options.format
    if wanted and not any(wanted in (name, name.partition("-")[0]) for name in _FORMATS):
        raise source.error(f"--format: {wanted!r} is unknown; choose from {', '.join(_FORMATS)}")
    if not (is_json(source) or wanted in DOCUMENT_FORMATS):
        return _read_table(source, open_table(source, path))
    records = json_records(source)
    first = list(islice(records, 100))
    documents = list(_objects(first))
    source.summary.format = wanted or _json_format(documents, bool(source.options.columns))
    if source.summary.format in ("tidy", *DOCUMENT_FORMATS):
        return _read_records(source, chain(first, records))
    return _read_table(source, JsonTable(source, chain(first, records), documents))


def _read_table(source: Source, table: Table) -> Iterator[pl.DataFrame]:
    wanted = source.options.format
    names = {plain(name).replace("correctfirstattempt", "firstattempt") for name in table.header}
    fitting = [name for name, (_, marks) in _EXPORTS.items() if names >= set(marks.split())]
    if wanted:  # It may name only the family, such as `datashop`.
        name = next(name for name in (*fitting, *_FORMATS) if name.startswith(wanted))
    else:
        name = "tidy" if is_tidy(table.header) else next(iter(fitting), "table")
    source.summary.format = name
    return _EXPORTS[name][0](source, table) if name in _EXPORTS else any_table.read(source, table)


def _objects(records: list[tuple[int, bytes]]) -> Iterator[dict[str, Any]]:
    for _, record in records:
        with suppress(BadEvent):
            if isinstance(document := parse_json(record), dict):
                yield document


def _json_format(documents: list[dict[str, Any]], mapped: bool) -> str:
    keys = {key for document in documents for key in document}
    if "student_id" not in keys:
        for name, module in DOCUMENT_FORMATS.items():
            if any(map(module.recognises, documents)):
                return name
    foreign = any(plain(key) in KNOWN_NAMES for key in keys.difference(FIELDS))
    return "table" if mapped or (foreign and not is_tidy(list(keys))) else "tidy"


def _read_records(source: Source, records: Records) -> Iterator[pl.DataFrame]:
    name, wire = source.summary.format, Wire(pass_mark=source.options.pass_mark)
    source.summary.mapping = DOCUMENT_FORMATS[name].MAPPING if name in DOCUMENT_FORMATS else {}
    lines: list[int] = []
    events: list[Event] = []
    size = 0
    for line, record in records:
        if name == "tidy":
            try:
                events.append(decode_event(record, source.now))
                lines.append(line)
            except BadEvent as error:
                source.refuse(line, error.field, error.reason)
        else:
            decoded = wire.decode(name, record, source.now)
            events += decoded.events
            lines += [line] * len(decoded.events)
            source.skipped.update(decoded.skipped)
            for index, refusal in decoded.refused:
                source.refuse(line, refusal.field, refusal.reason + (f" (entry {index + 1})" if index else ""))
        if (size := size + len(record)) > _BATCH_BYTES:
            yield _frame(events, lines)
            events, lines, size = [], [], 0
            source.on_read()
    yield _frame(events, lines)


def _frame(events: list[Event], lines: list[int]) -> pl.DataFrame:
    frame = _frame_of(events).with_columns(pl.Series(LINE, lines, pl.Int64))
    return frame.select(column.name for column in frame if column.count())
