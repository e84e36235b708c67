"""Frames kept for another pass: in memory while they are small, then in a temporary file."""

import tempfile
import weakref
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Lock
from typing import IO, TypeVar

import numpy as np
import polars as pl

MEMORY_BYTES = 384 << 20  # For all the spools of a process.
SORTED_ROWS = 250_000  # About this many are sorted at a time.
SAMPLE_EVERY = 101
_FEW_RANGES = 6

T = TypeVar("T")

_held: dict[int, int] = {}  # The size of each frame that is kept in memory, until it is freed.


class Scratch:
    """One file for many spools. It has no name, so not even a crash leaves it behind."""

    def __init__(self, share: float = 1.0) -> None:
        self._share = share  # Of the memory for spools, it uses no more once this much is taken.
        self._lock = Lock()
        self._file: IO[bytes] | None = None

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def put(self, frame: pl.DataFrame) -> pl.DataFrame | tuple[int, int]:
        # Text takes 16 bytes a cell beyond the estimate.
        size = int(frame.estimated_size()) + 16 * frame.height * frame.width
        if size + sum(_held.copy().values()) <= MEMORY_BYTES * self._share:
            _held[id(frame)] = size
            weakref.finalize(frame, _held.pop, id(frame), None)
            return frame
        # The older layout of text has half as much to compress.
        packed = frame.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest())
        with self._lock:
            self._file = self._file or tempfile.TemporaryFile(prefix="mtlkt-")  # noqa: SIM115
            return self._file.seek(0, 2), self._file.write(packed.getbuffer())

    def get(self, kept: pl.DataFrame | tuple[int, int], columns: list[str]) -> pl.DataFrame:
        if isinstance(kept, pl.DataFrame):
            return kept if len(columns) == kept.width else kept[columns]
        assert self._file
        with self._lock:
            self._file.seek(kept[0])
            packed = self._file.read(kept[1])
        return pl.read_ipc_stream(BytesIO(packed), columns=columns)


class Spool:
    """Frames that can be read any number of times."""

    def __init__(self, scratch: Scratch, frames: Iterable[pl.DataFrame] = ()) -> None:
        self._scratch = scratch
        self._kept: list[tuple[pl.DataFrame | tuple[int, int], list[str]]] = []
        self.rows = 0
        for frame in frames:
            self.add(frame)

    def add(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._kept.append((self._scratch.put(frame), frame.columns))
            self.rows += frame.height

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (self._scratch.get(kept, columns) for kept, columns in self._kept)

    def drain(self) -> Iterator[pl.DataFrame]:
        """The last pass: each frame is let go of as it is read."""
        self._kept.reverse()
        while self._kept:
            yield self._scratch.get(*self._kept.pop())

    def only(self, *names: str) -> Iterator[pl.DataFrame]:
        """With those of these columns that each has. The others are not unpacked."""
        return (self._scratch.get(kept, [name for name in columns if name in names]) for kept, columns in self._kept)

    def column(self, name: str) -> Iterator[pl.Series]:
        return (frame[name] for frame in self.only(name))


def read_ahead(items: Iterator[T], depth: int = 1) -> Iterator[T]:
    """Polars works without the GIL, so another core can prepare the next items while this one is used."""
    item = next(items, None)  # The first can take a whole pass, and a thread could not be interrupted in it.
    with ThreadPoolExecutor(1, "read-ahead") as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(depth - 1))
        while item is not None:
            coming.append(pool.submit(next, items, None))
            yield item
            item = coming.popleft().result()


def gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Fewer and larger frames, for work that costs something for each frame and each range or student."""
    waiting, rows = [], 0
    for frame in frames:
        waiting.append(frame)
        if (rows := rows + frame.height) >= SORTED_ROWS:
            yield pl.concat(waiting, how="diagonal")
            waiting, rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal")


def sort_frames(
    frames: Iterable[pl.DataFrame], key: str, sample: Iterable[pl.Series] | None = None
) -> Iterator[pl.DataFrame]:
    """A stable sort by an integer column with no nulls, in bounded memory: deal rows into ranges, then sort each.

    Rows with one key come in one frame, unless there are more than `SORTED_ROWS` of them. A `sample`, of one key in
    `SAMPLE_EVERY`, saves a pass.
    """
    with Scratch() as scratch, Scratch(share=0) as disk:
        if sample is None:
            spool = Spool(scratch, read_ahead(iter(frames)))
            frames, sample = spool.drain(), (keys.gather_every(SAMPLE_EVERY) for keys in spool.column(key))
        sampled = np.concatenate([np.empty(0, np.int64), *(keys.to_numpy() for keys in sample)])
        step = max(SORTED_ROWS // SAMPLE_EVERY, 1)
        bounds = np.unique(np.sort(sampled)[step::step])
        # Of many ranges, most would go to disk anyway, and the rest would hold memory for long.
        ranges: dict[int, Spool] = defaultdict(lambda: Spool(disk if len(bounds) > _FEW_RANGES else scratch))
        for frame in read_ahead(gathered(frames)):
            keys = frame[key].to_numpy()
            # Each bound has an odd range to itself: however many rows share that key, they need no sorting.
            numbers = pl.Series("_range", bounds.searchsorted(keys, "left") + bounds.searchsorted(keys, "right"))
            parts = frame.with_columns(numbers).partition_by("_range", as_dict=True, include_key=False)
            for (number,), part in parts.items():
                ranges[number].add(part)
        for number, rows in sorted(ranges.items()):
            if number % 2 and rows.rows > SORTED_ROWS:
                yield from rows.drain()
            else:
                yield pl.concat(rows.drain(), how="diagonal").sort(key, maintain_order=True)
