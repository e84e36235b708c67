"""The LSTMs for wheel-spinning and stop-out. One code path runs a whole episode, or one more step of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from mtlkt.index import Index
from mtlkt.networks.config import RiskConfig
from mtlkt.networks.knowledge import on_device, sum_of_bags, table
from mtlkt.networks.scaling import Scaling
from mtlkt.networks.steps import FEATURES, PAPER_FEATURES, STANDINGS, TRIPLES, Steps, lay_out_steps
from mtlkt.networks.typed_answers import TypedAnswers
from mtlkt.records import RISKS

_DENSE, _TRAIL = 48, 16
AHEAD = 4  # In training, the default also guesses whether this many next problems are right.


def _run(lstm: Any, rows: Tensor, sizes: list[int], state: tuple[Tensor, Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
    """Each row's output, and each episode's new state."""
    if len(sizes) == 1:  # As live: torch's own cell, without the cost of unpacking a sequence.
        new = torch.lstm_cell(rows, state, *lstm._flat_weights)
        return new[0], new
    packed, new = lstm(PackedSequence(rows, torch.tensor(sizes)), [part[None].contiguous() for part in state])
    return packed.data, [part[0] for part in new]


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
            inputs, stacks = len(PAPER_FEATURES) + 2 * TRIPLES, len(RISKS)
            self.heads = nn.ModuleList(nn.Linear(config.layers[-1], 1) for _ in RISKS)
        else:
            inputs, stacks = _DENSE, 1
            self.dense = nn.Linear(len(FEATURES), _DENSE)
            self.triples = nn.Parameter(torch.zeros(TRIPLES, _DENSE))
            self.unit_table = nn.Parameter(torch.zeros(len(units) + 1, _DENSE))
            self.standings = nn.Parameter(torch.zeros(STANDINGS, _DENSE))
            self.trail_residuals, self.trail_presence = (table(len(units) + 1, _TRAIL, 0.05) for _ in range(2))
            self.trail_keys, self.from_trail = table(len(units) + 1, _TRAIL, 0.3), nn.Linear(2 * _TRAIL, _DENSE)
            top = nn.Linear(_DENSE + config.layers[-1], _DENSE)
            head = nn.Sequential(top, nn.SiLU(), nn.Linear(_DENSE, len(RISKS) + AHEAD))
            self.heads = nn.ModuleList([head])
        sizes = (inputs, *config.layers)
        self.lstms = nn.ModuleList(
            nn.LSTM(a, b) for _ in range(stacks) for a, b in zip(sizes, config.layers, strict=False)
        )
        self.state_sizes = [size for size in config.layers for _ in ("hidden", "cell")] * stacks
        self.register_buffer("slope", torch.ones(len(RISKS)))  # Calibration, fitted on validation students.
        self.register_buffer("intercept", torch.zeros(len(RISKS)))

    def forward(
        self,
        numbers: np.ndarray,
        history: np.ndarray,
        trails: np.ndarray,
        sizes: list[int],
        state: np.ndarray | None = None,
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """For packed rows: the logits, each episode's new state, and each stack's last hidden layer.

        The risks' logits come first.
        """
        state = np.zeros((sizes[0], sum(self.state_sizes)), np.float32) if state is None else state
        held, *tensors = on_device((state, *lay_out_steps(numbers, history, trails, self.units)), self.slope.device)
        inputs = hidden = self._inputs(Steps._make(tensors))
        old, states, tops = iter(held.split_with_sizes(self.state_sizes, 1)), list[Tensor](), []
        for number, lstm in enumerate(self.lstms, 1):
            hidden, new = _run(lstm, hidden, sizes, (next(old), next(old)))
            hidden = F.leaky_relu(hidden, 0.2) if self.is_paper else hidden
            states += new
            if number % len(self.config.layers) == 0:
                tops.append(hidden)
                hidden = inputs
        seen = tops if self.is_paper else [torch.cat([inputs, tops[0]], 1)]
        if self.training:
            seen = [F.dropout(each, self.config.dropout) for each in seen]
        return (
            torch.cat([head(each) for head, each in zip(self.heads, seen, strict=True)], 1),
            torch.cat(states, 1),
            tops,
        )

    def risks(self, logits: Tensor) -> np.ndarray:
        calibrated = torch.addcmul(self.intercept, logits[:, : len(RISKS)], self.slope)
        risks = calibrated.clamp_(-12, 12).sigmoid_().numpy()
        return risks / np.maximum(risks[:, :1] + risks[:, 1:], 1)  # An episode ends in one way.

    def _inputs(self, steps: Steps) -> Tensor:
        numbers = self.scaling(steps.numbers)
        if self.is_paper:
            triples = F.one_hot(torch.stack([steps.previous, steps.current], 1), TRIPLES).flatten(1)
            return torch.cat([numbers[:, : len(PAPER_FEATURES)], triples.float()], 1)
        unit, earlier = steps.unit, steps.earlier
        if self.training:  # New assignments will come.
            unit = unit * (torch.rand(len(unit), device=unit.device) > 0.05)
        trail = sum_of_bags(self.trail_residuals, earlier, steps.offsets, steps.residuals)
        trail = trail + sum_of_bags(self.trail_presence, earlier, steps.offsets, steps.presence)
        trail = F.dropout(trail, 0.2) if self.training else trail
        hidden = self.dense(numbers) + self.from_trail(
            torch.cat([trail, trail * F.embedding(unit, self.trail_keys)], 1)
        )
        hidden = hidden + F.embedding(steps.current, self.triples) + F.embedding(steps.standing, self.standings)
        return F.silu(hidden + F.embedding(unit, self.unit_table))
