"""An episode's row: its head, and its actions while it is open."""

from collections.abc import Sequence

import numpy as np

from mtlkt.fold.layout import ACTION, EPISODE, Tape
from mtlkt.state.packing import blank_row, unpack

_NEW = blank_row(EPISODE.itemsize, 1)


def unpack_episodes(rows: Sequence[bytes | None], actions: np.ndarray | int = 0) -> list[Tape]:
    """Their heads, and their actions with room for so many more."""
    room = np.zeros((2, len(rows)), np.int64)
    room[1] = actions
    return unpack([row or _NEW for row in rows], (EPISODE, ACTION), room)[0]
