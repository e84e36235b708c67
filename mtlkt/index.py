"""Numbering 64-bit hashes, in a form that kernels can search."""

import numpy as np

from mtlkt.jit import kernel, part

MIXER = np.uint64(0x9E3779B97F4A7C15)


class Index:
    """Gives each new hash the next slot, from 0."""

    def __init__(self, capacity: int = 8) -> None:
        self.cells = np.zeros((1 << (2 * capacity).bit_length(), 2), np.uint64)  # The hash, and its slot + 1.
        self._hashes = np.empty(len(self.cells) // 2, np.uint64)
        self._size = 0

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Index":
        index = cls(len(hashes))
        index.add(hashes)
        return index

    @property
    def hashes(self) -> np.ndarray:
        return self._hashes[: self._size]

    def add(self, hashes: np.ndarray) -> np.ndarray:
        if self._size + len(hashes) > len(self._hashes):
            held = self.hashes
            Index.__init__(self, self._size + len(hashes))
            self.add(held)
        slots = np.empty(len(hashes), np.int64)
        self._size = _add(self.cells, self._hashes, self._size, _plain(hashes), slots)
        return slots

    def number(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add them to an empty index. Returns what `number` does."""
        slots = self.add(hashes)
        firsts = np.empty(self._size, np.int64)
        _firsts(slots, firsts)
        return slots, firsts

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each hash's slot, or -1."""
        slots = np.empty(len(hashes), np.int64)
        _find(self.cells, _plain(hashes), slots)
        return slots


def number(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hash's slot, and for each slot the place where its hash first occurs."""
    if len(hashes) == 1:  # A quiet service numbers one event several times over.
        return np.zeros(1, np.int64), np.zeros(1, np.int64)
    return Index(len(hashes)).number(hashes)


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A hash of each pair of hashes."""
    return first * MIXER ^ second


def _plain(hashes: np.ndarray) -> np.ndarray:
    """Every other layout of array would have the kernels compiled again."""
    return np.array(hashes, np.uint64)


@part
def _cell(cells: np.ndarray, hashed: np.uint64) -> int:
    mask = len(cells) - 1
    cell = np.int64(hashed) & mask
    while cells[cell, 1] and cells[cell, 0] != hashed:
        cell = (cell + 1) & mask
    return cell  # type: ignore[return-value]


@part
def slot_of(cells: np.ndarray, hashed: np.uint64) -> int:
    return int(np.int64(cells[_cell(cells, hashed), 1])) - 1


@kernel
def _add(cells: np.ndarray, held: np.ndarray, size: int, hashes: np.ndarray, slots: np.ndarray) -> int:
    for i in range(len(hashes)):
        cell = _cell(cells, hashes[i])
        if not cells[cell, 1]:
            held[size] = cells[cell, 0] = hashes[i]
            size += 1
            cells[cell, 1] = size
        slots[i] = np.int64(cells[cell, 1]) - 1
    return size


@kernel
def _find(cells: np.ndarray, hashes: np.ndarray, slots: np.ndarray) -> None:
    for i in range(len(hashes)):
        slots[i] = slot_of(cells, hashes[i])


@kernel
def _firsts(slots: np.ndarray, firsts: np.ndarray) -> None:
    for i in range(len(slots) - 1, -1, -1):
        firsts[slots[i]] = i
