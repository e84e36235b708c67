"""What holds a file's rows: JSON, Parquet, a workbook or delimited text."""

import re
from collections.abc import Sequence
from functools import partial

from trainer.logs.columns import KNOWN_NAMES
from trainer.logs.delimited import Delimited
from trainer.logs.source import Source
from trainer.logs.tables import Parquet, Table, Workbook, plain

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_json(source: Source) -> bool:
    start = source.stream.peek(4096)[:4096]
    if not start:
        raise source.error("the file is empty")
    if start.startswith((_PARQUET, *_WORKBOOKS)):
        return False
    by_name = re.search(r"\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zst))?$", source.summary.name.lower())
    return bool(by_name or re.match(r"\ufeff?\s*(\{|\[\s*[{\]])", start.decode(source.options.encoding, "replace")))


def open_table(source: Source, path: str | None) -> Table:
    start = source.stream.peek(8)
    find_header = partial(_find_header, source)
    if start.startswith(_PARQUET):
        return Parquet(source, path)
    if start.startswith(_WORKBOOKS):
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
