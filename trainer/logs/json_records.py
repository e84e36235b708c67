"""The records of a JSON file, one at a time: JSON Lines, an array, or documents one after another."""

import json
import re
from collections.abc import Iterator
from io import StringIO, TextIOWrapper
from itertools import chain

from trainer.logs.source import Source

MAX_DOCUMENT_CHARACTERS = 32 << 20
_BLOCK = 1 << 20
_LIST = re.compile(r'\s*(\{\s*"(?:statements|events)"\s*:\s*)?\[')
_BETWEEN = re.compile(r"[\s,]*")
_WHOLE_LINE = re.compile(r"^\{.*\}[ \t]*$", re.MULTILINE)
_AFTER_PAGE = re.compile(r'\s*(?:,\s*"\w+"\s*:\s*(?:"[^"]*"|[\w.]+)\s*)*\}')
_scan = json.JSONDecoder(parse_int=str).raw_decode


def json_records(source: Source) -> Iterator[tuple[int, bytes]]:
    """Each record, not yet checked, with its line or its number. Bytes that are not of the encoding stay as they are."""
    text = source.text("surrogateescape")
    start = text.read(_BLOCK).removeprefix("\ufeff")
    second = start.partition("\n")[2]
    if _WHOLE_LINE.match(second) or (_WHOLE_LINE.search(start) and not _LIST.match(start)):
        records = _lines(source, start, text) if not re.match(r"\s*\[\s*(\n|\{.*,\s*\n)", start) else None
    else:
        records = None
    if records is None:
        source.summary.unit = "record"
        records = _documents(source, start, text)
    for number, record in records:
        yield number, record.encode(errors="surrogateescape")


def _lines(source: Source, start: str, text: TextIOWrapper) -> Iterator[tuple[int, str]]:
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
