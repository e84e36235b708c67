"""From frames to events. Rows pass through JSON, so that `mtlkt.events` checks them as it does any other record."""

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

import msgspec
import polars as pl

from mtlkt.errors import BadEvent
from mtlkt.events import MAX_SECONDS_AHEAD, Event, decode_event
from trainer.logs.spool import read_ahead

CHUNK_EVENTS = 4096
_FRAME_ROWS = 16 * CHUNK_EVENTS
_WRITABLE_TIMES = (datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))
_decode_lines = msgspec.json.Decoder(Event).decode_lines

Refuse = Callable[[pl.DataFrame, int, BadEvent], None]  # Rows, the index of one, and its fault.


def checked_events(frames: Iterable[pl.DataFrame], refuse: Refuse) -> Iterator[tuple[list[Event], pl.DataFrame]]:
    """Chunks of events, each with the rows that it came from."""
    parts = (part for frame in frames for part in frame.iter_slices(_FRAME_ROWS))
    for part, chunks in read_ahead(((part, _json_lines(part, CHUNK_EVENTS)) for part in parts), 2):
        for rows, lines in zip(part.iter_slices(CHUNK_EVENTS), chunks, strict=True):
            time.sleep(0)  # Decoding holds the GIL, and the thread that reads ahead needs it between its queries.
            try:
                events, accepted = _decode_lines(lines), rows
            except msgspec.DecodeError:
                events, accepted = _check_each(rows, lines, None, refuse)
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
    _check_each(rows, _json_lines(rows, rows.height)[0], now, refuse)
    return frame.remove(wild)


def _json_lines(rows: pl.DataFrame, size: int) -> tuple[bytes, ...]:
    """So many to a chunk. It is one query, because after each this thread must wait for the GIL."""
    defaults = {"skill_ids": [], "action": "answer"}
    names = (name for name in Event.__struct_fields__ if name in rows)
    fields = [pl.col(name).fill_null(defaults[name]) if name in defaults else name for name in names]
    lines = rows.lazy().select(pl.struct(fields).struct.json_encode().alias("line"))
    starts = range(0, rows.height, size)
    joined = lines.select(pl.first().slice(at, size).str.join("\n").cast(pl.Binary).alias(str(at)) for at in starts)
    return joined.collect(engine="in-memory").row(0)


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
