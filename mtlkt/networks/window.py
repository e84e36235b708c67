"""Laying attention memories out as tensors, the same way for training and for serving.

Axes: B blocks, Q questions asked in a block, T places in its memory. A block is some answers of one student, with
all of the memory that any of them may see; a mask leaves each exactly its own window. Live, Q is mostly 1.
Place 0 is always there and holds no answer, so that attention has somewhere to look when nothing matters.
"""

from collections.abc import Iterator
from math import log1p
from typing import Any, NamedTuple

import numpy as np

from mtlkt.columns import runs
from mtlkt.fold.desk import Desk
from mtlkt.fold.layout import CORRECT, HELPED, RETRY, STEP, TIMED, WINDOW
from mtlkt.fold.memory import residual_of, shares_a_skill
from mtlkt.fold.step import Folded
from mtlkt.index import slot_of
from mtlkt.jit import kernel, part
from mtlkt.networks.vocabulary import UNKNOWN, Phi, Vocabulary

# The planes of `Window.pairs`. STATE is Phi / (1 + the sum of |Phi|), the weights of K. BIAS is log f.
STATE, LAST, PHI, DISTANCE, GAP, SAME_SKILL, SAME_QUESTION, BIAS, HIDDEN = range(9)
PLANES = 9
NUMBERS = 8
PAD = -1
_LOG_DISTANCE = np.log1p(np.arange(WINDOW + 1)).astype(np.float32)
_LOG_BIAS = -np.log1p(np.exp(np.arange(-128, 128) / STEP)).astype(np.float32)  # f = 1 / (1 + exp(b - theta))
_BIASES = {"none": 0, "time": 1, "attempts": 2}


class Window(NamedTuple):
    """Arrays from `lay_out`, which a network turns into tensors."""

    counters: Any  # [B, Q, counters]
    question: Any  # [B, Q]
    skills: Any  # The bags of skill rows for [B, Q],
    skill_offsets: Any  # where each begins,
    skill_shares: Any  # and for each skill, one over the size of its bag.
    places: Any  # [B, T], on the fold's tape.
    past_question: Any  # [B, T]: 2 * row + correct.
    past_skills: Any  # Bags for [B, T], likewise.
    past_skill_offsets: Any
    past_skill_shares: Any
    numbers: Any  # [B, T, NUMBERS]
    pairs: Any  # [B, PLANES, Q, T]


def cut_blocks(folded: Folded, events: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort events by student. Return them, and the start and length of each block of at most `size`."""
    students = folded.desk.slots["student"][events]
    order = students.argsort(kind="stable")
    counts = np.bincount(students)
    starts = (runs(np.zeros(len(counts), np.int64), counts) % size == 0).nonzero()[0]
    return events[order], starts, np.append(starts[1:], len(events)) - starts


def pad_blocks(events: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[B, Q] events, with PAD after those of a short block."""
    steps = np.arange(lengths.max())
    return np.where(steps < lengths[:, None], events.take(starts[:, None] + steps, mode="clip"), PAD)


def serving_blocks(folded: Folded, events: np.ndarray, at_once: int) -> Iterator[np.ndarray]:
    """Blocks of like length together, few enough at a time to stay in the processor's cache."""
    if len(events) == 1:
        yield events[None]
        return
    events, starts, lengths = cut_blocks(folded, events, 16)
    order, done = (-lengths).argsort(), 0
    while done < len(order):
        chosen = order[done : done + max(at_once * 4 // (3 + lengths[order[done]]), 1)]
        yield pad_blocks(events, starts[chosen], lengths[chosen])
        done += len(chosen)


def lay_out(folded: Folded, blocks: np.ndarray, vocabulary: Vocabulary, phi: Phi, bias: str) -> Window:
    results, (count, asked) = folded.out.results, blocks.shape
    places, skills, past_skills = _measure(blocks, results, folded.desk)
    window = Window(
        counters=folded.counters[blocks],
        question=np.zeros((count, asked), np.int32),
        skills=np.empty(skills, np.int32),
        skill_offsets=np.empty(count * asked, np.int32),
        skill_shares=np.empty(skills, np.float32),
        places=np.zeros((count, places), np.int32),
        past_question=np.zeros((count, places), np.int32),
        past_skills=np.empty(past_skills, np.int32),
        past_skill_offsets=np.empty(count * places + 1, np.int32),
        past_skill_shares=np.ones(past_skills, np.float32),
        numbers=np.zeros((count, places, NUMBERS), np.float32),
        pairs=np.zeros((count, PLANES, asked, places), np.float32),
    )
    cells = vocabulary.questions.cells, vocabulary.skills.cells
    scratch = np.zeros(vocabulary.skill_rows, np.float32)
    _lay_out(blocks, folded.columns.rows, results, folded.desk, cells, phi, _BIASES[bias], scratch, window)
    return window._replace(past_skill_offsets=window.past_skill_offsets[:-1])


@part
def _span(block: np.ndarray, results: np.ndarray) -> tuple[int, int]:
    last = len(block) - 1
    while block[last] == PAD:
        last -= 1
    return results[block[0]].window_begin, results[block[last]].window_end


@kernel
def _measure(blocks: np.ndarray, results: np.ndarray, desk: Desk) -> tuple[int, int, int]:
    places = skills = past_skills = 0
    for b in range(len(blocks)):
        begin, end = _span(blocks[b], results)
        places = max(places, end - begin)
        for place in range(begin, end):
            past_skills += max(desk.memory.items[place].skill_count, 1)
        for event in blocks[b]:
            if event != PAD:
                skills += desk.slots[event].end_skill - desk.slots[event].first_skill
    return places + 1, skills, past_skills


@kernel
def _lay_out(
    blocks: np.ndarray,
    events: np.ndarray,
    results: np.ndarray,
    desk: Desk,
    cells: tuple[np.ndarray, np.ndarray],
    phi: Phi,
    bias: int,
    scratch: np.ndarray,
    out: Window,
) -> None:
    skills = past_skills = 0
    for b in range(len(blocks)):
        begin, end = _span(blocks[b], results)
        past_skills = _lay_out_past(desk, cells, b, begin, end, past_skills, out)
        for q in range(blocks.shape[1]):
            event = blocks[b, q]
            out.skill_offsets[b * blocks.shape[1] + q] = first_skill = skills
            out.pairs[b, HIDDEN, q, 1:] = 1.0
            if event == PAD:
                continue
            slots = desk.slots[event]
            out.question[b, q] = slot_of(cells[0], events[event].question) + 1
            for i in range(slots.first_skill, slots.end_skill):
                out.skills[skills] = slot_of(cells[1], desk.skill_slots[i].hash) + 1
                out.skill_shares[skills] = 1.0 / (slots.end_skill - slots.first_skill)
                skills += 1
            for i in range(first_skill, skills):  # Phi from every skill to these, on average.
                row = out.skills[i]
                for n in range(phi.neighbours.shape[1]):
                    scratch[phi.neighbours[row, n]] += phi.coefficients[row, n] * out.skill_shares[i]
            _relate(desk, slots, events[event], results[event], bias, scratch, b, q, begin, out)
            for i in range(first_skill, skills):
                for n in range(phi.neighbours.shape[1]):
                    scratch[phi.neighbours[out.skills[i], n]] = 0.0


@part
def _lay_out_past(
    desk: Desk, cells: tuple[np.ndarray, np.ndarray], b: int, begin: int, end: int, filled: int, out: Window
) -> int:
    places = out.places.shape[1]
    out.past_skill_offsets[b * places] = filled
    for t in range(1, places):
        place = begin + t - 1
        out.past_skill_offsets[b * places + t] = filled
        if place >= end:
            continue
        item, numbers = desk.memory.items[place], out.numbers[b, t]
        correct = item.flags & CORRECT
        out.places[b, t] = place
        out.past_question[b, t] = 2 * (slot_of(cells[0], item.question) + 1) + correct
        out.past_skills[filled] = 2 * UNKNOWN + correct
        for i in range(item.skill_count):
            row = slot_of(cells[1], desk.memory_skills.items[desk.skills_of[place] + i]) + 1
            out.past_skills[filled + i], out.past_skill_shares[filled + i] = 2 * row + correct, 1.0 / item.skill_count
        filled += max(item.skill_count, 1)
        numbers[0], numbers[1] = 2 * correct - 1, 2.0 * residual_of(item)
        numbers[2], numbers[3] = item.pace / STEP, item.easiness / STEP
        numbers[4], numbers[5] = (item.flags & RETRY) != 0, (item.flags & HELPED) != 0
        numbers[6], numbers[7] = (item.flags & TIMED) != 0, _LOG_DISTANCE[min(item.attempts, WINDOW)]
    out.past_skill_offsets[(b + 1) * places] = filled
    return filled


@part
def _relate(
    desk: Desk, slots: Any, event: Any, result: Any, bias: int, phi: np.ndarray, b: int, q: int, begin: int, out: Window
) -> None:
    """Fill the planes for one question against each answer in its window."""
    planes, offsets = out.pairs[b, :, q], out.past_skill_offsets[b * out.places.shape[1] :]
    skills_at, clock = -1, -1
    related = same_skill = gap = total = 0.0
    for place in range(result.window_begin, result.window_end):
        item, t = desk.memory.items[place], place - begin + 1
        if desk.skills_of[place] != skills_at or not item.skill_count:  # Runs share their skills, and their clock.
            skills_at = desk.skills_of[place] if item.skill_count else -1
            related, same_skill = 0.0, 1.0 * shares_a_skill(desk, slots, place)
            for i in range(offsets[t], offsets[t + 1]):
                related += phi[out.past_skills[i] >> 1] * out.past_skill_shares[i]
        if item.clock != clock:
            clock, gap = item.clock, log1p(float(result.clock) - item.clock)
        planes[HIDDEN, t], planes[PHI, t], planes[GAP, t], planes[SAME_SKILL, t] = 0.0, related, gap, same_skill
        planes[DISTANCE, t] = _LOG_DISTANCE[result.window_end - place]
        planes[SAME_QUESTION, t] = item.question != 0 and item.question == event.question
        if bias:
            planes[BIAS, t] = _LOG_BIAS[128 + (item.pace if bias == 1 else item.effort)]
        total += abs(related)
    for t in range(result.window_begin - begin + 1, result.window_end - begin + 1):
        planes[STATE, t] = planes[PHI, t] / (1.0 + total)
    planes[LAST, result.window_end - begin] = 1.0
