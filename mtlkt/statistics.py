"""Live difficulty statistics. All are plain sums, so the sums of partitions add up to those of the whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from mtlkt import keys
from mtlkt.errors import BadModel
from mtlkt.fold.layout import EVERYTHING, SUMS
from mtlkt.index import Index
from mtlkt.shares import Shares

SEED_FORMAT = 1
WIDTH = SUMS.itemsize // 8
_NOTHING_AND_EVERYTHING = np.array([0, 1], np.uint64)  # The hashes of the first two slots.
EVERYTHING_HASH = _NOTHING_AND_EVERYTHING[EVERYTHING : EVERYTHING + 1]


@dataclass(frozen=True, eq=False)
class Seed:
    """The sums of a training log, with which a new state starts."""

    hashes: np.ndarray
    sums: np.ndarray
    event_ids: np.ndarray  # Sorted. These events are in the sums, and are not added again.

    def holds(self, event_ids: np.ndarray) -> np.ndarray:
        if not len(self.event_ids):
            return np.zeros(len(event_ids), bool)
        return self.event_ids.take(self.event_ids.searchsorted(event_ids), mode="clip") == event_ids

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({"format": np.array([SEED_FORMAT]), **vars(self)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Seed":
        try:
            arrays = safetensors.numpy.load(data)
            version, seed = arrays.pop("format")[0], cls(**arrays)
        except (SafetensorError, KeyError, TypeError) as error:
            raise BadModel(f"the seed is damaged ({error})") from None
        if version != SEED_FORMAT or seed.sums.shape != (len(seed.hashes), WIDTH):
            raise BadModel(f"the seed has format {version}, and this release reads {SEED_FORMAT}")
        return seed


NO_SEED = Seed(np.empty(0, np.uint64), np.empty((0, WIDTH)), np.empty(0, np.uint64))


class Statistics:
    """The totals for every question, template, skill and assignment: the seed, and all that was added since."""

    def __init__(self, seed: Seed | None = None) -> None:
        self.seed = seed or NO_SEED
        self.reset()

    def reset(self) -> None:
        self.index = Index.of(_NOTHING_AND_EVERYTHING)
        self.sums = np.zeros((64, WIDTH))
        slots = self.slots(self.seed.hashes)
        self.sums[slots] = self.seed.sums
        self.shares = Shares()  # They go by slot, so they end with the numbering.

    def slots(self, hashes: np.ndarray) -> np.ndarray:
        """Rows of `sums`. An id never seen before gets an empty one."""
        slots = self.index.add(hashes)
        if (needed := len(self.index.hashes)) > len(self.sums):
            grown = np.zeros((needed + needed // 2, WIDTH))
            grown[: len(self.sums)] = self.sums
            self.sums = grown
        return slots

    def add(self, rows: Iterable[tuple[bytes, bytes]], sign: int = 1) -> None:
        """Add a table's rows of sums to the totals, or take them away. A key may occur more than once."""
        rows = iter(rows)
        while chunk := list(islice(rows, 10_000)):
            slots = self.slots(np.frombuffer(b"".join(key[len(keys.SUMS) :] for key, _ in chunk), "<u8"))
            values = np.frombuffer(b"".join(row for _, row in chunk), "<f8").reshape(len(chunk), WIDTH)
            np.add.at(self.sums, slots, sign * values)

    def to_seed(self, event_ids: np.ndarray) -> Seed:
        hashes = self.index.hashes
        return Seed(hashes.copy(), self.sums[: len(hashes)].copy(), np.unique(event_ids[event_ids != 0]))
