"""Bringing inputs to the range that they had in training."""

import numpy as np
import torch
from torch import Tensor, nn


class Scaling(nn.Module):
    """Standardises each input, and holds it to the range seen in training: live counts grow without end."""

    mean: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name in ("mean", "low", "high"):
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, inputs: np.ndarray) -> None:
        self.mean.copy_(torch.from_numpy(inputs.mean(0, dtype=np.float64)))
        self.scale.copy_(torch.from_numpy(1 / np.maximum(inputs.std(0, dtype=np.float64), 0.05)))
        self.low.copy_(self.mean)
        self.high.copy_(self.mean)
        self.widen(inputs)

    def widen(self, inputs: np.ndarray) -> None:
        torch.minimum(self.low, torch.from_numpy(inputs.min(0)).to(self.low), out=self.low)
        torch.maximum(self.high, torch.from_numpy(inputs.max(0)).to(self.high), out=self.high)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.clamp(self.low, self.high).sub_(self.mean).mul_(self.scale)
