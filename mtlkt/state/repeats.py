"""Knowing an event that is sent again. A student's row has the latest ids; older ones are sealed into pages."""

import numpy as np

from mtlkt import keys
from mtlkt.fold.layout import EVENT_ID, Tape
from mtlkt.index import Index, slot_of
from mtlkt.jit import kernel
from mtlkt.state.workspace import Workspace
from mtlkt.table import Rows

SEAL_AT, KEEP = 40, 8  # The last few stay, to catch a retry that its sender stamped with a new time.
PAGE_IDS = 512


def _page_key(student_key: bytes, page: int) -> bytes:
    return student_key + keys.PAGE + page.to_bytes(4, "big")


def find_repeats(space: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """For each event, the first event of the batch with its id, and the sequence that the id already has, or 0."""
    events, desk = space.columns.rows, space.desk
    has_id = events["id"] != 0
    places = np.arange(len(events))
    if not has_id.any():
        return places, np.zeros(len(events), np.int64)

    index = Index(len(events))
    slots, firsts = index.number(events["id"])
    sequences = np.zeros(len(firsts), np.int64)
    _note_known(desk.event_ids, index.cells, sequences)
    owners = desk.slots["student"]
    for owner in set(owners[has_id & (events["time"] <= desk.students["sealed_time"][owners])].tolist()):
        if pages := range(-(-int(desk.students["sealed"][owner]) // PAGE_IDS)):
            rows = space.table.get([_page_key(space.student_keys[owner], page) for page in pages])
            sealed = np.frombuffer(bytearray().join(filter(None, rows)), EVENT_ID)
            _note_known(Tape(sealed, np.array([0]), np.array([len(sealed)])), index.cells, sequences)
    return np.where(has_id, firsts[slots], places), sequences[slots]


@kernel
def _note_known(ids: Tape, cells: np.ndarray, sequences: np.ndarray) -> None:
    for owner in range(len(ids.begin)):
        for place in range(ids.begin[owner], ids.end[owner]):
            slot = slot_of(cells, ids.items[place]["id"])
            if slot >= 0:
                sequences[slot] = ids.items[place]["sequence"]


def seal(space: Workspace) -> Rows:
    """Move older ids from the students' rows to the end of their last page."""
    students, (held, begin, end) = space.desk.students, space.desk.event_ids
    owners = (end - begin >= SEAL_AT).nonzero()[0].tolist()
    if not owners:
        return {}
    rows: Rows = {}
    pages = (students["sealed"][owners] // PAGE_IDS).tolist()
    started = space.table.get([_page_key(space.student_keys[o], page) for o, page in zip(owners, pages, strict=True)])
    page_bytes = PAGE_IDS * EVENT_ID.itemsize
    for owner, page, row in zip(owners, pages, started, strict=True):
        data = (row or b"") + held[begin[owner] : end[owner] - KEEP].tobytes()
        for i, start in enumerate(range(0, len(data), page_bytes)):
            rows[_page_key(space.student_keys[owner], page + i)] = data[start : start + page_bytes]
    students["sealed"][owners] += (end[owners] - KEEP - begin[owners]).astype(np.uint32)
    students["sealed_time"][owners] = students["id_time"][owners]
    begin[owners] = end[owners] - KEEP
    return rows
