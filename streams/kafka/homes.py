"""A student's home partition: where the default partitioner of Kafka's Java client would put their id."""

import numpy as np
from numba import njit

_MIX = 0x5BD1E995
_LOW = 0xFFFFFFFF


def homes(keys: list[bytes], partitions: int) -> np.ndarray:
    """One partition for each student id, given in UTF-8. The clients' own murmur2 costs 4 µs a key."""
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    return (_murmur2(np.frombuffer(b"".join(keys), np.uint8), lengths) & 0x7FFFFFFF) % partitions


@njit(cache=True)
def _murmur2(text: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(lengths), np.int64)
    at = 0
    for index, length in enumerate(lengths):
        state = 0x9747B28C ^ length
        for start in range(0, length, 4):
            size, word = min(4, length - start), 0
            for byte in range(size):
                word |= int(text[at + start + byte]) << (8 * byte)
            if size == 4:
                word = word * _MIX & _LOW
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _LOW
            else:
                state = (state ^ word) * _MIX & _LOW
        state = (state ^ state >> 13) * _MIX & _LOW
        hashes[index] = state ^ state >> 15
        at += length
    return hashes
