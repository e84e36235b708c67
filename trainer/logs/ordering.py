"""Putting rows in time order, and results back in the order of the rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from trainer.logs.spool import SAMPLE_EVERY, SORTED_ROWS, Scratch, Spool, gathered, sort_frames

POSITION = "_position"
_TIME = "_time"
_encode = msgspec.msgpack.Encoder().encode  # It keeps no offset from UTC, and a file's events have none.


def goes_back(frames: Iterable[pl.DataFrame]) -> bool:
    """Whether any row is earlier than one before it."""
    latest = 0
    for frame in _timed(frames):
        if frame[_TIME][0] < latest or not frame[_TIME].is_sorted():
            return True
        latest = frame[_TIME][-1]
    return False


def a_student_goes_back(frames: Iterable[pl.DataFrame]) -> bool:
    """Whether any row is earlier than one of the same student before it."""
    latest = pl.DataFrame(schema={"student_id": pl.String, _TIME: pl.Int64})
    for frame in gathered(_timed(frames)):
        rows = pl.concat([latest, frame])
        if rows.select((pl.col(_TIME).diff().over("student_id") < 0).any()).item():
            return True
        latest = rows.group_by("student_id").last()
    return False


def in_time_order(frames: Iterable[pl.DataFrame], sample: list[pl.Series] | None) -> Iterator[pl.DataFrame]:
    """Equal times keep their order, and a row with no time stays behind its student's row before it."""
    for frame in sort_frames(_with_sort_keys(gathered(frames)), _TIME, sample):
        yield frame.drop(_TIME)


def sample_times(frames: Iterable[pl.DataFrame]) -> list[pl.Series] | None:
    """None if a row has no time: its place is known only in the sort."""
    sample = []
    for frame in frames:
        if "timestamp" not in frame or frame["timestamp"].has_nulls():
            return None
        sample.append(frame["timestamp"].gather_every(SAMPLE_EVERY).dt.epoch("us"))
    return sample


def _timed(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        if "timestamp" in frame and frame["timestamp"].count():
            yield frame.select("student_id", pl.col("timestamp").dt.epoch("us").alias(_TIME)).drop_nulls(_TIME)


def _with_sort_keys(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    last = pl.DataFrame(schema={"student_id": pl.String, _TIME: pl.Int64})
    position = 0
    for frame in frames:
        time = pl.col("timestamp").dt.epoch("us") if "timestamp" in frame else pl.lit(None, pl.Int64)
        rows = pl.concat([last, frame.select("student_id", time.alias(_TIME))])
        if rows[_TIME].has_nulls():
            rows = rows.with_columns(pl.col(_TIME).forward_fill().over("student_id").fill_null(0))
        last = rows.group_by("student_id").last()
        positions = pl.int_range(position, position + frame.height).alias(POSITION)
        yield frame.with_columns(rows[_TIME].tail(frame.height), positions)
        position += frame.height


class Restorer:
    """Holds one result for each event of a sorted log, and writes them in the order of the file's rows."""

    def __init__(self, write: Callable[[Sequence[Any]], None], scratch: Scratch) -> None:
        self._write = write
        self._held = Spool(scratch)
        self._waiting: deque[int] = deque()
        self._batch: list[pl.DataFrame] = []
        self._batch_rows = 0
        self._kind: Any = None

    def expect(self, positions: pl.Series) -> None:
        self._waiting.extend(positions.to_list())

    def write(self, results: Sequence[Any]) -> None:
        if not self._waiting:
            self._write(results)
        elif results:
            self._kind = type(results[0])
            positions = np.array([self._waiting.popleft() for _ in results])
            self._batch.append(pl.DataFrame({POSITION: positions, "result": list(map(_encode, results))}))
            self._batch_rows += len(results)
            if self._batch_rows >= SORTED_ROWS:
                self._hold()

    def flush(self) -> None:
        self._hold()
        for frame in sort_frames(self._held, POSITION):
            for part in frame.iter_slices(4096):
                self._write(list(map(msgspec.msgpack.Decoder(self._kind).decode, part["result"].to_list())))

    def _hold(self) -> None:
        if self._batch:
            self._held.add(pl.concat(self._batch))
            self._batch, self._batch_rows = [], 0
