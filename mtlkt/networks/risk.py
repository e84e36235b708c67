"""The LSTMs for wheel-spinning and stop-out. One code path runs a whole episode, or one more step of it.

Rows are packed by step: every episode's first action, then the second of those that have one, and so on, with the
longest episode first. `sizes` is the number of episodes at each step. Axes: R rows, E episodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mtlkt.fold.layout import ACTION_FEATURES, ACTION_NUMBERS, ACTION_STEP
from mtlkt.index import Index
from mtlkt.networks.config import RiskConfig
from mtlkt.networks.scaling import Scaling
from mtlkt.networks.typed_answers import TYPED_FEATURES, TypedAnswers
from mtlkt.records import RISKS

PAPER_FEATURES = (*TYPED_FEATURES, *ACTION_FEATURES.split())
FEATURES = (*TYPED_FEATURES, *(ACTION_NUMBERS.names or ()))
TRIPLES = 125  # Three actions, each one of four or none.
_DENSE = 48


class Steps(NamedTuple):
    numbers: Tensor  # [R, FEATURES]
    history: Tensor  # [R]: previous_3_actions is history // 5, and current_and_past_2_actions is history % 125.
    units: Tensor  # [R]
    sizes: list[int]


def pack_steps(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """For episodes sorted longest first: each packed row's place on the tape, its episode, and the sizes."""
    steps, episodes = (np.arange(lengths[0])[:, None] < lengths).nonzero()
    return starts[episodes] + steps, episodes, np.bincount(steps).tolist()


def action_features(actions: np.ndarray, places: np.ndarray, typed: TypedAnswers) -> np.ndarray:
    """FEATURES, for these places on a tape of actions."""
    numbers = actions["numbers"][places] * np.float32(1 / ACTION_STEP)
    return np.concatenate([typed.features(actions, places), numbers], axis=1)


class Lstm(nn.Module):
    """Written out, because the paper's activation is not one that torch's LSTM offers."""

    def __init__(self, inputs: int, size: int, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.size, self.activation = size, activation
        self.from_input, self.from_hidden = nn.Linear(inputs, 4 * size), nn.Linear(size, 4 * size, bias=False)
        with torch.no_grad():
            self.from_input.bias[size : 2 * size] += 1.0  # Remember at first.

    def forward(self, inputs: Tensor, sizes: list[int], state: Tensor) -> tuple[Tensor, Tensor]:
        """[R, inputs] and [E, 2 * size] to [R, size] and each episode's last state."""
        hidden, cell = state.chunk(2, 1)
        outputs, finished = [], []
        for step in self.from_input(inputs).split(sizes):
            if len(step) < len(hidden):
                finished.append(torch.cat([hidden[len(step) :], cell[len(step) :]], 1))
                hidden, cell = hidden[: len(step)], cell[: len(step)]
            gates = step + self.from_hidden(hidden)
            keep_new, keep_old, show, _ = gates.sigmoid().chunk(4, 1)
            cell = torch.addcmul(keep_old * cell, keep_new, self.activation(gates[:, 3 * self.size :].contiguous()))
            hidden = show * self.activation(cell)
            outputs.append(hidden)
        return torch.cat(outputs), torch.cat([torch.cat([hidden, cell], 1), *reversed(finished)])


def _leaky(inputs: Tensor) -> Tensor:
    return F.leaky_relu(inputs, 0.2).clamp(-50, 50)  # Unbounded, the cell can overflow in a long episode.


class RiskNetwork(nn.Module):
    """The paper's has a stack of LSTMs for each label. The default has one for both, and sees the student's past."""

    slope: Tensor
    intercept: Tensor

    def __init__(self, config: RiskConfig, units: np.ndarray, typed: TypedAnswers) -> None:
        super().__init__()
        self.config, self.units, self.typed = config, Index.of(units), typed
        self.is_paper = config.preset == "paper"
        self.scaling = Scaling(len(FEATURES))
        if self.is_paper:
            inputs, stacks, activation = len(PAPER_FEATURES) + 2 * TRIPLES, len(RISKS), _leaky
            self.heads = nn.ModuleList(nn.Linear(config.layers[-1], 1) for _ in RISKS)
        else:
            inputs, stacks, activation = _DENSE, 1, torch.tanh  # type: ignore[assignment]
            self.dense = nn.Linear(len(FEATURES), _DENSE)
            self.triples = nn.Parameter(torch.zeros(TRIPLES, _DENSE))
            self.unit_table = nn.Parameter(torch.zeros(len(units) + 1, _DENSE))
            head = nn.Sequential(
                nn.Linear(_DENSE + config.layers[-1], _DENSE), nn.SiLU(), nn.Linear(_DENSE, len(RISKS))
            )
            self.heads = nn.ModuleList([head])
        sizes = (inputs, *config.layers)
        self.lstms = nn.ModuleList(
            Lstm(a, b, activation) for _ in range(stacks) for a, b in zip(sizes, config.layers, strict=False)
        )
        self.state_sizes = [2 * size for size in config.layers] * stacks
        self.register_buffer("slope", torch.ones(len(RISKS)))  # Calibration, fitted on validation students.
        self.register_buffer("intercept", torch.zeros(len(RISKS)))

    def steps(self, numbers: np.ndarray, history: np.ndarray, units: np.ndarray, sizes: list[int]) -> Steps:
        arrays = numbers, history.astype(np.int64), self.units.find(units) + 1
        return Steps(*(torch.from_numpy(array).to(self.slope.device) for array in arrays), sizes)  # type: ignore[call-arg]

    def forward(self, steps: Steps, state: Tensor | None = None) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The logits [R, 2] before calibration, each episode's new state, and each stack's last hidden layer."""
        if state is None:
            state = steps.numbers.new_zeros(steps.sizes[0], sum(self.state_sizes))
        inputs = hidden = self._inputs(steps)
        states, tops = [], []
        for number, (lstm, old) in enumerate(zip(self.lstms, state.split(self.state_sizes, 1), strict=True), 1):
            hidden, new = lstm(hidden, steps.sizes, old)
            states.append(new)
            if number % len(self.config.layers) == 0:
                tops.append(hidden)
                hidden = inputs
        seen = tops if self.is_paper else [torch.cat([inputs, tops[0]], 1)]
        logits = [
            head(F.dropout(x, self.config.dropout, self.training)) for head, x in zip(self.heads, seen, strict=True)
        ]
        return torch.cat(logits, 1), torch.cat(states, 1), tops

    def risks(self, logits: Tensor) -> Tensor:
        risks = torch.addcmul(self.intercept, logits, self.slope).clamp(-12, 12).sigmoid()
        return risks / risks.sum(1, keepdim=True).clamp(min=1)  # An episode ends in one way.

    def _inputs(self, steps: Steps) -> Tensor:
        numbers, current = self.scaling(steps.numbers), steps.history % TRIPLES
        if self.is_paper:
            triples = F.one_hot(torch.stack([steps.history // 5, current], 1), TRIPLES).flatten(1)
            return torch.cat([numbers[:, : len(PAPER_FEATURES)], triples.float()], 1)
        units = steps.units * (torch.rand(len(numbers), device=numbers.device) > 0.2) if self.training else steps.units
        return F.silu(self.dense(numbers) + F.embedding(current, self.triples) + F.embedding(units, self.unit_table))
