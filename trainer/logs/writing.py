"""Writing events, predictions or alerts as JSON Lines, CSV or Parquet."""

import bz2
import gzip
import lzma
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl

from mtlkt.errors import MtlktError
from trainer.logs.escaping import escape
from trainer.logs.frames import Framer, encode_lines
from trainer.logs.source import zstd

Write = Callable[[Sequence[Any]], None]

_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=4),
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_ROW_GROUP = 100_000


@contextmanager
def write_records(path: Path | str | None, kind: type[msgspec.Struct]) -> Iterator[Write]:
    """The suffix chooses the format; None or "-" is JSON Lines on standard output.

    A file takes its name only once it is whole, so a failed run leaves what was there.
    """
    if path is None or str(path) == "-":
        yield from _json_lines(sys.stdout.buffer, kind)
        sys.stdout.buffer.flush()
        return
    path = Path(path)
    special = path.exists() and not path.is_file() and not path.is_dir()  # Such as /dev/null or a pipe.
    compressor = _COMPRESSORS.get(path.suffix.lower())
    writer = _WRITERS.get(
        (path.with_suffix("") if compressor else path).suffix.lower(), _json_lines if special else None
    )
    if writer is None or path.is_dir():
        raise MtlktError(f"{path}: name a file that ends in .jsonl, .csv or .parquet")
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb") if special else _replacing(path))
        yield from writer(stack.enter_context(compressor(file, "wb")) if compressor else file, kind)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    path = path.resolve()
    if path.parent.is_file():
        raise MtlktError(f"{path.parent} is a file, not a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _json_lines(file: IO[bytes], _: type[msgspec.Struct]) -> Iterator[Write]:
    def write(records: Sequence[Any]) -> None:
        file.write(encode_lines(records))

    yield write


def _csv(file: IO[bytes], kind: type[msgspec.Struct]) -> Iterator[Write]:
    framer = Framer(kind)
    lists = [name for name, type_ in framer([]).schema.items() if type_ == pl.List]

    def write(records: Sequence[Any], header: bool = False) -> None:
        frame = framer(records)
        frame = frame.with_columns(_joined(frame[name]) for name in lists).with_columns(escape(pl.col(pl.String)))
        file.write(frame.write_csv(include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode())

    write([], header=True)
    yield write


def _joined(lists: pl.Series) -> pl.Series:
    """Joined by `|` or, where that would not read back, as a JSON array."""
    joined = lists.list.join("|")
    awkward = lists.list.eval(pl.element().str.contains(r"\||^[\s\[]|\s$")).list.any().arg_true()
    if len(awkward):
        joined.scatter(awkward, [msgspec.json.encode(items).decode() for items in lists[awkward].to_list()])
    return joined.replace("", None)


def _parquet(file: IO[bytes], kind: type[msgspec.Struct]) -> Iterator[Write]:
    """Polars cannot append to a Parquet file, so parts wait in a folder and are streamed into one."""
    framer = Framer(kind)
    waiting = [framer([])]
    with tempfile.TemporaryDirectory(prefix="mtlkt-") as folder:
        parts: list[Path] = []

        def set_aside() -> None:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            pl.concat(waiting).write_parquet(parts[-1], compression="lz4")
            del waiting[1:]

        def write(records: Sequence[Any]) -> None:
            waiting.append(framer(records))
            if sum(frame.height for frame in waiting) >= _ROW_GROUP or len(waiting) > 1000:
                set_aside()

        yield write
        set_aside()
        pl.scan_parquet(parts, glob=False).sink_parquet(file, row_group_size=_ROW_GROUP)


_WRITERS = {".jsonl": _json_lines, ".ndjson": _json_lines, ".csv": _csv, ".parquet": _parquet}
