"""How usual a typed answer is. The trainer counts them, and the counts ship with the model."""

from math import log

import numpy as np

from mtlkt.index import Index, slot_of
from mtlkt.jit import kernel, part

TYPED_FEATURES = ("probability_answer", "probability_answer_action_count", "log_likelihood_cumulative_answer")


class TypedAnswers:
    """`counts` has, for each hash, the answers given as a problem's first action and those given later.

    The hash is of a question, template or skill alone, for all its answers, or of that and one answer.
    """

    def __init__(self, hashes: np.ndarray, counts: np.ndarray) -> None:
        self.index, self.counts = Index.of(hashes), np.array(counts, np.float32)

    @staticmethod
    def pair(sources: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return sources ^ answers

    def describe(self, actions: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
        """Add TYPED_FEATURES, for these places on a tape of actions, to the first columns of `out`."""
        _features(actions, places, self.index.cells, self.counts, out)


@part
def _shares(action: np.void, cells: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Among all answers, and among those at the same stage of a problem. Half an answer is added to each count."""
    everyone, alike = slot_of(cells, action["source"]), slot_of(cells, action["source"] ^ action["answer"])
    if everyone < 0:
        return 0.5, 0.5
    stage = int(action["history"] >= 5)
    both, same_stage = (
        (counts[alike, 0] + counts[alike, 1], counts[alike, stage]) if alike >= 0 else (np.float32(0), np.float32(0))
    )
    return (both + 0.5) / (counts[everyone, 0] + counts[everyone, 1] + 1.0), (same_stage + 0.5) / (
        counts[everyone, stage] + 1.0
    )


@kernel
def _features(actions: np.ndarray, places: np.ndarray, cells: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(places)):
        place = places[i]
        if actions[place].answer:
            out[i, 0], out[i, 1] = _shares(actions[place], cells, counts)
        while True:  # Back to the problem's first action.
            if actions[place].answer:
                out[i, 2] += log(_shares(actions[place], cells, counts)[0])
            if actions[place].history < 5:
                break
            place -= 1
