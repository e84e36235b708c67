"""Training the risk network on whole episodes, calibrating it, and choosing its thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mtlkt.columns import runs
from mtlkt.networks.config import RISK
from mtlkt.networks.risk import RiskNetwork, action_features, pack_steps
from mtlkt.networks.typed_answers import TypedAnswers
from mtlkt.records import RISKS
from trainer.fitting.episodes import OpenRows
from trainer.fitting.knowledge import WARM_EPOCHS, WARM_RATE, earned, replayed
from trainer.fitting.log import GROUPS, VALIDATION, Pass
from trainer.fitting.loop import Recipe, carry_over, train
from trainer.fitting.settings import FitSettings, TooLittleData
from trainer.fitting.thresholds import NEVER

RECIPES = {"default": Recipe(8, 6e-3, decay=0.05), "paper": Recipe(7, 5e-3)}
EPISODES_A_STEP = 256
MOST_ROWS_SEEN = 4_000_000
MIN_EPISODES, MIN_OF_AN_OUTCOME = 200, 10
UNIT_EPISODES, MOST_UNITS, UNIT_DECAY = 50, 20_000, 1.0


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
        self.units = current.folded.columns.rows["unit"][rows.events[firsts]]
        self.fresh = np.bincount(numbers, current.fresh[rows.events]) > 0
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
        steps = network.steps(
            self.numbers[places], self.actions["history"][places], self.units[chosen[episodes]], sizes
        )
        logits = network(steps)[0]
        return logits, torch.from_numpy(self.labels[chosen[episodes]]).to(logits), places

    def require_enough(self) -> None:
        wheelspins, stopouts = self.labels[self.training].sum(0).tolist()
        if len(self.training) < MIN_EPISODES or max(wheelspins, stopouts) < MIN_OF_AN_OUTCOME:
            raise TooLittleData(
                f"the training students have {len(self.training)} finished episodes, with {wheelspins} wheel-spins and "
                f"{stopouts} stop-outs; risks need {MIN_EPISODES}, with {MIN_OF_AN_OUTCOME} of either"
            )


def fit_risk(
    current: Pass,
    rows: OpenRows,
    settings: FitSettings,
    start: RiskNetwork | None,
    device: torch.device,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> tuple[RiskNetwork, list[Any]]:
    episodes = Episodes(current, rows)
    episodes.require_enough()
    units = earned(episodes.units[episodes.training], UNIT_EPISODES, MOST_UNITS, start.units.hashes if start else None)
    network = RiskNetwork(RISK[settings.preset], units, episodes.typed)
    places = episodes.places(episodes.training)
    if start:
        carry_over(start, network)
    else:
        for head, rates in zip(
            network.heads, np.split(episodes.labels[episodes.training].mean(0), len(network.heads)), strict=True
        ):
            list(head.parameters())[-1].data.copy_(torch.logit(torch.from_numpy(rates), 1e-3))  # The last bias.
    (network.scaling.widen if start else network.scaling.fit)(episodes.numbers[places[:: 1 + len(places) // 200_000]])
    network.to(device)

    def epoch(_: int) -> Iterator[tuple[Tensor, float, float]]:
        chosen = random.permutation(episodes.training[replayed(episodes.fresh[episodes.training], random)])
        steps = np.array_split(chosen, min(max(len(chosen) // EPISODES_A_STEP, 25), len(chosen)))
        for done, step in enumerate(steps, 1):
            logits, labels, _places = episodes.run(network, step)
            loss = F.binary_cross_entropy_with_logits(logits, labels)
            yield loss, loss.item(), done / len(steps)

    @torch.no_grad()
    def held_out() -> tuple[Tensor, Tensor]:
        parts = [
            episodes.run(network, part)
            for part in np.array_split(episodes.validation, 1 + len(episodes.validation) // 4000)
        ]
        return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])

    def validate() -> float | None:
        return F.binary_cross_entropy_with_logits(*held_out()).item() if len(episodes.validation) else None

    recipe = RECIPES[settings.preset]
    recipe = replace(recipe, epochs=max(2, min(recipe.epochs, MOST_ROWS_SEEN // len(places))))
    if start:
        recipe = replace(recipe, epochs=WARM_EPOCHS, rate=recipe.rate * WARM_RATE)
    curve = train(network, recipe, epoch, validate, report, {"unit_table": UNIT_DECAY})
    if len(episodes.validation):
        _calibrate(
            network, *held_out(), len(np.unique(current.folded.desk.slots["student"][current.validation_answers]))
        )
    return network.cpu(), curve


def _calibrate(network: RiskNetwork, logits: Tensor, labels: Tensor, students: int) -> None:
    """Platt scaling, drawn towards no change: the rows of a few students say less than their number suggests."""
    change = torch.zeros(2, len(RISKS), device=logits.device, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = F.binary_cross_entropy_with_logits(logits * (1 + change[0]) + change[1], labels)
        total = total + 5 * change.square().mean() / max(students, 1)
        total.backward()
        return total

    optimizer.step(loss)
    network.slope.copy_(1 + change.detach()[0])
    network.intercept.copy_(change.detach()[1])


def choose_thresholds(
    rows: OpenRows, risks: np.ndarray, precision: float
) -> tuple[tuple[float, float], dict[str, Any]]:
    """The thresholds, and what each gave on these rows."""
    thresholds, promises = [], {}
    for risk, name in enumerate(RISKS):
        warnings = rows.warnings(risks, risk)
        thresholds.append(warnings.threshold_for(precision))
        never = {"reason": f"no threshold reaches a precision of {precision:g} on the validation students"}
        promises[name] = never if thresholds[-1] == NEVER else warnings.at(thresholds[-1])
    return (thresholds[0], thresholds[1]), promises
