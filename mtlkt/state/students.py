"""A student's two rows. The attention memory is their join, so that an event rewrites only its last few answers."""

import numpy as np

from mtlkt import keys
from mtlkt.fold.layout import EVENT_ID, HASH, ITEM, MASTERY, STUDENT, Tape
from mtlkt.fold.memory import open_windows
from mtlkt.state.packing import blank_row, pack, unpack
from mtlkt.table import Rows, Table

SETTLE_EVERY = 16  # Answers. At each multiple, the memory so far moves to the row of older answers.
_SECTIONS = (STUDENT, ITEM, HASH, MASTERY, EVENT_ID)
_NEW, _NO_OLDER = blank_row(STUDENT.itemsize, 4), blank_row(0, 4)


class Students:
    """Each tape has a run for each student, with room for so many `events`, which have so many `skills`."""

    def __init__(
        self, table: Table, student_keys: list[bytes], events: np.ndarray | int = 0, skills: np.ndarray | int = 0
    ) -> None:
        self._keys, self._older_keys = student_keys, [key + keys.OLDER for key in student_keys]
        found, count = table.get(self._older_keys + student_keys), len(student_keys)
        rows = [row or _NO_OLDER for row in found[:count]] + [row or _NEW for row in found[count:]]
        room = np.zeros((len(_SECTIONS), count), np.int64)
        room[1::3], room[2:4] = events, skills
        self._tapes, self._seams = unpack(rows, _SECTIONS, room)
        heads, self.memory, self.memory_skills, self.masteries, self.event_ids = self._tapes
        self.heads = heads.items
        self.skills_of = np.empty(len(self.memory.items), np.int32)
        open_windows(self.memory, self.memory_skills, self.masteries, self.skills_of)

    def window(self, owner: int) -> slice:
        """The student's places in `memory`."""
        return slice(self.memory.begin[owner], self.memory.end[owner])

    def changes(self) -> Rows:
        heads, *remembered, event_ids = self._tapes
        seams, rows = self._seams[1:4], Rows()
        due = (self.memory.end - seams[0] >= SETTLE_EVERY).nonzero()[0]
        if len(due):
            for seam, tape in zip(seams, remembered, strict=True):
                seam[due] = tape.end[due]
            seams[0, due] -= self.heads["answers"][due] % SETTLE_EVERY
            older = (Tape(t.items, t.begin[due], seam[due]) for t, seam in zip(remembered, seams, strict=True))
            nothing = Tape(self.heads, due, due)
            rows.update(zip([self._older_keys[i] for i in due.tolist()], pack(nothing, *older, nothing), strict=True))
        latest = (Tape(t.items, seam, t.end) for t, seam in zip(remembered, seams, strict=True))
        rows.update(zip(self._keys, pack(heads, *latest, event_ids), strict=True))
        return rows
