"""CSV and its relatives, as frames of text with each row's line number."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import StringIO
from typing import Any

import numpy as np
import polars as pl

from trainer.logs.source import LINE, Source
from trainer.logs.tables import HEADER_WITHIN, FindHeader

BLOCK_CHARACTERS = 4 << 20
MAX_LINE_CHARACTERS = 1 << 20
_HEADER_LINES = 8  # A quoted name can have line breaks.
_BREAK, _QUOTE = b'\n"'


class Delimited:
    """Polars parses each block whose lines are all well formed; `csv` parses any other, and finds the bad rows."""

    def __init__(self, source: Source, find_header: FindHeader) -> None:
        # A byte that is not of the encoding becomes U+FFFD, which refuses its row only if it is in an id.
        self._source, self._text = source, source.text("replace")
        lines = [self._line() for _ in range(HEADER_WITHIN)]
        lines[0] = lines[0].removeprefix("\ufeff")
        starts = [_first_row(lines[at : at + _HEADER_LINES]) for at in range(len(lines))]
        at = find_header([cells for cells, _, _ in starts])
        if "\0" in lines[at]:
            raise source.error(
                f"this is not text in {source.options.encoding}; for Unicode Text, give --encoding utf-16"
            )
        self.header, self.delimiter, height = starts[at]
        source.summary.delimiter = self.delimiter
        self.header_quoted = '"' in lines[at]
        self.quoted = True  # A format whose cells hold bare quotes turns this off.
        self._first_short = 0
        self._header = (self.delimiter.join(map(str, range(len(self.header)))) + "\n").encode()
        self._next_line, self._ahead = at + height + 1, "".join(lines[at + height :])

    def frames(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The columns at these places, each named by its place."""
        while True:
            more = self._text.read(BLOCK_CHARACTERS)
            block, self._ahead = self._ahead + more + self._line(), ""
            if not block:
                return
            block += "" if block.endswith("\n") else "\n"
            frame = self._parse_quickly(block, columns)
            frame = self._parse_carefully(block, columns, last=not more) if frame is None else frame
            if not self.quoted and '"' in block and '\t"' in block:  # The first search is far quicker.
                frame = frame.with_columns(_unquoted(pl.exclude(LINE)))
            yield frame
            self._source.on_read()

    def _line(self) -> str:
        line = self._text.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            while (rest := self._text.readline(MAX_LINE_CHARACTERS)) and not rest.endswith("\n"):
                pass
            return line + "\n"  # Cut short, and still too long to be accepted.
        return line

    def _note_short(self, line: int) -> None:
        """Some programs leave out a row's empty last cells. But if one in the middle is lost, the rest have moved."""
        self._first_short = self._first_short or line
        self._source.note(
            f"rows with too few cells, the first on line {self._first_short}, were filled with empty ones"
        )

    def _parse_quickly(self, block: str, columns: Sequence[int]) -> pl.DataFrame | None:
        data, quoted = block.encode(), self.quoted and '"' in block
        found = _well_formed_rows(np.frombuffer(data, np.uint8), ord(self.delimiter), len(self.header), quoted)
        if found is None:
            return None
        last_lines, end = found
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                self._header + memoryview(data)[:end],
                separator=self.delimiter,
                quote_char='"' if quoted else None,
                infer_schema=False,
                columns=columns,
            )
            if frame.height == len(last_lines):
                lines = self._next_line + np.append(0, last_lines[:-1] + 1)
                self._next_line, self._ahead = self._next_line + int(last_lines[-1]) + 1, data[end:].decode()
                return frame.with_columns(pl.Series(LINE, lines))
        return None

    def _parse_carefully(self, block: str, columns: Sequence[int], last: bool) -> pl.DataFrame:
        lines = StringIO(block, newline="\n").readlines()
        width, rows, numbers, at = len(self.header), [], [], 0
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        while at < len(lines):
            start, rest = at, map(lines.__getitem__, range(at, len(lines)))
            reader = csv.reader(rest, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)
            try:
                for row in reader:
                    if (end := start + reader.line_num) > at + 1 and self._are_rows(lines[at:end]):
                        raise csv.Error("a stray quote, which another has closed")
                    if len(row) > width and "".join(row[width:]).strip():
                        reason = f"the row has {len(row)} cells and the header has {width}"
                        self._source.refuse(self._next_line + at, None, reason)
                    else:
                        if len(row) < width and "".join(row).strip():
                            self._note_short(self._next_line + at)
                        rows.append(row + [""] * (width - len(row)))
                        numbers.append(self._next_line + at)
                    at = end
            except csv.Error as error:
                if "end of data" in str(error) and not last:  # A quoted cell goes on in the next block.
                    self._ahead = "".join(lines[at:])
                    break
                row = _cells(lines[at], self.delimiter)
                if len(row) == width and lines[at].count('"') % 2 == 0:  # Such as padding after a closing quote.
                    rows.append(row)
                    numbers.append(self._next_line + at)
                else:
                    reason = (
                        "a cell is too long" if "limit" in str(error) else 'a quote is not closed, or not doubled as ""'
                    )
                    self._source.refuse(self._next_line + at, None, reason)
                at += 1
        self._next_line += at
        cells = [pl.Series(str(column), [row[column] for row in rows], pl.String) for column in columns]
        return pl.DataFrame([*cells, pl.Series(LINE, numbers, pl.Int64)])

    def _are_rows(self, lines: list[str]) -> bool:
        return all(line.count(self.delimiter) == len(self.header) - 1 for line in lines if line.strip())


def _well_formed_rows(text: np.ndarray, delimiter: int, width: int, quoted: bool) -> tuple[np.ndarray, int] | None:
    """The last line of each whole row, and where they end. None unless each is empty or has `width` proper cells."""
    breaks, marks = np.flatnonzero(text == _BREAK), np.flatnonzero(text == delimiter)
    quotes = np.flatnonzero(text == _QUOTE) if quoted else marks[:0]
    quotes_before = quotes.searchsorted(breaks)
    last_lines = np.flatnonzero(quotes_before % 2 == 0)
    if not len(last_lines):
        return None
    closing = last_lines[np.diff(last_lines, prepend=-1) > 1]  # The last lines of the rows that have several.
    if (marks.searchsorted(breaks[closing]) - marks.searchsorted(breaks[closing - 1]) == width - 1).any():
        return None  # It may be a row of its own.
    ends, pairs_before = breaks[last_lines], quotes_before[last_lines] // 2
    pairs = quotes[: 2 * pairs_before[-1]].reshape(-1, 2)
    beside = text[pairs + np.array([-1, 1])]  # Before the text's start comes its end, which is a break.
    if not ((beside == delimiter) | (beside == _BREAK) | (beside == _QUOTE)).all():
        return None
    hidden = np.append(0, np.diff(marks.searchsorted(pairs)).cumsum())
    cells = np.diff(marks.searchsorted(ends) - hidden[pairs_before], prepend=0) + 1
    return (last_lines, int(ends[-1]) + 1) if ((cells == width) | (np.diff(ends, prepend=-1) == 1)).all() else None


def _unquoted(cells: pl.Expr) -> pl.Expr:
    """A file that quoted nothing has some cells in quotes once a spreadsheet has saved it."""
    inside = cells.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
    return inside.fill_null(cells)


def _first_row(lines: list[str]) -> tuple[list[str], str, int]:
    """Its cells, its delimiter, and how many lines it takes."""
    for height in range(2, len(lines) + 1) if lines[0].count('"') % 2 else ():
        delimiter = _delimiter("".join(lines[:height]).replace("\n", " "))
        reader = csv.reader(lines[:height], delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            cells = next(reader)
            if reader.line_num == height:
                return [cell.replace("\n", " ") for cell in cells], delimiter, height
    delimiter = _delimiter(lines[0])
    return _cells(lines[0], delimiter), delimiter, 1


def _delimiter(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]  # Where several fit: a name holds a comma more often than a tab.
    try:
        return sniffer.sniff(line[:2000].replace('"', "").replace("'", ""), delimiters=",;\t|").delimiter
    except csv.Error:
        return ","


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
