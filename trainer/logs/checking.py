"""From frames to events. Rows pass through JSON, so that `mtlkt.events` checks them as it does any other record."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from io import BytesIO

import msgspec
import numpy as np
import polars as pl

from mtlkt.errors import BadEvent
from mtlkt.events import MAX_SECONDS_AHEAD, Event, decode_event
from trainer.logs.spool import one_ahead

CHUNK_EVENTS = 4096
_FRAME_ROWS = 16 * CHUNK_EVENTS
_WRITABLE_TIMES = (datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))
_decode_lines = msgspec.json.Decoder(Event).decode_lines

Refuse = Callable[[pl.DataFrame, int, BadEvent], None]  # Rows, the index of one, and its fault.


def checked_events(frames: Iterable[pl.DataFrame], refuse: Refuse) -> Iterator[tuple[list[Event], pl.DataFrame]]:
    """Chunks of events, each with the rows that it came from."""
    parts = (_chunks(part) for frame in frames for part in frame.iter_slices(_FRAME_ROWS))
    for chunks in one_ahead(parts):
        for rows, lines in chunks:
            try:
                events, accepted = _decode_lines(lines), rows
            except msgspec.DecodeError:
                events, accepted = _check_each(rows, bytes(lines), None, refuse)
            if events:
                yield events, accepted


def without_wild_times(frame: pl.DataFrame, now: float, refuse: Refuse) -> pl.DataFrame:
    """Refused before the order is looked at, such rows cannot make the ones around them seem out of it."""
    if "timestamp" not in frame:
        return frame
    wild = ~frame["timestamp"].dt.epoch("us").is_between(0, int((now + MAX_SECONDS_AHEAD) * 1e6))
    if not wild.any():
        return frame
    rows = frame.filter(wild).with_columns(pl.col("timestamp").clip(*_WRITABLE_TIMES))
    _check_each(rows, _json_lines(rows), now, refuse)
    return frame.remove(wild)


def _chunks(rows: pl.DataFrame) -> list[tuple[pl.DataFrame, memoryview]]:
    lines = _json_lines(rows)
    starts = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))[CHUNK_EVENTS - 1 :: CHUNK_EVENTS] + 1
    bounds = [0, *starts, len(lines)]
    return [
        (part, memoryview(lines)[bounds[n] : bounds[n + 1]]) for n, part in enumerate(rows.iter_slices(CHUNK_EVENTS))
    ]


def _json_lines(rows: pl.DataFrame) -> bytes:
    rows = rows.select(name for name in Event.__struct_fields__ if name in rows)
    defaults = {"skill_ids": [], "action": "answer"}
    rows = rows.with_columns(pl.col(name).fill_null(value) for name, value in defaults.items() if name in rows)
    rows.write_ndjson(buffer := BytesIO())
    return buffer.getvalue()


def _check_each(
    rows: pl.DataFrame, lines: bytes, now: float | None, refuse: Refuse
) -> tuple[list[Event], pl.DataFrame]:
    events, kept = [], []
    for index, record in enumerate(lines.splitlines()):
        try:
            events.append(decode_event(record, now))
            kept.append(index)
        except BadEvent as error:
            refuse(rows, index, error)
    return events, rows.select(pl.all().gather(pl.Series(kept, dtype=pl.UInt32)))
