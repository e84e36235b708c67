"""One file being read: its bytes, and the account of the rows that do not become events."""

import bz2
import gzip
import io
import lzma
import sys
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from mtlkt.errors import MtlktError
from trainer.logs.options import ReadOptions
from trainer.logs.spool import Scratch
from trainer.logs.summary import FileSummary, Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LINE = "_line"  # The column that holds each row's place in its file.
_BUFFER_BYTES = 1 << 16
_STRAY_UNDECODED = 2  # Rows.
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, UnicodeError)


@dataclass
class Source:
    stream: io.BufferedReader
    options: ReadOptions
    summary: FileSummary
    skipped: Counter[str]
    on_refused: Callable[[Refusal], None]
    scratch: Scratch
    on_read: Callable[[], None] = lambda: None  # Readers call it after each block, for the progress bar.
    exact: bool = False  # Its text was never typed or saved by hand, so none of it is tidied.
    now: float = field(default_factory=time.time)
    _undecoded: list[int] = field(default_factory=list)

    def text(self, errors: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.stream, self.options.encoding, errors)

    def note(self, text: str) -> None:
        if text not in self.summary.notes:
            self.summary.notes.append(text)

    def error(self, message: str, line: int | None = None) -> MtlktError:
        place = "" if line is None else f", {self.summary.unit} {line}"
        return MtlktError(f"{self.summary.name}{place}: {message}")

    def refuse(self, line: int, field: str | None, reason: str) -> None:
        self.on_refused(Refusal(self.summary.name, f"{self.summary.unit} {line}", field, reason))

    def undecoded(self, line: int) -> None:
        """A stray byte is a bad row. More show the wrong encoding, which would cost every id with an accent."""
        self._undecoded.append(line)
        if len(self._undecoded) > _STRAY_UNDECODED:
            remedy = "give the file's own encoding, such as --encoding cp1252 for a CSV from Excel on Windows"
            raise self.error(f"this and later rows are not {self.options.encoding}; {remedy}", self._undecoded[0])

    def skip(self, frame: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
        """The frame without the rows `where`, which are counted."""
        kept = frame.remove(where)
        if kept.height < frame.height:
            self.skipped[reason] += frame.height - kept.height
        return kept


def unpack(name: str, file: Any) -> Iterator[tuple[str, io.BufferedReader]]:
    """The decompressed file or, for a ZIP archive that is not a workbook, each file in it."""
    stream = io.BufferedReader(file, _BUFFER_BYTES)
    start = stream.peek(8)
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(stream)
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            for member in sorted(archive.namelist()):
                if not member.endswith(("/", ".DS_Store")) and not member.startswith("__MACOSX/"):
                    try:
                        opened: Any = archive.open(member)
                    except RuntimeError as error:  # A password, or a method such as Deflate64.
                        raise MtlktError(f"{name}: cannot unpack {member} ({error}); unzip it first") from None
                    yield f"{name}/{member}", io.BufferedReader(opened, _BUFFER_BYTES)
            return
        stream.seek(0)
    opener = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    yield name, io.BufferedReader(opener(stream), _BUFFER_BYTES) if opener else stream


@contextmanager
def explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "errno", None) and getattr(error, "strerror", None)
        raise MtlktError(f"{name}: {cause or f'the file is damaged or cut short ({error})'}") from None
