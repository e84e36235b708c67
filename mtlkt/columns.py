"""Events as arrays, with their ids hashed: what the fold reads."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from xxhash import xxh3_64_intdigest

from mtlkt.events import Event
from mtlkt.keys import Kind, hash_id, student_digest

ANSWER, HINT, ANSWER_HINT, SCAFFOLD, CLOSE = range(5)
ABSENT = -1

# A hash or a time of 0 means that the event has none; so does any other number that is ABSENT.
EVENT = np.dtype(
    [
        ("student", "<u8"),  # The two halves of the student's digest.
        ("student_rest", "<u8"),
        ("id", "<u8"),  # Of the student and the event's id together.
        ("question", "<u8"),
        ("template", "<u8"),
        ("assignment", "<u8"),
        ("unit", "<u8"),  # What the episode is about: the assignment, else the first skill, else the question.
        ("answer", "<u8"),
        ("classroom", "<u8"),
        ("time", "<f8"),
        ("response_ms", "<f4"),
        ("hints", "<i2"),
        ("attempts", "<i2"),
        ("hints_available", "<i2"),
        ("skill_count", "<i2"),
        ("action", "<i2"),
        ("correct", "<i2"),
    ]
)
_pack = struct.Struct("<16s7Qdf6h").pack
_ACTIONS = {"answer": ANSWER, "hint": HINT, "answerhint": ANSWER_HINT, "scaffold": SCAFFOLD, "close": CLOSE}


class _Hashes(dict[str | None, int]):
    """Hashes each id once, and notes the name behind it."""

    def __init__(self, kind: Kind, names: dict[int, tuple[Kind, str]]) -> None:
        self[None] = 0
        self.kind, self.names = kind, names

    def __missing__(self, text: str) -> int:
        hashed = self[text] = hash_id(self.kind, text)
        self.names[hashed] = self.kind, text
        return hashed


@dataclass
class Columns:
    rows: np.ndarray  # EVENT
    skills: np.ndarray  # The events' skills, one event after another.
    names: dict[int, tuple[Kind, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.skill_at = np.zeros(len(self.rows) + 1, np.int64)
        self.rows["skill_count"].cumsum(out=self.skill_at[1:])

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Columns":
        names: dict[int, tuple[Kind, str]] = {}
        questions, skill_hashes = _Hashes(Kind.QUESTION, names), _Hashes(Kind.SKILL, names)
        assignments, templates = _Hashes(Kind.ASSIGNMENT, names), _Hashes(Kind.TEMPLATE, names)
        classes = _Hashes(Kind.CLASS, names)
        rows = bytearray()
        skill_ids: list[str] = []
        for event in events:
            digest = student_digest(event.student_id)
            question, assignment = questions[event.question_id], assignments[event.assignment_id]
            skills, answer = event.skill_ids, event.answer
            skill_ids += skills
            rows += _pack(
                digest,
                0 if event.event_id is None else xxh3_64_intdigest(digest + event.event_id.encode()),
                question,
                templates[event.template_id],
                assignment,
                assignment or (skill_hashes[skills[0]] if skills else question),
                xxh3_64_intdigest(answer.strip().casefold().encode()) if answer else 0,
                classes[event.class_id],
                0.0 if event.timestamp is None else event.timestamp.timestamp(),
                ABSENT if event.response_ms is None else event.response_ms,
                ABSENT if event.hints is None else event.hints,
                ABSENT if event.attempts is None else event.attempts,
                ABSENT if event.hints_available is None else event.hints_available,
                len(skills),
                _ACTIONS[event.action],
                event.correct is True and event.action == "answer",
            )
        hashes = np.fromiter(map(skill_hashes.__getitem__, skill_ids), np.uint64, len(skill_ids))
        return cls(np.frombuffer(rows, EVENT), hashes, names)

    @classmethod
    def concat(cls, parts: Sequence["Columns"]) -> "Columns":
        parts = parts or [cls.of([])]
        names = {hashed: name for part in parts for hashed, name in part.names.items()}
        return cls(np.concatenate([p.rows for p in parts]), np.concatenate([p.skills for p in parts]), names)

    def take(self, indices: np.ndarray) -> "Columns":
        """The events at these places, or where a mask is true."""
        rows = self.rows[indices]
        return Columns(rows, self.skills[runs(self.skill_at[:-1][indices], rows["skill_count"])], self.names)


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    ends = lengths.cumsum()
    return (starts - ends + lengths).repeat(lengths) + np.arange(ends[-1] if len(ends) else 0)
