"""The LSTMs for wheel-spinning and stop-out. One code path runs a whole episode, or one more step of it.

Rows are packed by step: every episode's first action, then the second of those that have one, and so on, with the
longest episode first. `sizes` is the number of episodes at each step. Axes: R rows, E episodes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from mtlkt.fold.layout import ACTION_FEATURES, ACTION_NUMBERS, ACTION_STEP
from mtlkt.index import Index
from mtlkt.networks.config import RiskConfig
from mtlkt.networks.knowledge import sum_of_bags, table
from mtlkt.networks.scaling import Scaling
from mtlkt.networks.typed_answers import TYPED_FEATURES, TypedAnswers
from mtlkt.records import RISKS

PAPER_FEATURES = (*TYPED_FEATURES, *ACTION_FEATURES.split())
FEATURES = (*TYPED_FEATURES, *(ACTION_NUMBERS.names or ()))
TRIPLES = 125  # Three actions, each one of four or none.
_DENSE, _TRAIL = 48, 16
_SLACK, _STREAK = FEATURES.index("slack"), FEATURES.index("streak")
AHEAD = 4  # In training, the default also guesses whether this many next problems are right.


class Steps(NamedTuple):
    numbers: Tensor  # [R, FEATURES]
    history: Tensor  # [R]: previous_3_actions is history // 5, and current_and_past_2_actions is history % 125.
    standing: Tensor  # [R]: the episode's slack and streak, as one of 64 rows.
    unit: Tensor  # [R]: the episode's own.
    earlier: Tensor  # A bag of the student's earlier units for each row,
    offsets: Tensor  # where each bag begins,
    residuals: Tensor  # the residuals on those units,
    presence: Tensor  # and equal weights for as many as there are.
    sizes: list[int]


def pack_steps(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """For episodes sorted longest first: each packed row's place on the tape, its episode, and the sizes."""
    steps, episodes = (np.arange(lengths[0])[:, None] < lengths).nonzero()
    return starts[episodes] + steps, episodes, np.bincount(steps).tolist()


def unit_of(trails: np.ndarray) -> np.ndarray:
    return (trails >> 8).astype(np.uint64)


def action_features(actions: np.ndarray, places: np.ndarray, typed: TypedAnswers) -> np.ndarray:
    """FEATURES, for these places on a tape of actions."""
    numbers = actions["numbers"][places] * np.float32(1 / ACTION_STEP)
    return np.concatenate([typed.features(actions, places), numbers], axis=1)


def _run(lstm: Any, rows: Tensor, sizes: list[int], state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
    """Each row's output, and each episode's new state."""
    if len(sizes) == 1:  # As live: torch's own cell, without the cost of unpacking a sequence.
        new = torch.lstm_cell(rows, tuple(state), *lstm.all_weights[0])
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
            self.standings = nn.Parameter(torch.zeros(64, _DENSE))
            self.trail_residuals, self.trail_presence = (table(len(units) + 1, _TRAIL, 0.05) for _ in range(2))
            self.trail_keys, self.from_trail = table(len(units) + 1, _TRAIL, 0.3), nn.Linear(2 * _TRAIL, _DENSE)
            top = nn.Linear(_DENSE + config.layers[-1], _DENSE)
            head = nn.Sequential(top, nn.SiLU(), nn.Linear(_DENSE, len(RISKS) + AHEAD))
            self.heads = nn.ModuleList([head])
        sizes = (inputs, *config.layers)
        self.lstms = nn.ModuleList(
            nn.LSTM(a, b) for _ in range(stacks) for a, b in zip(sizes, config.layers, strict=False)
        )
        self.state_sizes = [2 * size for size in config.layers] * stacks
        self.register_buffer("slope", torch.ones(len(RISKS)))  # Calibration, fitted on validation students.
        self.register_buffer("intercept", torch.zeros(len(RISKS)))

    def steps(self, numbers: np.ndarray, history: np.ndarray, trails: np.ndarray, sizes: list[int]) -> Steps:
        slack, streak = numbers[:, _SLACK].astype(np.int64), numbers[:, _STREAK].astype(np.int64)
        earlier = trails[:, 1:]
        present = (earlier != 0).astype(np.float32)
        units = self.units.find(unit_of(trails).reshape(-1)).reshape(trails.shape) + 1
        arrays = (
            numbers,
            history.astype(np.int64),
            np.minimum(slack + 1, 15) * 4 + np.minimum(streak, 3),
            units[:, 0],
            units[:, 1:].reshape(-1),
            np.arange(0, earlier.size, earlier.shape[1]),
            (((earlier & 255).astype(np.float32) - 128) / 32 * present).reshape(-1),
            (present / np.sqrt(1 + present.sum(1, keepdims=True))).reshape(-1),
        )
        device = self.slope.device
        return Steps._make([*(torch.from_numpy(array).to(device) for array in arrays), sizes])

    def forward(self, steps: Steps, state: Tensor | None = None) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The logits, each episode's new state, and each stack's last hidden layer. The risks' logits come first."""
        if state is None:
            state = steps.numbers.new_zeros(steps.sizes[0], sum(self.state_sizes))
        inputs = hidden = self._inputs(steps)
        states: list[Tensor] = []
        tops = []
        for number, (lstm, old) in enumerate(zip(self.lstms, state.split(self.state_sizes, 1), strict=True), 1):
            hidden, new = _run(lstm, hidden, steps.sizes, old.chunk(2, 1))
            hidden = F.leaky_relu(hidden, 0.2) if self.is_paper else hidden
            states += new
            if number % len(self.config.layers) == 0:
                tops.append(hidden)
                hidden = inputs
        seen = tops if self.is_paper else [torch.cat([inputs, tops[0]], 1)]
        logits = [
            head(F.dropout(x, self.config.dropout, self.training)) for head, x in zip(self.heads, seen, strict=True)
        ]
        return torch.cat(logits, 1), torch.cat(states, 1), tops

    def risks(self, logits: Tensor) -> Tensor:
        risks = torch.addcmul(self.intercept, logits[:, : len(RISKS)], self.slope).clamp(-12, 12).sigmoid()
        return risks / risks.sum(1, keepdim=True).clamp(min=1)  # An episode ends in one way.

    def _inputs(self, steps: Steps) -> Tensor:
        numbers, current = self.scaling(steps.numbers), steps.history % TRIPLES
        if self.is_paper:
            triples = F.one_hot(torch.stack([steps.history // 5, current], 1), TRIPLES).flatten(1)
            return torch.cat([numbers[:, : len(PAPER_FEATURES)], triples.float()], 1)
        unit, earlier = steps.unit, steps.earlier
        if self.training:  # New assignments will come.
            unit = unit * (torch.rand(len(unit), device=unit.device) > 0.05)
        trail = sum_of_bags(self.trail_residuals, earlier, steps.offsets, steps.residuals)
        trail = trail + sum_of_bags(self.trail_presence, earlier, steps.offsets, steps.presence)
        trail = F.dropout(trail, 0.2, self.training)
        hidden = self.dense(numbers) + self.from_trail(
            torch.cat([trail, trail * F.embedding(unit, self.trail_keys)], 1)
        )
        hidden = hidden + F.embedding(current, self.triples) + F.embedding(steps.standing, self.standings)
        return F.silu(hidden + F.embedding(unit, self.unit_table))
