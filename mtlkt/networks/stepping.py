"""Serving the risk network at one step an action."""

from collections import OrderedDict

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from mtlkt.fold.layout import ACTION
from mtlkt.fold.step import Folded
from mtlkt.index import number
from mtlkt.networks.inference import inference
from mtlkt.networks.risk import RiskNetwork
from mtlkt.networks.steps import action_features, pack_steps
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
        results = folded.out.results
        begins, ends = results["actions_begin"][events], results["actions_end"][events]
        episodes, firsts = number(begins)
        lasts = ends[firsts]
        wanted = lasts - 1
        np.maximum.at(lasts, episodes, ends)
        trails = folded.out.episodes["trail"][events[firsts]]
        return self.run(folded.desk.actions.items, trails, begins[firsts], wanted, lasts)[ends - 1]

    def latest(self, actions: np.ndarray, trails: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Each episode's risks now. Kept ones come first, so that asking twice gives the same last digit."""
        entries = list(map(self._cache.get, _keys(actions, trails, begins, ends)))
        risks = np.array([np.frombuffer(entry or self._blank, np.float32, len(RISKS)) for entry in entries])
        if lost := [place for place, entry in enumerate(entries) if entry is None]:
            risks[lost] = self.run(actions, trails[lost], begins[lost], begins[lost], ends[lost])[ends[lost] - 1]
        return risks

    def run(
        self, actions: np.ndarray, trails: np.ndarray, begins: np.ndarray, wanted: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """The risks after each action of a tape, filled in for each episode from `wanted` to its end."""
        cache, starts, entries = self._cache, begins.astype(np.int64), []
        risks = np.empty((len(actions), len(RISKS)), np.float32)
        final_keys = _keys(actions, trails, begins, ends)
        for episode, key in enumerate(_keys(actions, trails, begins, wanted)):
            if entry := cache.pop(key, None):
                starts[episode] = wanted[episode]
            elif ends[episode] - wanted[episode] == 1 and (entry := cache.pop(final_keys[episode], None)):
                starts[episode] = ends[episode]  # It is full, so its last row is no new one.
                risks[wanted[episode]] = np.frombuffer(entry, np.float32, len(RISKS))
            entries.append(entry or self._blank)
        held = np.frombuffer(bytearray().join(entries), np.float32).reshape(len(entries), -1)

        lengths = ends - starts
        order = (-lengths).argsort()[: np.count_nonzero(lengths)]
        if len(order):
            places, episodes, sizes = pack_steps(starts[order], lengths[order])
            rows = action_features(actions, places, self.network.typed), actions["history"][places]
            with inference():
                logits, state, _ = self.network.forward(
                    *rows, trails[order[episodes]], sizes, held[order, len(RISKS) :]
                )
                risks[places] = self.network.risks(logits)
            held[order, len(RISKS) :], held[:, : len(RISKS)] = state.numpy(), risks[ends - 1]

        cache.update(zip(final_keys, as_bytes(held), strict=True))
        while len(cache) > CACHED_EPISODES:
            cache.popitem(last=False)
        return risks


def _keys(actions: np.ndarray, trails: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> list[bytes]:
    data, size = actions.view(np.uint8).data, ACTION.itemsize
    spans = zip(as_bytes(trails), begins.tolist(), ends.tolist(), strict=True)
    return [xxh3_128_digest(data[begin * size : end * size], xxh3_64_intdigest(trail)) for trail, begin, end in spans]
