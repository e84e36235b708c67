"""Laying the actions of episodes out as tensors, the same way for training and for serving.

Rows are packed by step: every episode's first action, then the second of those that have one, and so on, with the
longest episode first. `sizes` is the number of episodes at each step. Axes: R rows.
"""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from mtlkt.fold.layout import ACTION_FEATURES, ACTION_NUMBERS, ACTION_STEP
from mtlkt.index import Index, slot_of
from mtlkt.jit import kernel
from mtlkt.networks.typed_answers import TYPED_FEATURES, TypedAnswers

PAPER_FEATURES = (*TYPED_FEATURES, *ACTION_FEATURES.split())
FEATURES = (*TYPED_FEATURES, *(ACTION_NUMBERS.names or ()))
TRIPLES = 125  # Three actions, each one of four or none.
STANDINGS = 64
_SLACK, _STREAK = FEATURES.index("slack"), FEATURES.index("streak")


class Steps(NamedTuple):
    """Arrays from `lay_out_steps`, which a network turns into tensors."""

    numbers: Any  # [R, FEATURES]
    previous: Any  # [R]: previous_3_actions, as one of TRIPLES.
    current: Any  # [R]: current_and_past_2_actions, likewise.
    standing: Any  # [R]: the episode's slack and streak, as one of STANDINGS.
    unit: Any  # [R]: the episode's own.
    offsets: Any  # [R]: where each row's bag begins in
    earlier: Any  # the student's earlier units,
    residuals: Any  # the residuals on those units,
    presence: Any  # and equal weights for as many as there are.


def pack_steps(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """For episodes sorted longest first: each packed row's place on the tape, its episode, and the sizes."""
    steps, episodes = (np.arange(lengths[0])[:, None] < lengths).nonzero()
    return starts[episodes] + steps, episodes, np.bincount(steps).tolist()


def unit_of(trails: np.ndarray) -> np.ndarray:
    return (trails >> 8).astype(np.uint64)


def action_features(actions: np.ndarray, places: np.ndarray, typed: TypedAnswers) -> np.ndarray:
    """FEATURES, for these places on a tape of actions."""
    features = np.zeros((len(places), len(FEATURES)), np.float32)
    typed.describe(actions, places, features)
    _widen(actions, places, features)
    return features


def lay_out_steps(numbers: np.ndarray, history: np.ndarray, trails: np.ndarray, units: Index) -> Steps:
    count, earlier = len(numbers), trails.size - len(trails)
    codes, weights = np.empty((5, count), np.int64), np.empty((2, earlier), np.float32)
    steps = Steps._make([numbers, *codes, np.empty(earlier, np.int64), *weights])
    _lay_out(history, trails, units.cells, steps)
    return steps


@kernel
def _widen(actions: np.ndarray, places: np.ndarray, features: np.ndarray) -> None:
    for row in range(len(places)):
        numbers = actions[places[row]].numbers
        for i in range(len(numbers)):
            features[row, len(TYPED_FEATURES) + i] = numbers[i] / ACTION_STEP


@kernel
def _lay_out(history: np.ndarray, trails: np.ndarray, units: np.ndarray, out: Steps) -> None:
    at = 0
    for row in range(len(history)):
        trail, slack, streak = trails[row], int(out.numbers[row, _SLACK]), int(out.numbers[row, _STREAK])
        out.previous[row], out.current[row] = history[row] // 5, history[row] % TRIPLES
        out.standing[row] = min(slack + 1, 15) * 4 + min(streak, 3)
        out.unit[row], out.offsets[row] = slot_of(units, np.uint64(trail[0] >> 8)) + 1, at
        count = 0
        for i in range(1, len(trail)):
            count += trail[i] != 0
        for i in range(1, len(trail)):
            present = trail[i] != 0
            out.earlier[at] = slot_of(units, np.uint64(trail[i] >> 8)) + 1
            out.residuals[at], out.presence[at] = present * ((trail[i] & 255) - 128.0) / 32, present / sqrt(1 + count)
            at += 1
