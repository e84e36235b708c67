"""Taking a student out of a table. The sums stay: nothing in them says whose answers they count."""

from typing import NamedTuple

from mtlkt import keys
from mtlkt.fold.layout import EPISODE, STUDENT
from mtlkt.state import absence, at_risk, classes
from mtlkt.state.packing import head_of, heads_of
from mtlkt.table import Rows, Table


class Erased(NamedTuple):
    rows: Rows  # To commit, all or none.
    log_keys: list[bytes]  # Of the student's events. None of either, if the table has no such student.


def erase(table: Table, digest: bytes) -> Erased:
    student_key = keys.STUDENTS + digest
    own = dict(table.scan(*keys.span(student_key)))
    if not own:
        return Erased({}, [])
    student = head_of(own[student_key], STUDENT)
    rows: Rows = dict.fromkeys(own)
    if student["timer"]:
        rows[absence.timer_key(student["timer"], student_key)] = None
    episode_keys = [key for key in own if key.startswith(student_key + keys.EPISODE)]
    episodes = heads_of([own[key] for key in episode_keys], EPISODE)
    for place in at_risk.needs_help(episodes).nonzero()[0]:
        classroom, seen = episodes[["classroom", "seen"]][place].item()
        rows |= dict.fromkeys(at_risk.index_keys(episode_keys[place], classroom, seen))
    log_keys = [digest + sequence.to_bytes(8, "big") for sequence in range(1, int(student["sequence"]) + 1)]
    return Erased(rows | classes.left(table, student_key), log_keys)


def born_by(table: Table, times: dict[bytes, float]) -> list[bytes]:
    """Of these digests, those whose first event had arrived by its time. A student who came back later is another."""
    rows = table.get([keys.STUDENTS + digest for digest in times])
    return [
        digest
        for (digest, time), row in zip(times.items(), rows, strict=True)
        if row and head_of(row, STUDENT)["born"] <= time
    ]
