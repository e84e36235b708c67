"""The index of the episodes that need a teacher: for each class and for everyone, the latest first."""

from collections.abc import Iterator, Sequence

import numpy as np

from mtlkt import keys
from mtlkt.events import Event
from mtlkt.fold.layout import OPEN, WHEELSPIN
from mtlkt.state.workspace import Workspace
from mtlkt.table import Rows, Table

EVERYONE = 0  # In place of a class's hash.
_HOUR = 3600
_LAST_HOUR = 2**32 - 1
_PREFIX_BYTES = len(keys.AT_RISK) + 8 + 4


def needs_help(episodes: np.ndarray) -> np.ndarray:
    """It has had an alert and is still open; or the student is wheel-spinning, and has had no streak since."""
    status = episodes["status"]
    return ((status == OPEN) & (episodes["alerted"] != 0)) | ((status == WHEELSPIN) & (episodes["had_streak"] == 0))


def _prefix(classroom: int, seen: float) -> bytes:
    """By the hour, so that a row moves once an hour at most."""
    return keys.AT_RISK + keys.packed(classroom) + (_LAST_HOUR - max(int(seen // _HOUR), 0)).to_bytes(4, "big")


def scan(table: Table, classroom: int, since: float) -> Iterator[tuple[bytes, bytes, str]]:
    """Back to the hour of `since`: bytes that order the hours, the episode's key and the student's id."""
    start = keys.AT_RISK + keys.packed(classroom)
    for key, row in table.scan(start, keys.span(_prefix(classroom, since))[1]):
        yield (
            key[len(start) : _PREFIX_BYTES],
            keys.STUDENTS + key[_PREFIX_BYTES:-8] + keys.EPISODE + key[-8:],
            row.decode(),
        )


def index_keys(episode_key: bytes, classroom: int, seen: float) -> list[bytes]:
    tail = episode_key[len(keys.STUDENTS) :][: keys.DIGEST_BYTES] + episode_key[-8:]
    return [_prefix(scope, seen) + tail for scope in dict.fromkeys((EVERYONE, classroom))]


def moved(space: Workspace, events: Sequence[Event]) -> Rows:
    old, new = space.old_episodes, space.desk.episodes
    was, now = needs_help(old), needs_help(new)
    places = (was | now).nonzero()[0]
    if not len(places):
        return {}
    old, new, was, now = old[places], new[places], was[places], now[places]
    changed = (was != now) | (old["seen"] // _HOUR != new["seen"] // _HOUR) | (old["classroom"] != new["classroom"])
    rows: Rows = {}
    for episodes, listed, stays in ((old, was & changed, False), (new, now & changed, True)):
        columns = places[listed], episodes["classroom"][listed], episodes["seen"][listed]
        for place, classroom, seen in zip(*(column.tolist() for column in columns), strict=True):
            row = events[space.episode_events[place]].student_id.encode() if stays else None
            for key in index_keys(space.episode_keys[place], classroom, seen):
                rows[key] = row
    return rows
