"""The default knowledge network: counters, the Phi-weighted state K and the bias-weighted attention memory L.

Axes: B blocks, Q questions, T places in the memory, H heads, D width.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mtlkt.fold.counters import COUNTERS
from mtlkt.fold.step import Folded
from mtlkt.networks.config import KnowledgeConfig
from mtlkt.networks.knowledge import NEVER, KnowledgeNetwork, Reading, asked_skills, sum_of_bags, table
from mtlkt.networks.scaling import Scaling
from mtlkt.networks.vocabulary import Phi, Vocabulary
from mtlkt.networks.window import BIAS, DISTANCE, HIDDEN, NUMBERS, PHI, SAME_QUESTION, SAME_SKILL, Window

_COUNTERS = COUNTERS.itemsize // 4
_EXPECTED = (COUNTERS.names or ()).index("expected")


class DefaultNetwork(KnowledgeNetwork):
    def __init__(self, config: KnowledgeConfig, vocabulary: Vocabulary, phi: Phi) -> None:
        super().__init__(config, vocabulary, phi)
        width, heads = config.width, config.heads
        self.scaling = Scaling(_COUNTERS)
        self.questions = table(vocabulary.question_rows, width, 0.01)
        self.question_outcomes = table(2 * vocabulary.question_rows, width, 0.01)
        self.skills = table(vocabulary.skill_rows, width, 0.1)
        self.skill_outcomes = table(2 * vocabulary.skill_rows, width, 0.1)
        self.numbers = table(NUMBERS, width, 0.3)

        self.difficulty = nn.Linear(_COUNTERS + width, width)
        self.task_heads = nn.Linear(width, 2)
        self.query = nn.Linear(2 * width, heads * width)
        gains = torch.zeros(heads, HIDDEN - PHI)  # The heads start out looking at different things.
        gains[:, DISTANCE - PHI] = -torch.linspace(0.2, 1.2, heads)
        gains[0::2, SAME_SKILL - PHI], gains[0, SAME_QUESTION - PHI], gains[:, BIAS - PHI] = 2.0, 2.0, 0.3
        self.gains = nn.Parameter(gains)
        self.mix = nn.Linear(heads * width, width)

        sizes = (_COUNTERS + 7 * width, *config.hidden)
        self.layers = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self.out = nn.Linear(sizes[-1], 1)
        nn.init.zeros_(self.out.weight)  # It learns what the fold's ratings miss, so it starts as good as they are.
        nn.init.zeros_(self.out.bias)

    def shared_weights(self) -> list[Tensor]:
        return [self.difficulty.weight]

    def forward(self, window: Window, folded: Folded, blocks: np.ndarray) -> Reading:
        config, (count, asked) = self.config, window.question.shape
        counters = self.scaling(window.counters)
        question = asked_skills(self.skills, window) + F.embedding(
            self.forget_some(window.question), self.questions
        )  # [B, Q, D]
        difficulty = F.silu(self.difficulty(torch.cat([counters, question], -1)))

        past = self._past(window)  # [B, T, D]
        sums, relations = window.pairs.tensor_split([PHI], 1)
        state, last = sums.flatten(1, 2).bmm(past).view(count, 2, asked, -1).unbind(1)
        query = self.query(torch.cat([question, difficulty], -1)).view(count, asked, config.heads, -1)
        gains = torch.constant_pad_nd(self.gains, (0, 1), NEVER).expand(count, -1, -1)  # The last plane is the mask.
        bias = torch.bmm(gains, relations.flatten(2)).view(count, config.heads * asked, -1)
        scores = torch.baddbmm(bias, query.transpose(1, 2).flatten(1, 2), past.mT, alpha=config.width**-0.5)
        attention = scores.softmax(-1)  # [B, H * Q, T]
        memory = self.mix(attention.bmm(past).view(count, config.heads, asked, -1).transpose(1, 2).flatten(2))
        if not config.state:
            state = torch.zeros_like(state)
        if config.memory == "none":
            memory = torch.zeros_like(memory)

        hidden = torch.cat(
            [counters, question, difficulty, state, memory, (state + memory) * question, last, last * difficulty], -1
        )
        for layer in self.layers:
            hidden = F.silu(layer(hidden))
        hidden = F.dropout(hidden, config.dropout) if self.training else hidden
        logit = window.counters.select(-1, _EXPECTED) + self.out(hidden).squeeze(-1)
        tasks = self.task_heads(difficulty) if self.training and config.difficulty != "none" else None
        return Reading(logit, state, memory, attention.view(count, config.heads, asked, -1), tasks)

    def _past(self, window: Window) -> Tensor:
        """Each past answer: its skills and its question, both with the outcome, and a map of its numbers."""
        past = F.embedding(self.forget_some(window.past_question, 2).view(-1), self.question_outcomes)
        past += sum_of_bags(
            self.skill_outcomes, window.past_skills, window.past_skill_offsets, window.past_skill_shares
        )
        return past.addmm_(window.numbers.flatten(0, 1), self.numbers).view(*window.places.shape, -1)
