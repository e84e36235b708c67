"""Rows of bytes to tapes, and back. A row is a list of sections, each after its length in four bytes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mtlkt.fold.layout import Tape
from mtlkt.jit import kernel, part

LENGTH_BYTES = 4


def blank_row(head: np.dtype, sections: int) -> bytes:
    """A new head, and then empty sections."""
    return head.itemsize.to_bytes(LENGTH_BYTES, "little") + bytes(head.itemsize + LENGTH_BYTES * sections)


def head_of(row: bytes | bytearray, head: np.dtype) -> np.void:
    """The first section. That of a bytearray can be changed in place."""
    return np.frombuffer(row, head, 1, LENGTH_BYTES)[0]


def heads_of(rows: Sequence[bytes], head: np.dtype) -> np.ndarray:
    return np.frombuffer(b"".join([row[LENGTH_BYTES : LENGTH_BYTES + head.itemsize] for row in rows]), head)


class Unpacker:
    """Takes the next section of every row at once."""

    def __init__(self, rows: Sequence[bytes]) -> None:
        self.data = np.frombuffer(bytearray().join(rows), np.uint8)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        self.cursors = lengths.cumsum() - lengths

    def take(self, dtype: np.dtype, room: np.ndarray | None = None) -> Tape:
        """`room` is the number of items that may be appended to each run."""
        begin = np.empty(len(self.cursors), np.int64)
        end = np.zeros(len(begin), np.int64) if room is None else room.astype(np.int64)
        size = _lay_out(self.data, self.cursors, dtype.itemsize, begin, end)
        items = np.zeros(size * dtype.itemsize, np.uint8)
        _spread(self.data, self.cursors, dtype.itemsize, begin, end, items)
        return Tape(np.frombuffer(items, dtype), begin, end)


def pack(heads: np.ndarray, *tapes: Tape) -> list[bytes]:
    owners = np.arange(len(heads) + 1)
    sections = (Tape(heads, owners[:-1], owners[1:]), *tapes)
    lengths = np.full(len(heads), LENGTH_BYTES * len(sections))
    for items, begin, end in sections:
        lengths += (end - begin) * items.itemsize
    bounds = [0, *lengths.cumsum().tolist()]
    data, cursors = np.empty(bounds[-1], np.uint8), np.array(bounds[:-1], np.int64)
    for items, begin, end in sections:
        _gather(data, cursors, items.itemsize, begin, end, items.view(np.uint8))
    joined = data.tobytes()
    return [joined[start:stop] for start, stop in pairwise(bounds)]


def as_bytes(records: np.ndarray) -> list[bytes]:
    """Each record, or each row of a matrix, on its own."""
    width = records.nbytes // len(records) if len(records) else 1
    return np.frombuffer(records.tobytes(), f"V{width}").tolist()


@part
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _lay_out(data: np.ndarray, cursors: np.ndarray, itemsize: int, begin: np.ndarray, end: np.ndarray) -> int:
    """`end` comes in as the room to leave."""
    size = 0
    for row in range(len(cursors)):
        length = 0
        for byte in range(LENGTH_BYTES):
            length |= data[cursors[row] + byte] << 8 * byte
        room, begin[row] = end[row], size
        end[row] = size + length // itemsize
        size = end[row] + room
    return size


@kernel
def _spread(
    data: np.ndarray, cursors: np.ndarray, itemsize: int, begin: np.ndarray, end: np.ndarray, items: np.ndarray
) -> None:
    for row in range(len(cursors)):
        start = cursors[row] + LENGTH_BYTES
        cursors[row] = start + (end[row] - begin[row]) * itemsize
        _copy(data[start : cursors[row]], items[begin[row] * itemsize :])


@kernel
def _gather(
    data: np.ndarray, cursors: np.ndarray, itemsize: int, begin: np.ndarray, end: np.ndarray, items: np.ndarray
) -> None:
    for row in range(len(cursors)):
        length = (end[row] - begin[row]) * itemsize
        for byte in range(LENGTH_BYTES):
            data[cursors[row] + byte] = length >> 8 * byte & 255
        _copy(items[begin[row] * itemsize : end[row] * itemsize], data[cursors[row] + LENGTH_BYTES :])
        cursors[row] += LENGTH_BYTES + length
