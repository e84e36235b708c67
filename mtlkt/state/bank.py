"""The question bank, as events reveal it: each question's skills, and its common wrong answers.

A typed answer may be personal. It is counted under a short hash, and its text is kept only once three students have
given it. A question's row has room for a dozen; one that is not yet common gives way to a new one.
"""

from collections.abc import Sequence

import numpy as np

from mtlkt import keys
from mtlkt.columns import ANSWER, Columns
from mtlkt.events import Event
from mtlkt.index import number
from mtlkt.jit import Record, kernel, part
from mtlkt.state.packing import as_bytes
from mtlkt.table import Rows, Table

COMMON = 3  # Students.
ANSWER_CHARACTERS = 200
_ANSWERS, _SKILLS = 12, 16

QUESTION = np.dtype(
    [
        ("template", "<u8"),
        ("skills", "<u8", (_SKILLS,)),  # Of the latest event that named any; then zeros.
        ("answers", "<u4", (_ANSWERS,)),
        ("times", "<u4", (_ANSWERS,)),
        ("marks", "<u2", (_ANSWERS, COMMON - 1)),  # Sixteen bits of each of the first students, to tell them apart.
        ("students", "u1", (_ANSWERS,)),  # Up to COMMON.
        ("hand", "<u2"),  # Where the search for a place starts.
        ("known", "<u2"),
    ]
)
_NEW = bytes(QUESTION.itemsize)
_KEY = np.dtype([("table", "S1"), ("hash", "<u8")])
_CHANGED, _RETAGGED = 1, 2


def question_key(question: int) -> bytes:
    return keys.QUESTIONS + keys.packed(question)


def text_key(question: int, answer: int) -> bytes:
    return question_key(question) + answer.to_bytes(4, "little")


def skills_of(entry: np.void) -> list[int]:
    return [skill for skill in entry["skills"].tolist() if skill]


def learnt(columns: Columns, events: Sequence[Event], table: Table) -> Rows:
    """The rows that these events change. Most change none."""
    slots, firsts = number(columns.rows["question"])
    questions = np.empty(len(firsts), _KEY)
    questions["table"], questions["hash"] = keys.QUESTIONS, columns.rows["question"][firsts]
    question_keys = as_bytes(questions)
    stored = table.get(question_keys)
    entries = np.frombuffer(bytearray().join([row or _NEW for row in stored]), QUESTION)
    changes, made_common = np.zeros(len(entries), np.uint8), np.zeros(len(events), bool)
    _learn(columns.rows, columns.skills, columns.skill_at, slots, entries, changes, made_common)
    changed = changes.nonzero()[0]
    if not len(changed):
        return {}

    packed = as_bytes(entries.view(np.uint8).reshape(len(entries), -1)[changed])
    rows: Rows = dict(zip([question_keys[slot] for slot in changed.tolist()], packed, strict=True))
    for slot in (changes & _RETAGGED).nonzero()[0].tolist():
        before = skills_of(np.frombuffer(stored[slot] or _NEW, QUESTION)[0])
        for skills, row in ((before, None), (skills_of(entries[slot]), b"\1")):
            for skill in skills:
                rows[keys.LINKS + keys.packed(skill) + question_keys[slot][-8:]] = row
    for place in made_common.nonzero()[0].tolist():
        question, answer = columns.rows[["question", "answer"]][place].item()
        rows[text_key(question, answer & 0xFFFFFFFF)] = (
            (events[place].answer or "").strip()[:ANSWER_CHARACTERS].encode()
        )
    return rows


@kernel
def _learn(
    events: np.ndarray,
    skills: np.ndarray,
    skill_at: np.ndarray,
    slots: np.ndarray,
    entries: np.ndarray,
    changes: np.ndarray,
    made_common: np.ndarray,
) -> None:
    for i in range(len(events)):
        event, entry = events[i], entries[slots[i]]
        if not event.question:
            continue
        if not entry.known or (event.template and event.template != entry.template):
            entry.known, entry.template = 1, event.template
            changes[slots[i]] |= _CHANGED
        for j in range(_SKILLS if event.skill_count else 0):
            skill = skills[skill_at[i] + j] if j < event.skill_count else np.uint64(0)
            changes[slots[i]] |= _RETAGGED * (entry.skills[j] != skill)
            entry.skills[j] = skill
        if event.action == ANSWER and event.answer and not event.correct:
            changes[slots[i]] |= _CHANGED
            made_common[i] = _count(entry, np.uint32(event.answer), np.uint16(event.student))


@part
def _count(entry: Record, answer: np.uint32, mark: np.uint16) -> bool:
    """Whether the answer has just become common."""
    place = _place_of(entry, answer)
    if place < 0:
        return False
    entry.times[place] += 1
    known = entry.students[place]
    if known == COMMON:
        return False
    for other in range(known):
        if entry.marks[place, other] == mark:
            return False
    if known < COMMON - 1:
        entry.marks[place, known] = mark
    entry.students[place] = known + 1
    return known + 1 == COMMON


@part
def _place_of(entry: Record, answer: np.uint32) -> int:
    """Its own place; else that of the answer with the fewest students, emptied; else -1."""
    weakest, fewest = -1, COMMON
    for step in range(_ANSWERS):
        place = (int(entry.hand) + step) % _ANSWERS
        if entry.students[place] and entry.answers[place] == answer:
            return place
        if entry.students[place] < fewest:
            weakest, fewest = place, entry.students[place]
    if weakest >= 0:
        entry.answers[weakest], entry.times[weakest], entry.students[weakest] = answer, 0, 0
        entry.hand = weakest + 1
    return weakest
