"""Frames kept for another pass: in memory while they are small, then in a temporary file."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import IO

import numpy as np
import polars as pl

MEMORY_BYTES = 96 << 20
SORTED_ROWS = 500_000  # About this many are sorted at a time.
_SAMPLE_EVERY = 101


class Scratch:
    """One memory budget and one file for many spools. The file has no name, so not even a crash leaves it behind."""

    def __init__(self) -> None:
        self._room = MEMORY_BYTES
        self._file: IO[bytes] | None = None

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def put(self, frame: pl.DataFrame) -> pl.DataFrame | tuple[int, int]:
        # Text takes 16 bytes a cell beyond the estimate.
        self._room -= int(frame.estimated_size()) + 16 * frame.height * frame.width
        if self._room >= 0:
            return frame
        self._file = self._file or tempfile.TemporaryFile(prefix="mtlkt-")  # noqa: SIM115
        packed = frame.write_ipc_stream(None, compression="lz4")
        return self._file.seek(0, 2), self._file.write(packed.getbuffer())

    def get(self, kept: pl.DataFrame | tuple[int, int]) -> pl.DataFrame:
        if isinstance(kept, pl.DataFrame):
            return kept
        assert self._file
        self._file.seek(kept[0])
        return pl.read_ipc_stream(BytesIO(self._file.read(kept[1])))


class Spool:
    """Frames that can be read any number of times."""

    def __init__(self, scratch: Scratch, frames: Iterable[pl.DataFrame] = ()) -> None:
        self._scratch = scratch
        self._kept: list[pl.DataFrame | tuple[int, int]] = []
        self.rows = 0
        for frame in frames:
            self.add(frame)

    def add(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._kept.append(self._scratch.put(frame))
            self.rows += frame.height

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(self._scratch.get, self._kept)


def sort_frames(frames: Iterable[pl.DataFrame], key: str) -> Iterator[pl.DataFrame]:
    """A stable sort by an integer column with no nulls, in bounded memory: deal rows into ranges, then sort each.

    Rows with one key come in one frame, unless there are more than `SORTED_ROWS` of them.
    """
    with Scratch() as scratch:
        spool, samples = Spool(scratch), [np.empty(0, np.int64)]
        for frame in frames:
            spool.add(frame)
            samples.append(frame[key].gather_every(_SAMPLE_EVERY).to_numpy())
        step = max(SORTED_ROWS // _SAMPLE_EVERY, 1)
        bounds = np.unique(np.sort(np.concatenate(samples))[step::step])
        ranges: dict[int, Spool] = defaultdict(lambda: Spool(scratch))
        for frame in spool:
            keys = frame[key].to_numpy()
            # Each bound has an odd range to itself: however many rows share that key, they need no sorting.
            numbers = pl.Series("_range", bounds.searchsorted(keys, "left") + bounds.searchsorted(keys, "right"))
            parts = frame.with_columns(numbers).partition_by("_range", as_dict=True, include_key=False)
            for (number,), part in parts.items():
                ranges[number].add(part)
        for number, rows in sorted(ranges.items()):
            if number % 2 and rows.rows > SORTED_ROWS:
                yield from rows
            else:
                yield pl.concat(rows, how="diagonal").sort(key, maintain_order=True)
