"""The records of a JSON file, one at a time: JSON Lines, an array, or documents one after another."""

import json
import re
from collections.abc import Iterator, Sequence
from io import StringIO, TextIOWrapper
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from trainer.logs.columns import KNOWN_NAMES
from trainer.logs.source import LINE, Source
from trainer.logs.tables import plain

MAX_DOCUMENT_CHARACTERS = 32 << 20
_BLOCK = 1 << 20
_LIST = re.compile(r'\s*(\{\s*"(?:statements|events)"\s*:\s*)?\[')
_BETWEEN = re.compile(r"[\s,]*")
_WHOLE_LINE = re.compile(r"^\{.*\}[ \t]*$", re.MULTILINE)
_LIST_AS_A_LINE = re.compile(r"\[[^{\n]*\]\n")  # A bad first record.
_AFTER_PAGE = re.compile(r'\s*(?:,\s*"\w+"\s*:\s*(?:"[^"]*"|[\w.]+)\s*)*\}')
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_scan = json.JSONDecoder(parse_int=str).raw_decode


Records = Iterator[tuple[int, bytes]]


def json_records(source: Source) -> Records:
    """Each record, not yet checked, with its line or number. Bytes that are not of the encoding stay as they are."""
    text = source.text("surrogateescape")
    start = text.read(_BLOCK).removeprefix("\ufeff")
    if _WHOLE_LINE.search(start) and (not _LIST.match(start) or _LIST_AS_A_LINE.match(start)):
        records = _lines(start, text)
    else:
        source.summary.unit = "record"
        records = _documents(source, start, text)
    return ((number, _encoded(source, number, record)) for number, record in records)


def _encoded(source: Source, number: int, record: str) -> bytes:
    try:
        return record.encode()
    except UnicodeEncodeError:
        source.undecoded(number)
        return record.encode(errors="surrogateescape")


class JsonTable:
    """Flat JSON objects whose keys are not an event's, such as a database's export."""

    def __init__(self, source: Source, records: Records, first: list[dict[str, Any]]) -> None:
        self._source, self._records = source, records
        self.header = list(dict.fromkeys(key for document in first for key in document))

    def frames(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        schema = {LINE: pl.Int64} | {str(at): pl.String for at in columns}
        while batch := list(islice(self._records, 10_000)):
            rows, keys = [], set[str]()
            for line, record in batch:
                try:
                    document = _decode_object(record)
                    keys.update(document)
                    rows.append([line, *(_cell(document.get(self.header[at])) for at in columns)])
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    self._source.refuse(line, None, f"not a JSON object ({error})")
            for key in sorted(keys.difference(self.header)):
                if plain(key) in KNOWN_NAMES:
                    self._source.note(f"the key {key!r} was not read: give it in the first record too, if only as null")
            yield pl.DataFrame(rows, schema, orient="row")
            self._source.on_read()


def _cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _lines(start: str, text: TextIOWrapper) -> Iterator[tuple[int, str]]:
    def line() -> str:
        kept = rest = text.readline(MAX_DOCUMENT_CHARACTERS)
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_DOCUMENT_CHARACTERS)
        return kept

    for number, record in enumerate(chain(StringIO(start + line(), newline="\n"), iter(line, "")), 1):
        if not record.isspace():
            yield number, record


def _documents(source: Source, buffer: str, text: TextIOWrapper) -> Iterator[tuple[int, str]]:
    """Lists are entered, not parsed whole, so they may be of any length. After a fault, no boundary can be trusted."""
    at, number, lines_before, ended = 0, 0, 0, False
    opened: re.Match[str] | None = None
    while True:
        at = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        fault = None
        if ended or len(buffer) - at > _BLOCK // 16:
            if at == len(buffer):
                if opened:
                    raise source.error("the file ends before its list does")
                return
            if not opened and (opened := _LIST.match(buffer, at)):
                at = opened.end()
                continue
            if opened and buffer[at] == "]":
                rest = _AFTER_PAGE.match(buffer, at + 1) if opened[1] else None
                at, opened = rest.end() if rest else at + 1, None
                continue
            try:
                start, at = at, _scan(buffer, at)[1]
            except json.JSONDecodeError as error:
                fault = f"not valid JSON at line {lines_before + error.lineno} ({error.msg})"
            except RecursionError:
                raise source.error("the JSON is nested too deeply", number + 1) from None
            else:
                number += 1
                yield number, buffer[start:at]
                continue
        if fault and ended:
            raise source.error(fault)
        if fault and len(buffer) - at > MAX_DOCUMENT_CHARACTERS:
            raise source.error(f"{fault}, or a record is over {MAX_DOCUMENT_CHARACTERS >> 20} MB")
        more = text.read(max(_BLOCK, len(buffer) - at))
        lines_before += buffer.count("\n", 0, at)
        buffer, at, ended = buffer[at:] + more, 0, not more
