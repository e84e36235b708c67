"""Training the risk network on whole episodes, calibrating it, and choosing its thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mtlkt.networks.config import RISK
from mtlkt.networks.risk import RiskNetwork
from mtlkt.networks.steps import unit_of
from mtlkt.records import RISKS
from trainer.fitting.episodes import OpenRows
from trainer.fitting.knowledge import WARM_EPOCHS, WARM_RATE, earned, replayed
from trainer.fitting.log import Pass
from trainer.fitting.loop import Recipe, carry_over, train
from trainer.fitting.sequences import Episodes, next_outcomes
from trainer.fitting.settings import FitSettings
from trainer.fitting.thresholds import NEVER

RECIPES = {"default": Recipe(8, 1e-2, decay=0.15), "paper": Recipe(7, 5e-3)}
EPISODES_A_STEP = 256
MOST_ROWS_SEEN = 4_000_000
UNIT_EPISODES, MOST_UNITS = 50, 5_000
DECAYS = {"unit_table": 0.2, "trail_residuals": 1.0, "trail_presence": 1.0}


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
    ahead = next_outcomes(current.folded)
    # An outcome is known only two spells of absence after the start, when its events have long stopped being fresh.
    times = current.folded.columns.rows["time"]
    known_by_then = times[~current.fresh].max(initial=0) - 2 * settings.rules.absence_seconds
    fresh = episodes.fresh | (episodes.began_at > max(known_by_then, 0))
    units = earned(
        unit_of(episodes.trails[episodes.training, 0]), UNIT_EPISODES, MOST_UNITS, start.units.hashes if start else None
    )
    network = RiskNetwork(RISK[settings.preset], units, episodes.typed)
    places = episodes.places(episodes.training)
    if start:
        carry_over(start, network)
    else:
        for head, rates in zip(
            network.heads, np.split(episodes.labels[episodes.training].mean(0), len(network.heads)), strict=True
        ):
            list(head.parameters())[-1].data[: len(rates)] = torch.logit(
                torch.from_numpy(rates), 1e-3
            )  # The last bias.
    (network.scaling.widen if start else network.scaling.fit)(episodes.numbers[places[:: 1 + len(places) // 200_000]])
    network.to(device)

    def epoch(_: int) -> Iterator[tuple[Tensor, float, float]]:
        chosen = random.permutation(episodes.training[replayed(fresh[episodes.training], random)])
        steps = np.array_split(chosen, min(max(len(chosen) // EPISODES_A_STEP, 25), len(chosen)))
        for done, step in enumerate(steps, 1):
            logits, labels, stepped = episodes.run(network, step)
            loss = total = F.binary_cross_entropy_with_logits(logits[:, : len(RISKS)], labels)
            if not network.is_paper:
                targets = torch.from_numpy(ahead[stepped]).to(logits)
                weights = (targets >= 0).float()
                total = loss + F.binary_cross_entropy_with_logits(logits[:, len(RISKS) :], targets * weights, weights)
            yield total, loss.item(), done / len(steps)

    @torch.no_grad()
    def held_out() -> tuple[Tensor, Tensor]:
        parts = [
            episodes.run(network, part)
            for part in np.array_split(episodes.validation, 1 + len(episodes.validation) // 4000)
        ]
        return torch.cat([part[0][:, : len(RISKS)] for part in parts]), torch.cat([part[1] for part in parts])

    def validate() -> float | None:
        return F.binary_cross_entropy_with_logits(*held_out()).item() if len(episodes.validation) else None

    recipe = RECIPES[settings.preset]
    recipe = replace(recipe, epochs=max(2, min(recipe.epochs, MOST_ROWS_SEEN // len(places))))
    if start:
        recipe = replace(recipe, epochs=WARM_EPOCHS, rate=recipe.rate * WARM_RATE)
    curve = train(network, recipe, epoch, validate, report, DECAYS)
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
    never = {"reason": f"no threshold reaches a precision of {precision:g} on the validation students"}
    promises: dict[str, Any] = {
        name: rows.warnings(risks, risk).promise(precision) or never for risk, name in enumerate(RISKS)
    }
    wheelspin, stopout = (promise.get("threshold", NEVER) for promise in promises.values())
    return (wheelspin, stopout), promises
