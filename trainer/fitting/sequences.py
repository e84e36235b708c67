"""The episodes of a training log, as the sequences that a risk network reads."""

import numpy as np
import torch
from torch import Tensor

from mtlkt.columns import runs
from mtlkt.fold.step import Folded
from mtlkt.networks.risk import AHEAD, RiskNetwork
from mtlkt.networks.steps import action_features, pack_steps
from mtlkt.networks.typed_answers import TypedAnswers
from trainer.fitting.episodes import OpenRows
from trainer.fitting.log import GROUPS, VALIDATION, Pass
from trainer.fitting.settings import TooLittleData

MIN_EPISODES, MIN_OF_AN_OUTCOME = 200, 10


def count_typed_answers(actions: np.ndarray) -> TypedAnswers:
    """An answer that was typed once is not kept: it is as unusual as one never seen, and it may be personal."""
    typed = actions[actions["answer"] != 0]
    hashes, slots = np.unique(
        np.concatenate([typed["source"], TypedAnswers.pair(typed["source"], typed["answer"])]), return_inverse=True
    )
    counts = np.bincount(2 * slots + np.tile(typed["history"] >= 5, 2), minlength=2 * len(hashes)).reshape(-1, 2)
    return TypedAnswers(hashes[counts.sum(1) > 1], counts[counts.sum(1) > 1])


class Episodes:
    """Each episode's run of rows on the tape, with its inputs and labels."""

    def __init__(self, current: Pass, rows: OpenRows) -> None:
        results, self.actions = current.folded.out.results[rows.events], current.folded.desk.actions.items
        _, firsts, numbers = np.unique(rows.episodes, return_index=True, return_inverse=True)
        self.starts, self.lengths = results["actions_begin"][firsts].astype(np.int64), np.zeros(len(firsts), np.int64)
        np.maximum.at(self.lengths, numbers, (results["actions_end"] - results["actions_begin"]).astype(np.int64))
        self.labels, self.groups = rows.labels[firsts], current.groups[rows.events[firsts]]
        self.trails = current.folded.out.episodes["trail"][rows.events[firsts]]
        self.fresh = np.bincount(numbers, current.fresh[rows.events]) > 0
        self.began_at = current.folded.columns.rows["time"][rows.events[firsts]]
        self.training = (self.groups != VALIDATION).nonzero()[0]
        self.validation = (self.groups == VALIDATION).nonzero()[0]

        # A row meets the typed answers of other students only.
        events = current.folded.at_risk
        places, groups = current.folded.out.results["actions_end"][events] - 1, current.groups[events]
        typed = [
            count_typed_answers(self.actions[places[~np.isin(groups, (g, VALIDATION))]]) for g in range(GROUPS + 1)
        ]
        self.typed = typed[VALIDATION]
        self.numbers = np.zeros(
            (len(self.actions), action_features(self.actions, places[:0], self.typed).shape[1]), np.float32
        )
        for group, table in enumerate(typed):
            places = self.places((self.groups == group).nonzero()[0])
            self.numbers[places] = action_features(self.actions, places, table)

    def places(self, chosen: np.ndarray) -> np.ndarray:
        return runs(self.starts[chosen], self.lengths[chosen])

    def run(self, network: RiskNetwork, chosen: np.ndarray) -> tuple[Tensor, Tensor, np.ndarray]:
        """The logits, the labels and the place of each row of these episodes."""
        chosen = chosen[np.argsort(-self.lengths[chosen], kind="stable")]
        places, episodes, sizes = pack_steps(self.starts[chosen], self.lengths[chosen])
        logits = network(self.numbers[places], self.actions["history"][places], self.trails[chosen[episodes]], sizes)[0]
        return logits, torch.from_numpy(self.labels[chosen[episodes]]).to(logits), places

    def require_enough(self) -> None:
        wheelspins, stopouts = self.labels[self.training].sum(0).tolist()
        if len(self.training) < MIN_EPISODES or max(wheelspins, stopouts) < MIN_OF_AN_OUTCOME:
            raise TooLittleData(
                f"the training students have {len(self.training)} finished episodes, with {wheelspins} wheel-spins and "
                f"{stopouts} stop-outs; risks need {MIN_EPISODES}, with {MIN_OF_AN_OUTCOME} of either. In a log with "
                "timestamps, an episode counts only if it began 14 days (twice --absence-days) before the end"
            )


def next_outcomes(folded: Folded) -> np.ndarray:
    """For each place on the tape of actions, whether the student's next problems in that unit were right; else -1."""
    units, first = folded.desk.slots["episode"], folded.out.results["first"] != 0
    order = units.argsort(kind="stable")
    problems, before = order[first[order]], np.empty(len(order), np.int64)
    before[order] = first[order].cumsum()
    following = before[folded.at_risk, None] + np.arange(AHEAD)
    events = problems.take(following, mode="clip")
    exists = (following < len(problems)) & (units[events] == units[folded.at_risk, None])
    outcomes = np.full((len(folded.desk.actions.items), AHEAD), -1, np.int8)
    places = folded.out.results["actions_end"][folded.at_risk] - 1
    outcomes[places] = np.where(exists, folded.columns.rows["correct"][events], -1)
    return outcomes
