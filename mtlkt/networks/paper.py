"""MTLKT as published. The numbers are the paper's equations; docs/paper.md has each departure and its reason.

Axes: B blocks, Q questions, T places in the memory, H heads, D width.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mtlkt.fold.layout import WINDOW
from mtlkt.fold.step import Folded
from mtlkt.networks.config import KnowledgeConfig
from mtlkt.networks.knowledge import NEVER, KnowledgeNetwork, Reading, asked_skills, past_skills, table
from mtlkt.networks.vocabulary import Phi, Vocabulary
from mtlkt.networks.window import BIAS, HIDDEN, STATE, Window

DURATIONS, HINTS = 32, 8  # The rows for time and hints; larger values share the last.
_SCALE = 0.1


def positions(width: int) -> Tensor:
    """(4), (5)"""
    angles = torch.arange(WINDOW)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class TransformerLayer(nn.Module):
    """(7) to (11), computed only where it is read: at the question being asked."""

    def __init__(self, config: KnowledgeConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.feed_forward = feed_forward(config)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, asked: Tensor, past: Tensor, mask: Tensor) -> Tensor:
        query = self.query(asked).unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [B, H, Q, D / H]
        key, value = self.key_value(past).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heard = F.scaled_dot_product_attention(query, key, value, mask[:, None]).transpose(1, 2).flatten(2)
        hidden = self.norms[0](asked + self.dropout(self.out(heard)))
        return self.norms[1](hidden + self.dropout(self.feed_forward(hidden)))


def feed_forward(config: KnowledgeConfig) -> nn.Sequential:
    """(11)"""
    return nn.Sequential(
        nn.Linear(config.width, config.feed_forward), nn.ReLU(), nn.Linear(config.feed_forward, config.width)
    )


class DifficultyModel(nn.Module):
    """Section 3.1: one shared layer, then a feed-forward layer and a linear one for each of two tasks."""

    position: Tensor

    def __init__(self, config: KnowledgeConfig) -> None:
        super().__init__()
        self.durations, self.hints = table(DURATIONS, config.width, _SCALE), table(HINTS, config.width, _SCALE)
        self.register_buffer("position", positions(config.width) * _SCALE, persistent=False)
        self.layers = nn.ModuleList(TransformerLayer(config) for _ in range(1 if config.difficulty == "shared" else 2))
        self.task_layers = nn.ModuleList(feed_forward(config) for _ in range(2))
        self.task_heads = nn.ModuleList(nn.Linear(config.width, 1) for _ in range(2))

    def forward(self, asked: list[Tensor], past: list[Tensor], context: list[Tensor], mask: Tensor) -> list[Tensor]:
        """`asked` and `past` are the embeddings of the question and of the skills. Returns a vector for each task."""
        durations, hints, past_numbers, asked_numbers = context
        past_rest = F.embedding(durations, self.durations) + F.embedding(hints, self.hints)
        past_rest = past_rest + F.embedding(past_numbers, self.position)
        asked_rest = F.embedding(asked_numbers, self.position)  # Its own time and hints would give the answer away.
        if len(self.layers) == 1:  # (6)
            hidden = [self.layers[0](sum(asked) + asked_rest, sum(past) + past_rest, mask)] * 2
        else:
            hidden = [f(a + asked_rest, p + past_rest, mask) for f, a, p in zip(self.layers, asked, past, strict=True)]
        return [layer(vector) for layer, vector in zip(self.task_layers, hidden, strict=True)]

    def estimate(self, vectors: list[Tensor]) -> Tensor:
        """The estimates in (12) and (13)."""
        return torch.cat([head(vector) for head, vector in zip(self.task_heads, vectors, strict=True)], -1)


class PaperNetwork(KnowledgeNetwork):
    blocks_at_once = 16

    def __init__(self, config: KnowledgeConfig, vocabulary: Vocabulary, phi: Phi) -> None:
        super().__init__(config, vocabulary, phi)
        width = config.width
        self.questions = table(vocabulary.question_rows, width, _SCALE / 10)
        self.skills = table(vocabulary.skill_rows, width, _SCALE)
        self.question_outcomes = table(2 * vocabulary.question_rows, 2 * width, _SCALE / 10)  # (20)
        self.skill_outcomes = table(2 * vocabulary.skill_rows, 2 * width, _SCALE)  # (19)
        with torch.no_grad():  # Rows of one outcome start alike.
            self.skill_outcomes.view(-1, 2, 2 * width).add_(torch.randn(2, 2 * width) * 3 * _SCALE)
        self.difficulty = DifficultyModel(config)
        self.query, self.key = nn.Linear(width, width, bias=False), nn.Linear(2 * width, width, bias=False)
        self.head = nn.Sequential(  # (28), (29)
            nn.Linear(4 * width, config.hidden[0]),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.hidden[0], 1),
        )

    def shared_weights(self) -> list[Tensor]:
        layer = self.difficulty.layers[0]
        return list(layer.get_submodule("feed_forward.2").parameters()) if len(self.difficulty.layers) == 1 else []

    def forward(self, window: Window, folded: Folded, blocks: np.ndarray) -> Reading:
        past_question = self.forget_some(window.past_question, 2)
        question = F.embedding(self.forget_some(window.question), self.questions)  # [B, Q, D]
        skills = asked_skills(self.skills, window)
        past = [
            F.embedding(past_question >> 1, self.questions),
            past_skills(self.skills, window.past_skills >> 1, window),
        ]
        mask = window.pairs[:, HIDDEN] * NEVER  # (8)
        vectors = self.difficulty([question, skills], past, self._context(window, folded, blocks), mask)

        skill_outcomes = past_skills(self.skill_outcomes, window.past_skills, window)
        state = window.pairs[:, STATE] @ skill_outcomes  # (22)
        # Most questions are too rare to learn a vector alone, so a row holds only the difference from their skills'.
        question_outcomes = F.embedding(past_question, self.question_outcomes) + skill_outcomes  # [B, T, 2D]
        attention = self._attend(question + skills, question_outcomes, window.pairs[:, BIAS].exp(), mask)
        memory = attention[..., 1:] @ question_outcomes[:, 1:]  # (26)
        logit = self.head(torch.cat([vectors[0] + vectors[1], state + memory, question], -1))[..., 0]  # (27)
        return Reading(
            logit, state, memory, attention[:, None], self.difficulty.estimate(vectors) if self.training else None
        )

    def _attend(self, asked: Tensor, past: Tensor, bias: Tensor, mask: Tensor) -> Tensor:
        """(23) to (25)"""
        if self.config.memory == "mean":
            return mask.softmax(-1)
        scores = self.query(asked) @ self.key.weight @ past.mT * self.config.width**-0.5
        return (scores * bias + mask).softmax(-1)

    def _context(self, window: Window, folded: Folded, blocks: np.ndarray) -> list[Tensor]:
        """The past answers' times and hints, and every answer's position in its hundred."""
        places, results = window.places.cpu().numpy(), folded.out.results[blocks]
        items = folded.desk.memory.items[places]
        numbers = places + (results["answers"] - results["window_end"])[:, :1]
        past = np.stack([items["duration"].clip(0, DURATIONS - 1), items["hints"].clip(0, HINTS - 1), numbers % WINDOW])
        past[:, :, 0] = 0  # The empty place.
        return [*self.tensor(past.astype(np.int64)), self.tensor(results["answers"] % WINDOW)]
