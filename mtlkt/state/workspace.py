"""Loading the rows that a batch touches onto the fold's desk, and saving them from it."""

from itertools import compress
from operator import ne, not_

import numpy as np

from mtlkt import keys
from mtlkt.columns import Columns
from mtlkt.fold.desk import SKILL_SLOTS, SLOTS, Desk
from mtlkt.fold.layout import EPISODE, SKILL, SUMS
from mtlkt.index import combine, number
from mtlkt.state.episodes import unpack_episodes
from mtlkt.state.packing import as_bytes, pack
from mtlkt.state.students import Students
from mtlkt.statistics import EVERYTHING_HASH, WIDTH, Statistics
from mtlkt.table import Rows, Table

_STUDENT_KEY = np.dtype([("table", "S1"), ("student", "<u8"), ("student_rest", "<u8")])
_PART_KEY = np.dtype([("student", _STUDENT_KEY), ("part", "S1"), ("hash", "<u8")])
_SUMS_KEY = np.dtype([("table", "S1"), ("hash", "<u8")])
_NEW_PAIR, _NEW_SUMS = bytes(SKILL.itemsize), bytes(SUMS.itemsize)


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
        self._add_own_sums(rows)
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
        self._touched = found[firsts[hashes[firsts] != 0]]
        self._sums_before = self.statistics.sums.take(self._touched, axis=0)
        self.changed_sums: list[bytes] = []  # Their keys, after `changes`.

    def _add_own_sums(self, rows: Rows) -> None:
        """The table's own share of the totals grows by what the fold added to them."""
        hashes = self.statistics.index.hashes[self._touched]
        sums_keys = np.empty(len(hashes), _SUMS_KEY)
        sums_keys["table"], sums_keys["hash"] = keys.SUMS, hashes
        key_list = as_bytes(sums_keys)
        stored = self.table.get(key_list)
        own = self.statistics.sums.take(self._touched, axis=0)
        own -= self._sums_before
        own += np.frombuffer(b"".join([row or _NEW_SUMS for row in stored])).reshape(-1, WIDTH)
        summed = as_bytes(own)
        written = list(map(ne, summed, stored))
        self.changed_sums = list(compress(key_list, written))
        rows.update(zip(self.changed_sums, compress(summed, written), strict=True))
        for hashed in compress(hashes.tolist(), map(not_, stored)):
            if name := self.columns.names.get(hashed):
                rows[keys.name_key(hashed)] = bytes([name[0]]) + name[1].encode()
