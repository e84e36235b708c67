"""Ids for rows that have none. They are stored in users' states, so how they are made must never change."""

from array import array

import numpy as np
import polars as pl
from xxhash import xxh3_64, xxh3_64_intdigest

_HASH = "_hash"


class RowIds:
    """For one file: `observe` every frame, then `assign` to each in the same order.

    A row with a timestamp is "<hash of its fields>-<equal rows before it>", so overlapping exports agree.
    A row without is "<hash of all rows' fields>.<its number>". Both hash what was read, not how it was saved.
    """

    def __init__(self) -> None:
        self._file = xxh3_64()
        self._hashes = array("Q")
        self._rows = 0
        self._twins = self._seen = np.empty(0, np.uint64)

    def observe(self, frame: pl.DataFrame) -> pl.DataFrame:
        if frame.is_empty() or ("event_id" in frame and not frame["event_id"].has_nulls()):
            return frame
        keys = frame.select(_key(frame)).to_series()
        if "timestamp" not in frame or frame["timestamp"].has_nulls():
            untimed = keys.filter(frame["timestamp"].is_null()) if "timestamp" in frame else keys
            self._file.update((untimed.str.join("\n").item() + "\n").encode())
        if "timestamp" not in frame:
            return frame
        hashes = np.fromiter(map(xxh3_64_intdigest, keys.cast(pl.Binary).to_list()), np.uint64, len(keys))
        self._hashes.frombytes(hashes.tobytes())
        return frame.with_columns(pl.Series(_HASH, hashes))

    def finish(self) -> None:
        """Keep only the hashes that come more than once."""
        hashes = np.frombuffer(self._hashes, np.uint64)
        hashes.sort()
        self._twins = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
        self._seen = np.zeros(len(self._twins), np.uint64)
        self._hashes = array("Q")

    def assign(self, frame: pl.DataFrame) -> pl.DataFrame:
        first, self._rows = self._rows + 1, self._rows + frame.height
        choices = [pl.col("event_id")] if "event_id" in frame else []
        if _HASH in frame:
            timed = pl.concat_str(pl.col(_HASH), pl.lit(self._equal_before(frame[_HASH].to_numpy())), separator="-")
            choices.append(pl.when(pl.col("timestamp").is_not_null()).then(timed))
        if "timestamp" not in frame or frame["timestamp"].has_nulls():
            choices.append(pl.concat_str(pl.lit(f"{self._file.hexdigest()}."), pl.int_range(first, self._rows + 1)))
        return frame.with_columns(event_id=pl.coalesce(choices)).drop(_HASH, strict=False)

    def _equal_before(self, hashes: np.ndarray) -> pl.Series:
        before = np.zeros(len(hashes), np.uint64)
        if len(self._twins):
            slots = self._twins.searchsorted(hashes) % len(self._twins)
            rows = np.flatnonzero(self._twins[slots] == hashes)
            ranks = pl.DataFrame({"slot": slots[rows]}).select(pl.int_range(pl.len(), dtype=pl.UInt64).over("slot"))
            before[rows] = self._seen[slots[rows]] + ranks.to_series().to_numpy()
            np.add.at(self._seen, slots[rows], 1)
        return pl.Series(before)


def _key(frame: pl.DataFrame) -> pl.Expr:
    """Student, microseconds, action, question and correct. Skills count only without a question: they get retagged."""
    absent = pl.lit(None, pl.String)
    question = pl.col("question_id") if "question_id" in frame else absent
    if "skill_ids" in frame and ("question_id" not in frame or frame["question_id"].has_nulls()):
        question = question.fill_null(pl.col("skill_ids").list.unique().list.sort().list.join("|"))
    parts = [
        pl.col("student_id"),
        pl.col("timestamp").dt.epoch("us") if "timestamp" in frame else absent,
        pl.col("action").fill_null("answer") if "action" in frame else pl.lit("answer"),
        question,
        pl.col("correct") if "correct" in frame else absent,
    ]
    return pl.concat_str([part.cast(pl.String).fill_null("") for part in parts], separator="\x1f")
