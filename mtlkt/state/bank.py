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
        ("hand", "<u4"),  # Where the search for a place starts.
    ]
)
_NEW = bytes(QUESTION.itemsize)


def question_key(question: int) -> bytes:
    return keys.QUESTIONS + keys.packed(question)


def text_key(question: int, answer: int) -> bytes:
    return question_key(question) + answer.to_bytes(4, "little")


def skills_of(entry: np.void) -> list[int]:
    return [skill for skill in entry["skills"].tolist() if skill]


def learnt(columns: Columns, events: Sequence[Event], table: Table) -> Rows:
    """The rows that these events change. Most change none."""
    slots, firsts = number(columns.rows["question"])
    questions = columns.rows["question"][firsts].tolist()
    question_keys = list(map(question_key, questions))
    stored = [row or _NEW for row in table.get(question_keys)]
    entries = np.frombuffer(bytearray().join(stored), QUESTION)
    retagged, made_common = np.zeros(len(entries), bool), np.zeros(len(events), bool)
    _learn(columns.rows, columns.skills, columns.skill_at, slots, entries, retagged, made_common)

    rows: Rows = {
        key: new
        for key, question, old, new in zip(question_keys, questions, stored, as_bytes(entries), strict=True)
        if question and (old is _NEW or new != old)
    }
    for slot in retagged.nonzero()[0].tolist():
        question = keys.packed(questions[slot])
        before = [] if stored[slot] is _NEW else skills_of(np.frombuffer(stored[slot], QUESTION)[0])
        for skills, row in ((before, None), (skills_of(entries[slot]), b"\1")):
            for skill in skills:
                rows[keys.LINKS + keys.packed(skill) + question] = row
    for place in made_common.nonzero()[0].tolist():
        key = text_key(questions[slots[place]], int(columns.rows["answer"][place]) & 0xFFFFFFFF)
        rows[key] = (events[place].answer or "").strip()[:ANSWER_CHARACTERS].encode()
    return rows


@kernel
def _learn(
    events: np.ndarray,
    skills: np.ndarray,
    skill_at: np.ndarray,
    slots: np.ndarray,
    entries: np.ndarray,
    retagged: np.ndarray,
    made_common: np.ndarray,
) -> None:
    for i in range(len(events)):
        event, entry = events[i], entries[slots[i]]
        if not event.question:
            continue
        if event.template:
            entry.template = event.template
        for j in range(_SKILLS if event.skill_count else 0):
            skill = skills[skill_at[i] + j] if j < event.skill_count else np.uint64(0)
            retagged[slots[i]] |= entry.skills[j] != skill
            entry.skills[j] = skill
        if event.action == ANSWER and event.answer and not event.correct:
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
