"""The question bank, as events reveal it: each question's skills, and its common wrong answers.

A typed answer may be personal. It is counted under a short hash, and its text is kept only once three students have
given it. A question's row has room for a dozen; one that is not yet common gives way to a new one.
"""

from collections.abc import Sequence

import numpy as np

from mtlkt import keys
from mtlkt.columns import ANSWER
from mtlkt.events import Event
from mtlkt.index import MIXER, number
from mtlkt.jit import Record, kernel, part
from mtlkt.shares import Share
from mtlkt.state.packing import as_bytes, hash_keys
from mtlkt.state.workspace import Workspace
from mtlkt.table import Rows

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
_CHANGED, _RETAGGED = 1, 2


def question_key(question: int) -> bytes:
    return keys.QUESTIONS + keys.packed(question)


def text_key(question: int, answer: int) -> bytes:
    return question_key(question) + answer.to_bytes(4, "little")


def skills_of(entry: np.void) -> list[int]:
    return [skill for skill in entry["skills"].tolist() if skill]


def learnt(space: Workspace, events: Sequence[Event], share: Share) -> Rows:
    """The rows that these events change. Most change none, and the table is not asked about those."""
    columns, telling = space.columns, np.empty(len(events), np.int64)
    places = telling[: _find_telling(columns.rows, columns.skills, space.desk.slots, share.tags, telling)]
    if not len(places):
        return {}
    questions = columns.rows["question"][places]
    slots, firsts = number(questions)
    question_keys = hash_keys(keys.QUESTIONS, questions[firsts])
    stored = b"".join([row or _NEW for row in space.table.get(question_keys)])
    old, entries = np.frombuffer(stored, QUESTION), np.frombuffer(bytearray(stored), QUESTION)
    changes, made_common = np.zeros(len(entries), np.uint8), np.zeros(len(events), bool)
    _learn(columns.rows, columns.skills, columns.skill_at, places, slots, entries, changes, made_common)
    changed = changes.nonzero()[0]
    if not len(changed):
        return {}

    packed = as_bytes(entries.view(np.uint8).reshape(len(entries), -1)[changed])
    rows: Rows = dict(zip([question_keys[slot] for slot in changed.tolist()], packed, strict=True))
    retagged = (changes & _RETAGGED).nonzero()[0]
    for slot, *lists in zip(retagged.tolist(), *(e["skills"][retagged].tolist() for e in (old, entries)), strict=True):
        for skills, row in zip(lists, (None, b"\1"), strict=True):
            for skill in filter(None, skills):
                rows[keys.LINKS + keys.packed(skill) + question_keys[slot][-8:]] = row
    for place in made_common.nonzero()[0].tolist():
        question, answer = columns.rows[["question", "answer"]][place].item()
        rows[text_key(question, answer & 0xFFFFFFFF)] = (
            (events[place].answer or "").strip()[:ANSWER_CHARACTERS].encode()
        )
    return rows


@kernel
def _find_telling(events: np.ndarray, skills: np.ndarray, slots: np.ndarray, held: np.ndarray, out: np.ndarray) -> int:
    """An event tells nothing if it tags its question as the one before did, and has no wrong answer to count."""
    count = 0
    for i in range(len(events)):
        event, slot = events[i], slots[i].question
        tags = event.template
        for j in range(slots[i].first_skill, slots[i].end_skill):
            tags = tags * MIXER ^ skills[j]
        tags |= np.uint64(1)  # Zero is for a question that has not been seen.
        if event.question and (slot >= len(held) or held[slot] != tags or _has_wrong_answer(event)):
            out[count] = i
            count += 1
        if slot < len(held):
            held[slot] = tags
    return count


@part
def _has_wrong_answer(event: Record) -> bool:
    return event.action == ANSWER and event.answer != 0 and not event.correct


@kernel
def _learn(
    events: np.ndarray,
    skills: np.ndarray,
    skill_at: np.ndarray,
    places: np.ndarray,
    slots: np.ndarray,
    entries: np.ndarray,
    changes: np.ndarray,
    made_common: np.ndarray,
) -> None:
    for n in range(len(places)):
        i, slot = places[n], slots[n]
        event, entry = events[i], entries[slot]
        if not entry.known or (event.template and event.template != entry.template):
            entry.known, entry.template = 1, event.template
            changes[slot] |= _CHANGED
        for j in range(_SKILLS if event.skill_count else 0):
            skill = skills[skill_at[i] + j] if j < event.skill_count else np.uint64(0)
            changes[slot] |= _RETAGGED * (entry.skills[j] != skill)
            entry.skills[j] = skill
        if _has_wrong_answer(event):
            changes[slot] |= _CHANGED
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
