"""Phi between skills, equation (21): how an answer on one goes with the latest earlier answer on another.

Only first attempts count. Where students retry until they are right, the latest answer is always a right one.
"""

import numpy as np

from mtlkt.columns import runs
from mtlkt.fold.desk import Desk
from mtlkt.fold.layout import CORRECT, RETRY
from mtlkt.fold.step import Folded
from mtlkt.jit import kernel
from mtlkt.networks.vocabulary import NEIGHBOURS, UNKNOWN, Phi, Vocabulary

SHRINKAGE = 300  # A pair seen this often gets half of its coefficient.


def phi_tables(
    folded: Folded, answers: np.ndarray, groups: np.ndarray, count: int, vocabulary: Vocabulary
) -> list[Phi]:
    """One table without each of `count` groups of students, and last one of them all. `groups` is for each event."""
    columns, size = folded.columns, vocabulary.skill_rows
    answers = answers[folded.out.results["first"][answers] != 0]
    lengths = columns.rows["skill_count"][answers]
    skills = vocabulary.skills.find(columns.skills[runs(columns.skill_at[answers], lengths)]) + 1
    order = skills.argsort(kind="stable")
    events, bounds = answers.repeat(lengths)[order], skills[order].searchsorted(np.arange(size + 1))
    past_rows = vocabulary.skills.find(folded.desk.memory_skills.items) + 1

    width = min(NEIGHBOURS, size)
    tables = [Phi(np.zeros((size, width), np.int32), np.zeros((size, width), np.float32)) for _ in range(count + 1)]
    counts, seen_by = np.zeros((size, count, 2, 2)), np.full(size, -1)
    for skill in range(UNKNOWN + 1, size):
        seen_by[:] = -1
        mine = events[bounds[skill] : bounds[skill + 1]]
        _count(mine, columns.rows, folded.out.results, groups, folded.desk, past_rows, seen_by, counts)
        met = (seen_by >= 0).nonzero()[0]
        whole = counts[met].sum(1, keepdims=True)
        coefficients = _coefficients(np.concatenate([whole - counts[met], whole], 1))
        coefficients[met == UNKNOWN] = 0
        counts[met] = 0
        for table, column in zip(tables, coefficients.T, strict=True):
            strongest = np.argsort(-abs(column), kind="stable")[:width]
            table.neighbours[skill, : len(strongest)] = met[strongest]
            table.coefficients[skill, : len(strongest)] = column[strongest]
    return tables


def _coefficients(counts: np.ndarray) -> np.ndarray:
    """The last two axes are the earlier outcome and the later one."""
    total, margins = counts.sum((-2, -1)), counts.sum(-1).prod(-1) * counts.sum(-2).prod(-1)
    agreement = counts[..., 1, 1] * counts[..., 0, 0] - counts[..., 0, 1] * counts[..., 1, 0]
    return agreement / np.sqrt(np.maximum(margins, 1)) * total / (total + SHRINKAGE)


@kernel
def _count(
    answers: np.ndarray,
    events: np.ndarray,
    results: np.ndarray,
    groups: np.ndarray,
    desk: Desk,
    past_rows: np.ndarray,
    seen_by: np.ndarray,
    counts: np.ndarray,
) -> None:
    for answer in answers:
        for place in range(results[answer].window_end - 1, results[answer].window_begin - 1, -1):
            item = desk.memory.items[place]
            if item.flags & RETRY:
                continue
            for held in range(desk.skills_of[place], desk.skills_of[place] + item.skill_count):
                if seen_by[past_rows[held]] != answer:
                    seen_by[past_rows[held]] = answer
                    counts[past_rows[held], groups[answer], item.flags & CORRECT, events[answer].correct] += 1
