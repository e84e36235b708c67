"""The trainer's copy of the log: hashed events, grouped by student, in one SQLite file that may be deleted at any time.

Each transaction stores some records with the position after them, so a crash neither loses nor repeats any.
"""

import math
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from mtlkt.columns import CLOSE, EVENT, Columns
from mtlkt.errors import MtlktError
from mtlkt.events import Event
from mtlkt.keys import DIGEST_BYTES, STATE_FORMAT, student_digest
from trainer.periodic.source import LogSource, Records

RECORDS_A_COMMIT, BYTES_A_COMMIT = 100_000, 100 << 20

_FORMAT = f"1 {STATE_FORMAT} {EVENT.descr}"
_FIRST = (1).to_bytes(8, "big")
_SCHEMA = """
PRAGMA secure_delete = ON;  -- An erased student's bytes are overwritten.
PRAGMA cache_size = -65536;
CREATE TABLE IF NOT EXISTS progress (origin TEXT, position BLOB, complete_at REAL);
CREATE TABLE IF NOT EXISTS students (student BLOB PRIMARY KEY, events INTEGER, active REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS runs (student BLOB, events INTEGER, checksum INTEGER, content BLOB);
CREATE INDEX IF NOT EXISTS runs_of_student ON runs (student);
"""
_COUNT = """
INSERT INTO students VALUES (?, ?, ?)
ON CONFLICT (student) DO UPDATE SET events = events + excluded.events, active = max(active, excluded.active)
"""


class _Logged(msgspec.Struct, gc=False):
    """The part of a log record that training reads."""

    event: Event
    arrived: float


_decode = msgspec.json.Decoder(_Logged).decode


class DamagedCache(MtlktError):
    """The cache has been deleted, and will be made again from the log."""


@dataclass(frozen=True)
class Sample:
    """Whole students, one after another."""

    columns: Columns
    arrived: np.ndarray  # For each event, in seconds since 1970.
    students: int
    log_events: int  # In the whole log.


class LogCache:
    """One trainer at a time may `catch_up`. Any process may `forget`.

    A log drops its tombstones after a while. If the cache has not caught up for `lifetime` seconds, it may have
    missed an erasure, so it starts again.
    """

    def __init__(self, folder: Path, lifetime: float = math.inf) -> None:
        self.folder, self._file, self._lifetime = folder, folder / "log.sqlite", lifetime

    def catch_up(self, source: LogSource) -> int:
        """Read what is new in the log, and return how many records that was."""
        origin, began, count = f"{source.origin()} {_FORMAT}", time.time(), 0
        with self._open() as db:
            known, position, complete_at = db.execute("SELECT * FROM progress").fetchone() or (None, None, 0)
            if known != origin or began - complete_at > self._lifetime:
                position = None
                with db:
                    for table in "progress", "students", "runs":
                        db.execute(f"DELETE FROM {table}")
                    db.execute("INSERT INTO progress VALUES (?, NULL, ?)", (origin, began))
            for records, after in _gathered(source.read(position)):
                with db:
                    _apply(db, records)
                    db.execute("UPDATE progress SET position = ?", (after,))
                count += len(records)
            with db:
                db.execute("UPDATE progress SET complete_at = ?", (began,))
        return count

    def sample(self, most_events: int) -> Sample:
        """The most recently active students who fit. One who would fill over a tenth is left out."""
        rows, arrived, skills = bytearray(), bytearray(), bytearray()
        with self._open() as db, db:
            db.execute("BEGIN")
            (log_events,) = db.execute("SELECT coalesce(sum(events), 0) FROM students").fetchone()
            largest = most_events if log_events <= most_events else most_events // 10
            students, room = 0, most_events
            by_activity = "SELECT student, events FROM students WHERE events <= ? ORDER BY active DESC, student"
            for student, events in db.execute(by_activity, (largest,)):
                if events > room:
                    break
                students, room = students + 1, room - events
                runs = db.execute(
                    "SELECT events, checksum, content FROM runs WHERE student=? ORDER BY rowid", [student]
                )
                for count, checksum, content in runs:
                    if xxh32_intdigest(content, count) != checksum:
                        raise DamagedCache("a checksum does not match")
                    rows_end, arrived_end = count * EVENT.itemsize, count * (EVENT.itemsize + 8)
                    rows += content[:rows_end]
                    arrived += content[rows_end:arrived_end]
                    skills += content[arrived_end:]
        columns = Columns(np.frombuffer(rows, EVENT), np.frombuffer(skills, np.uint64))
        return Sample(columns, np.frombuffer(arrived, np.float64), students, log_events)

    def forget(self, student_id: str) -> None:
        """Erase a student now, without waiting for the log's tombstones."""
        if self._file.exists():
            with self._open() as db, db:
                _drop(db, [student_digest(student_id)])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._file, timeout=120)) as db:
                db.executescript(_SCHEMA)
                yield db
        except sqlite3.OperationalError as error:  # A full disk or a lock, which deleting would not cure.
            raise MtlktError(f"cannot use the trainer's cache {self._file}: {error}") from None
        except (sqlite3.DatabaseError, DamagedCache) as error:
            self._file.unlink(missing_ok=True)
            raise DamagedCache(f"the trainer's cache {self._file} was damaged ({error})") from None


def _gathered(chunks: Iterable[tuple[Records, bytes]]) -> Iterator[tuple[Records, bytes]]:
    """Larger pieces give each student fewer, longer runs."""
    records: Records = []
    after, size = None, 0
    for chunk, after in chunks:
        records += chunk
        size += sum(len(value) for _, value in chunk if value)
        if len(records) >= RECORDS_A_COMMIT or size >= BYTES_A_COMMIT:
            yield records, after
            records, size = [], 0
    if after is not None:
        yield records, after


def _apply(db: sqlite3.Connection, records: Records) -> None:
    # A first event also voids what came before: compaction lets it replace the tombstone of an erased one.
    voided = {
        key[:DIGEST_BYTES]: at for at, (key, value) in enumerate(records) if not value or key[DIGEST_BYTES:] == _FIRST
    }
    _drop(db, voided)
    kept = [
        (key, value) for at, (key, value) in enumerate(records) if value and at >= voided.get(key[:DIGEST_BYTES], 0)
    ]
    try:
        logged = [_decode(value) for _, value in sorted(kept)]
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MtlktError(f"the log has a record that no engine wrote: {error}") from None
    if logged:
        _insert(db, Columns.of(record.event for record in logged), np.array([record.arrived for record in logged]))


def _insert(db: sqlite3.Connection, columns: Columns, arrived: np.ndarray) -> None:
    """Add one run for each student. Their events lie together."""
    rows = columns.rows
    who = rows[["student", "student_rest"]]
    edges = np.flatnonzero(np.r_[True, who[1:] != who[:-1], True])
    acted = np.where(rows["time"] > 0, np.minimum(rows["time"], arrived), arrived) * (rows["action"] != CLOSE)
    row_bytes, runs = rows.tobytes(), []
    for (start, end), (first, last) in zip(pairwise(edges.tolist()), pairwise(columns.skill_at[edges]), strict=True):
        content = b"".join(
            (
                row_bytes[start * EVENT.itemsize : end * EVENT.itemsize],
                arrived[start:end].data,
                columns.skills[first:last].data,
            )
        )
        runs.append((content[:DIGEST_BYTES], end - start, xxh32_intdigest(content, end - start), content))
    db.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", runs)
    active = np.maximum.reduceat(acted, edges[:-1]).tolist()
    db.executemany(_COUNT, ((run[0], run[1], latest) for run, latest in zip(runs, active, strict=True)))


def _drop(db: sqlite3.Connection, students: Iterable[bytes]) -> None:
    keys = [(student,) for student in sorted(students)]
    db.executemany("DELETE FROM runs WHERE student = ?", keys)
    db.executemany("DELETE FROM students WHERE student = ?", keys)
