"""What the two knowledge networks share: their ids, their inputs and the way they are served."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mtlkt.fold.step import Folded
from mtlkt.networks.config import KnowledgeConfig
from mtlkt.networks.inference import infer_each
from mtlkt.networks.vocabulary import Phi, Vocabulary
from mtlkt.networks.window import PAD, Window, lay_out, serving_blocks

NEVER = -1e9  # The score of a place that a question may not see.


class Reading(NamedTuple):
    """A network's reading of some blocks. Axes as in `window`; D is the width."""

    logit: Tensor  # [B, Q]
    state: Tensor  # K: [B, Q, D]
    memory: Tensor  # L: [B, Q, D]
    attention: Tensor  # [B, heads, Q, T]
    tasks: Tensor | None  # [B, Q, 2]: question difficulty and the second task. Only in training.


class KnowledgeNetwork(nn.Module):
    blocks_at_once = 64

    def __init__(self, config: KnowledgeConfig, vocabulary: Vocabulary, phi: Phi) -> None:
        super().__init__()
        self.config, self.vocabulary, self.phi = config, vocabulary, phi
        self.tasks: dict[str, object] = {}  # The second task, and the correlations that chose it.
        self.device = torch.device("cpu")

    def read(self, folded: Folded, blocks: np.ndarray, phi: Phi | None = None) -> Reading:
        """Training gives a Phi that was built from other students."""
        window = lay_out(folded, blocks, self.vocabulary, phi or self.phi, self.config.bias)
        return self.forward(Window._make(on_device(window, self.device)), folded, blocks)

    def forward(self, window: Window, folded: Folded, blocks: np.ndarray) -> Reading:
        raise NotImplementedError

    def shared_weights(self) -> list[Tensor]:
        """The last weights that both difficulty tasks use, where GradNorm compares their gradients."""
        raise NotImplementedError

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        chances = np.empty(len(folded.columns) - PAD, np.float32)  # Padding lands in the last place.

        def predict_blocks(blocks: np.ndarray) -> None:
            chances[blocks] = self.read(folded, blocks).logit.clamp_(-9, 9).sigmoid_().cpu().numpy()

        infer_each(predict_blocks, list(serving_blocks(folded, events, self.blocks_at_once)))
        return chances[events]

    def tensor(self, array: np.ndarray) -> Tensor:
        return next(on_device([array], self.device))

    def forget_some(self, questions: Tensor, outcomes: int = 1) -> Tensor:
        """In training, make some questions unknown: their embeddings overfit, and new questions will come."""
        if not self.training:
            return questions
        dropped = torch.rand(questions.shape, device=questions.device) < self.config.question_dropout
        return torch.where(dropped, questions % outcomes, questions)


def on_device(arrays: Iterable[np.ndarray], device: torch.device) -> Iterator[Tensor]:
    tensors = map(torch.from_numpy, arrays)
    return tensors if device.type == "cpu" else (tensor.to(device) for tensor in tensors)


def table(rows: int, width: int, scale: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width) * scale)


def asked_skills(weights: Tensor, window: Window) -> Tensor:
    """[B, Q, D]: the mean embedding of each question's skills."""
    return sum_of_bags(weights, window.skills, window.skill_offsets, window.skill_shares).view(
        *window.question.shape, -1
    )


def past_skills(weights: Tensor, rows: Tensor, window: Window) -> Tensor:
    """[B, T, D]: likewise for the past answers. `rows` is `window.past_skills`, with or without the outcome."""
    return sum_of_bags(weights, rows, window.past_skill_offsets, window.past_skill_shares).view(
        *window.places.shape, -1
    )


def sum_of_bags(weights: Tensor, rows: Tensor, offsets: Tensor, shares: Tensor) -> Tensor:
    """On a CPU, torch takes a weighted sum in a third of the time of a mean."""
    return torch.embedding_bag(weights, rows, offsets, per_sample_weights=shares)[0]
