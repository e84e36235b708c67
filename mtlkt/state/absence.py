"""Finding the episodes that students have left, by one timer for each student with an open one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from math import ceil

from mtlkt import keys
from mtlkt.events import Event
from mtlkt.fold.layout import EPISODE, OPEN, STUDENT
from mtlkt.keys import Kind
from mtlkt.state.packing import head_of
from mtlkt.state.workspace import Workspace
from mtlkt.table import Rows, Table

QUIET_SECONDS = 3600  # Until nothing has arrived for this long, the rest of a backfill may be on its way.
STUDENTS_AT_ONCE = 500


def timer_key(due: float, student_key: bytes) -> bytes:
    return keys.TIMERS + int(due).to_bytes(8, "big") + student_key[len(keys.STUDENTS) :]


def _move_timer(rows: Rows, student_key: bytes, student_id: str, old: float, new: float) -> None:
    if old:
        rows[timer_key(old, student_key)] = None
    if new:
        rows[timer_key(new, student_key)] = student_id.encode()


def moved_timers(space: Workspace, events: Sequence[Event]) -> Rows:
    rows: Rows = {}
    timers = space.desk.students["timer"]
    for owner in (timers != space.old_timers).nonzero()[0]:
        student_id = events[space.first_events[owner]].student_id
        _move_timer(rows, space.student_keys[owner], student_id, space.old_timers[owner], timers[owner])
    return rows


@dataclass
class Sweep:
    """The closes for some students whose timers have run out, and their next timers."""

    closes: list[Event]
    timers: list[tuple[bytes, str, bytes, float]]  # The student's key, id, row and next timer.

    def rearm(self, rows: Rows) -> None:
        """Add the new timers to the rows that the closes changed."""
        for student_key, student_id, stored, due in self.timers:
            row = bytearray(rows.get(student_key) or stored)
            head = head_of(row, STUDENT)
            _move_timer(rows, student_key, student_id, head["timer"], due)
            head["timer"] = due
            rows[student_key] = bytes(row)


def sweep(table: Table, absence: float, until: float, now: float | None) -> Sweep | None:
    """Look at the timers up to `until`. With `now`, pass over the students whose events are still arriving."""
    due = list(islice(table.scan(keys.TIMERS, timer_key(until + 1, b"")), STUDENTS_AT_ONCE))
    if not due:
        return None
    found = Sweep([], [])
    student_ids = [row.decode() for _, row in due]
    student_keys = list(map(keys.student_key, student_ids))
    for student_id, key, row in zip(student_ids, student_keys, table.get(student_keys), strict=True):
        assert row is not None, "a timer is committed with its student"
        quiet_at = ceil(head_of(row, STUDENT)["arrived"] + QUIET_SECONDS)
        if now is not None and quiet_at > now:
            found.timers.append((key, student_id, row, quiet_at))
            continue
        ends = sorted(
            (episode["seen"] + absence, episode_key[-8:], int(episode["classroom"]))
            for episode_key, episode_row in table.scan(*keys.span(key + keys.EPISODE))
            if (episode := head_of(episode_row, EPISODE))["status"] == OPEN
        )
        found.closes += [_close(table, student_id, *each) for each in ends if each[0] <= until]
        found.timers.append((key, student_id, row, next((ceil(end) for end, *_ in ends if end > until), 0)))
    return found


def _close(table: Table, student_id: str, when: float, unit: bytes, classroom: int) -> Event:
    membership = keys.student_key(student_id) + keys.MEMBERSHIP + keys.packed(classroom)
    name, class_id = table.get([keys.NAMES + unit, membership])
    assert name is not None, "a name is committed with its first event"
    kind, text = name[0], name[1:].decode()
    return Event(
        student_id,
        "close",
        question_id=text if kind == Kind.QUESTION else None,
        skill_ids=(text,) if kind == Kind.SKILL else (),
        assignment_id=text if kind == Kind.ASSIGNMENT else None,
        timestamp=datetime.fromtimestamp(when, UTC),
        class_id=class_id.decode() if class_id else None,
    )
