"""Serving the risk network at one step an action."""

from collections import OrderedDict

import numpy as np
import torch
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from mtlkt.fold.layout import ACTION
from mtlkt.fold.step import Folded
from mtlkt.index import number
from mtlkt.networks.knowledge import inference
from mtlkt.networks.risk import RiskNetwork, action_features, pack_steps
from mtlkt.records import RISKS
from mtlkt.state.packing import as_bytes

CACHED_EPISODES = 150_000


class Stepper:
    """Keeps the hidden state of open episodes, under a hash of the very rows that led to it.

    So an entry can never be stale, whatever happens to a partition. Without one, the episode's rows are run again.
    """

    def __init__(self, network: RiskNetwork) -> None:
        self.network = network
        self._cache: OrderedDict[bytes, bytes] = OrderedDict()  # The risks after the last row, then the state.
        self._blank = bytes(4 * (len(RISKS) + sum(network.state_sizes)))

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        results = folded.out.results[events]
        episodes, firsts = number(results["actions_begin"])
        begins, ends = results["actions_begin"][firsts].astype(np.int64), np.zeros(len(firsts), np.int64)
        np.maximum.at(ends, episodes, results["actions_end"].astype(np.int64))
        trails = folded.out.episodes["trail"][events[firsts]]
        risks = self.run(folded.desk.actions.items, trails, begins, results["actions_end"][firsts] - 1, ends)
        return risks[results["actions_end"] - 1]

    def latest(self, actions: np.ndarray, trails: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Each episode's risks now. Kept ones come first, so that asking twice gives the same last digit."""
        data, size = actions.view(np.uint8).data, ACTION.itemsize
        episodes = zip(map(xxh3_64_intdigest, as_bytes(trails)), begins.tolist(), ends.tolist(), strict=True)
        entries = [
            self._cache.get(xxh3_128_digest(data[begin * size : end * size], seed)) for seed, begin, end in episodes
        ]
        risks = np.array([np.frombuffer(entry or self._blank, np.float32, len(RISKS)) for entry in entries])
        if lost := [place for place, entry in enumerate(entries) if entry is None]:
            risks[lost] = self.run(actions, trails[lost], begins[lost], begins[lost], ends[lost])[ends[lost] - 1]
        return risks

    def run(
        self, actions: np.ndarray, trails: np.ndarray, begins: np.ndarray, wanted: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """The risks after each action of a tape, filled in for each episode from `wanted` to its end."""
        data, size, cache = actions.view(np.uint8).data, ACTION.itemsize, self._cache
        seeds, resume, entries = list(map(xxh3_64_intdigest, as_bytes(trails))), [], []
        for seed, begin, first in zip(seeds, begins.tolist(), wanted.tolist(), strict=True):
            start, entry = begin, None
            if first > begin:  # The state before the first new row; or after it, once the episode is full.
                for start in (first, first + 1):
                    if entry := cache.pop(xxh3_128_digest(data[begin * size : start * size], seed), None):
                        break
            resume.append(start if entry else begin)
            entries.append(entry or self._blank)
        starts = np.array(resume)
        held = np.frombuffer(bytearray().join(entries), np.float32).reshape(len(entries), -1)
        risks = np.empty((len(actions), len(RISKS)), np.float32)
        risks[starts[starts > begins] - 1] = held[starts > begins, : len(RISKS)]

        lengths = ends - starts
        order = (-lengths).argsort()[: np.count_nonzero(lengths)]
        if len(order):
            places, episodes, sizes = pack_steps(starts[order], lengths[order])
            numbers = action_features(actions, places, self.network.typed)
            steps = self.network.steps(numbers, actions["history"][places], trails[order[episodes]], sizes)
            with inference(len(places)):
                logits, state, _ = self.network.forward(steps, torch.from_numpy(held[order, len(RISKS) :]))
                risks[places] = self.network.risks(logits).numpy()
            held[order, len(RISKS) :], held[:, : len(RISKS)] = state.numpy(), risks[ends - 1]

        for seed, begin, end, entry in zip(seeds, begins.tolist(), ends.tolist(), as_bytes(held), strict=True):
            cache[xxh3_128_digest(data[begin * size : end * size], seed)] = entry
        while len(cache) > CACHED_EPISODES:
            cache.popitem(last=False)
        return risks
