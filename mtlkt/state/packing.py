"""Rows of bytes to tapes, and back. A row is a list of sections, each after its length in four bytes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mtlkt.fold.layout import Tape
from mtlkt.jit import kernel, part

LENGTH_BYTES = 4
_ALIGNMENT = 16
_HASH_KEY = np.dtype([("table", "S1"), ("hash", "<u8")])


def blank_row(head_bytes: int, sections: int) -> bytes:
    """A head of zeros, and then empty sections."""
    return head_bytes.to_bytes(LENGTH_BYTES, "little") + bytes(head_bytes + LENGTH_BYTES * sections)


def head_of(row: bytes | bytearray, head: np.dtype) -> np.void:
    """The first section. That of a bytearray can be changed in place."""
    return np.frombuffer(row, head, 1, LENGTH_BYTES)[0]


def heads_of(rows: Sequence[bytes], head: np.dtype) -> np.ndarray:
    return np.frombuffer(b"".join([row[LENGTH_BYTES : LENGTH_BYTES + head.itemsize] for row in rows]), head)


def unpack(rows: Sequence[bytes], dtypes: Sequence[np.dtype], room: np.ndarray) -> tuple[list[Tape], np.ndarray]:
    """A tape for each section. `room` is [sections, owners]: how many items may be appended to each run.

    With twice as many rows as owners, the first half hold the start of each run and the second half its rest.
    Also returns where each owner's last row begins on each tape.
    """
    data = np.frombuffer(b"".join(rows), np.uint8)
    sizes = np.array([dtype.itemsize for dtype in dtypes])
    places, extents = np.empty((3, *room.shape), np.int64), np.empty((len(sizes), 2), np.int64)
    items = np.empty(_lay_out(data, sizes, room, places, extents), np.uint8)
    _spread(data, sizes, room, places, extents, items)
    sections = zip(dtypes, extents.tolist(), places[0], places[2], strict=True)
    return [Tape(np.frombuffer(items, dtype, *extent), begin, end) for dtype, extent, begin, end in sections], places[1]


def pack(*tapes: Tape) -> list[bytes]:
    """A row for each owner."""
    sections = tuple((items.view(np.uint8), items.itemsize, begin, end) for items, begin, end in tapes)
    bounds = np.empty(len(tapes[0].begin) + 1, np.int64)
    data = np.empty(_measure(sections, bounds), np.uint8)
    _gather(sections, data)
    joined = data.tobytes()
    return [joined[start:stop] for start, stop in pairwise(bounds.tolist())]


def as_bytes(records: np.ndarray) -> list[bytes]:
    """Each record, or each row of a matrix, on its own."""
    width = records.nbytes // len(records) if len(records) else 1
    return np.frombuffer(records.tobytes(), f"V{width}").tolist()


def hash_keys(table: bytes, hashes: np.ndarray) -> list[bytes]:
    """For each hash, its key after this first byte."""
    records = np.empty(len(hashes), _HASH_KEY)
    records["table"], records["hash"] = table, hashes
    return as_bytes(records)


@part
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@part
def _length(data: np.ndarray, at: int) -> int:
    return data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24


@kernel
def _lay_out(data: np.ndarray, sizes: np.ndarray, room: np.ndarray, places: np.ndarray, extents: np.ndarray) -> int:
    """Place each run, and give each tape's count of items and its offset. Returns the bytes that all need."""
    begin, seam, end = places[0], places[1], places[2]
    sections, owners = room.shape
    for section in range(sections):
        for owner in range(owners):
            end[section, owner] = 0
    at = row = 0
    while at < len(data):  # For now, count from each run's own start.
        for section in range(sections):
            length, owner = _length(data, at), row % owners
            seam[section, owner] = end[section, owner]
            end[section, owner] += length // sizes[section]
            at += LENGTH_BYTES + length
        row += 1
    total = 0
    for section in range(sections):
        count = 0
        for owner in range(owners):
            begin[section, owner] = count
            seam[section, owner] += count
            end[section, owner] += count
            count = end[section, owner] + room[section, owner]
        extents[section, 0], extents[section, 1] = count, total
        total += -(-count * sizes[section] // _ALIGNMENT) * _ALIGNMENT
    return total


@kernel
def _spread(
    data: np.ndarray, sizes: np.ndarray, room: np.ndarray, places: np.ndarray, extents: np.ndarray, items: np.ndarray
) -> None:
    sections, owners = room.shape
    at = row = 0
    while at < len(data):
        for section in range(sections):
            length, owner, size = _length(data, at), row % owners, sizes[section]
            tape, at = items[extents[section, 1] :], at + LENGTH_BYTES
            _copy(data[at : at + length], tape[places[row // owners, section, owner] * size :])
            free = tape[places[2, section, owner] * size :]
            for i in range(room[section, owner] * size if row < owners else 0):
                free[i] = 0
            at += length
        row += 1


_Sections = tuple[tuple[np.ndarray, int, np.ndarray, np.ndarray], ...]


@kernel
def _measure(sections: _Sections, bounds: np.ndarray) -> int:
    bounds[0] = total = 0
    for row in range(len(bounds) - 1):
        for _, size, begin, end in sections:
            total += LENGTH_BYTES + (end[row] - begin[row]) * size
        bounds[row + 1] = total
    return total


@kernel
def _gather(sections: _Sections, data: np.ndarray) -> None:
    at = 0
    for row in range(len(sections[0][2])):
        for items, size, begin, end in sections:
            length = (end[row] - begin[row]) * size
            for byte in range(LENGTH_BYTES):
                data[at + byte] = length >> 8 * byte & 255
            _copy(items[begin[row] * size : end[row] * size], data[at + LENGTH_BYTES :])
            at += LENGTH_BYTES + length
