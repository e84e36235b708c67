"""The training loop of every network: averaged weights, judged on validation students after each epoch."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mtlkt.errors import MtlktError

Progress = Callable[[str, int, int], None]  # The stage, the work done, and the work in all.
Curve = list[dict[str, float | None]]


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rate: float
    one_cycle: bool = True  # Else the rate is constant.
    decay: float = 0.0
    patience: int = 3
    epsilon: float = 1e-8  # A large one slows the rows of rare ids, whose gradients are small, and little else.


def pick_device(name: str) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MtlktError(f"cannot train on device {name!r}: {str(error).splitlines()[0].split('. ')[0]}") from None
    return device


def carry_over(old: nn.Module, new: nn.Module) -> None:
    """Start from earlier weights. A table that has grown keeps its rows, and its new ones start as the unknown id's."""
    weights = new.state_dict()
    for name, tensor in old.state_dict().items():
        if len(weights[name]) > len(tensor):
            unknown = tensor[: 2 if name.endswith("outcomes") else 1]
            tensor = torch.cat([tensor, unknown.repeat((len(weights[name]) - len(tensor)) // len(unknown), 1)])
        weights[name].copy_(tensor)


def train(
    network: nn.Module,
    recipe: Recipe,
    epoch: Callable[[int], Iterable[tuple[Tensor, float, float]]],
    validate: Callable[[], float | None],
    report: Callable[[float], None],
    decays: dict[str, float],
) -> Curve:
    """Leave the network with its best averaged weights, which may be those that it came with.

    `epoch` yields each step's loss, its log loss alone, and the share of the epoch that is done.
    `decays` overrides the recipe's for some parameters.
    """
    by_decay = defaultdict(list)
    for name, weights in network.named_parameters():
        by_decay[decays.get(name, recipe.decay if weights.ndim > 1 else 0.0)].append(weights)
    groups = [{"params": group, "weight_decay": decay} for decay, group in by_decay.items()]
    optimizer = torch.optim.AdamW(groups, recipe.rate, betas=(0.9, 0.99), eps=recipe.epsilon, fused=True)
    live = [weights.detach() for weights in network.parameters()]
    averaged, best = ([weights.clone() for weights in live] for _ in range(2))
    network.eval()
    best_loss, best_epoch, steps = validate(), 0, 0
    curve: Curve = [{"epoch": 0, "training": None, "validation": best_loss}]

    for number in range(1, recipe.epochs + 1):
        network.train()
        losses = []
        for loss, plain, share in epoch(number):
            done = (number - 1 + share) / recipe.epochs
            for group in optimizer.param_groups:
                group["lr"] = recipe.rate * (min(done / 0.1, (1.03 - done) / 0.93) if recipe.one_cycle else 1)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
            steps += 1
            torch._foreach_lerp_(
                averaged, live, min(1.0, (8 if recipe.one_cycle else 4) / steps)
            )  # Of the last 1/8 or 1/4.
            losses.append(plain)
            report(done)

        network.eval()
        trained = [weights.clone() for weights in live]
        torch._foreach_copy_(live, averaged)
        score = validate()
        curve.append({"epoch": number, "training": float(np.mean(losses)), "validation": score})
        if score is None or best_loss is None or score < best_loss:
            best_loss, best_epoch = score, number
            torch._foreach_copy_(best, averaged)
        torch._foreach_copy_(live, trained)
        if number - best_epoch >= recipe.patience:
            break
    torch._foreach_copy_(live, best)
    report(1.0)
    return curve
