"""Loading the rows that a batch touches onto the fold's desk, and saving them from it."""

import numpy as np

from mtlkt import keys
from mtlkt.columns import Columns
from mtlkt.fold.desk import SKILL_SLOTS, SLOTS, Desk
from mtlkt.fold.layout import EPISODE, SKILL, SUMS
from mtlkt.index import combine, number
from mtlkt.state.episodes import unpack_episodes
from mtlkt.state.packing import as_bytes, pack
from mtlkt.state.students import Students
from mtlkt.statistics import EVERYTHING_HASH, Statistics
from mtlkt.table import Rows, Table

_STUDENT_KEY = np.dtype([("table", "S1"), ("student", "<u8"), ("student_rest", "<u8")])
_PART_KEY = np.dtype([("student", _STUDENT_KEY), ("part", "S1"), ("hash", "<u8")])
_NEW_PAIR = bytes(SKILL.itemsize)


class Workspace:
    """The state of one batch: the rows that it needs in, and the changed rows out."""

    def __init__(self, columns: Columns, table: Table, statistics: Statistics) -> None:
        self.columns, self.table, self.statistics = columns, table, statistics
        events = columns.rows
        slots, skill_slots = np.empty(len(events), SLOTS), np.empty(len(columns.skills), SKILL_SLOTS)
        slots["first_skill"], slots["end_skill"] = columns.skill_at[:-1], columns.skill_at[1:]
        slots["counted"] = ~statistics.seed.holds(events["id"])
        skill_slots["hash"] = columns.skills

        students, self.first_events = number(events["student"])
        slots["student"] = students
        self._students = np.empty(len(self.first_events), _STUDENT_KEY)
        self._students["table"] = keys.STUDENTS
        for half in ("student", "student_rest"):
            self._students[half] = events[half][self.first_events]
        self.student_keys = as_bytes(self._students)
        skill_owners = students.repeat(events["skill_count"])
        skill_slots["pair"], _, self._pair_keys = self._parts(skill_owners, keys.SKILL, columns.skills)
        slots["episode"], self.episode_events, self.episode_keys = self._parts(students, keys.EPISODE, events["unit"])
        self._find_sums(slots, skill_slots)

        room = np.bincount(students)
        self._stored = stored = Students(table, self.student_keys, room, np.bincount(skill_owners, minlength=len(room)))
        rows, first_episode = table.get(self._pair_keys + self.episode_keys), len(self._pair_keys)
        self._episodes = unpack_episodes(rows[first_episode:], np.bincount(slots["episode"]))
        self.desk = Desk(
            slots=slots,
            skill_slots=skill_slots,
            students=stored.heads,
            memory=stored.memory,
            memory_skills=stored.memory_skills,
            skills_of=stored.skills_of,
            masteries=stored.masteries,
            event_ids=stored.event_ids,
            pairs=np.frombuffer(bytearray().join([row or _NEW_PAIR for row in rows[:first_episode]]), SKILL),
            episodes=self._episodes[0].items,
            actions=self._episodes[1],
            sums=statistics.sums.reshape(-1).view(SUMS),
        )
        self.old_timers, self.old_classes = stored.heads["timer"].copy(), stored.heads["classroom"].copy()
        self.old_episodes = np.frombuffer(self.desk.episodes.tobytes(), EPISODE)

    def changes(self) -> Rows:
        desk, rows = self.desk, self._stored.changes()
        pairs = zip(self._pair_keys, as_bytes(desk.pairs), strict=True)
        rows.update([(key, row) for key, row in pairs if row != _NEW_PAIR])  # A `close` starts no skill.
        rows.update(zip(self.episode_keys, pack(*self._episodes), strict=True))
        for closed in (desk.episodes["status"] == 0).nonzero()[0]:
            rows[self.episode_keys[closed]] = None
        return rows

    def _parts(self, owners: np.ndarray, part: bytes, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[bytes]]:
        """Number the distinct pairs of a student and a hash, and give the first place and the key of each."""
        students = self._students[owners]
        slots, firsts = number(combine(students["student"], hashes))
        part_keys = np.empty(len(firsts), _PART_KEY)
        part_keys["student"], part_keys["part"], part_keys["hash"] = students[firsts], part, hashes[firsts]
        return slots, firsts, as_bytes(part_keys)

    def _find_sums(self, slots: np.ndarray, skill_slots: np.ndarray) -> None:
        events, names = self.columns.rows, ("question", "template", "assignment", "unit")
        hashes = np.concatenate([*(events[name] for name in names), self.columns.skills, EVERYTHING_HASH])
        found, size = self.statistics.slots(hashes), len(events)
        for i, name in enumerate(names):
            slots[name] = found[i * size : (i + 1) * size]
        skill_slots["sums"] = found[len(names) * size : -1]
        firsts = number(hashes)[1]
        self.touched_sums = found[firsts[hashes[firsts] != 0]]  # Their slots.
        self.sums_before = self.statistics.sums.take(self.touched_sums, axis=0)
