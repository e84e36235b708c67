"""Multi-task difficulty: choosing the second task, equation (1), and balancing the two losses by GradNorm."""

import numpy as np
import torch
from torch import Tensor, nn

from mtlkt.fold.step import Folded

# Each task's label, as of an answer, is one of the fold's counters.
LABELS = {
    "question_difficulty": "question_share",
    "skill_difficulty": "skill_share",
    "time": "usual_time",
    "hints": "usual_hints",
    "attempts": "usual_attempts",
}
FIRST_TASK = "question_difficulty"
MIN_ANSWERS = 10


def choose_second_task(folded: Folded, answers: np.ndarray) -> dict[str, object]:
    """Correlate each label with question difficulty, over the questions with enough answers. The strongest wins."""
    questions, sums = folded.desk.slots["question"][answers], folded.desk.sums
    slots, firsts = np.unique(questions, return_index=True)
    enough = sums["problems"][slots] >= MIN_ANSWERS
    own, events = sums[slots[enough]], folded.desk.slots[answers[firsts[enough]]]
    has_skill = events["end_skill"] > events["first_skill"]
    skills = sums[folded.desk.skill_slots["sums"][events["first_skill"][has_skill]]]
    share, timed = own["right"] / own["problems"], own["timed"] > 0
    correlations = {
        "skill_difficulty": pearson(share[has_skill], skills["right"] / np.maximum(skills["problems"], 1)),
        "time": pearson(share[timed], own["log_time"][timed] / own["timed"][timed]),
        "hints": pearson(share, own["hints"] / own["problems"]),
        "attempts": pearson(share, own["attempts"] / own["problems"]),
    }
    return {
        "second_task": max(correlations, key=lambda task: abs(correlations[task] or 0)),
        "correlations": correlations,
    }


def pearson(x: np.ndarray, y: np.ndarray) -> float | None:
    """None where the log has no such label."""
    return round(float(np.corrcoef(x, y)[0, 1]), 4) if len(x) > 2 and min(x.std(), y.std()) > 1e-9 else None


class GradNorm:
    """Equations (15) to (18). It moves the tasks' weights so that the one that learns more slowly pulls harder."""

    def __init__(self, shared: list[Tensor], device: torch.device, rate: float = 0.01) -> None:
        self.shared = shared
        self.weights = nn.Parameter(torch.ones(2, device=device))
        self._optimizer = torch.optim.Adam([self.weights], rate)
        self._first_losses: Tensor | None = None

    def balance(self, losses: Tensor) -> Tensor:
        """The weighted sum of two losses, by the weights as they were before this step."""
        total = (self.weights.detach().clone() * losses).sum()
        if self.shared:  # Separate transformers have nothing to compete for.
            gradients = (torch.autograd.grad(loss, self.shared, retain_graph=True) for loss in losses)
            self._step(torch.stack([nn.utils.get_total_norm(each) for each in gradients]), losses.detach())
        return total

    def _step(self, norms: Tensor, losses: Tensor) -> None:
        if self._first_losses is None:
            self._first_losses = losses.clamp(min=1e-8)
        ratios, weighted = losses / self._first_losses + 1e-8, self.weights * norms
        self._optimizer.zero_grad()
        (weighted - (weighted.mean() * ratios / ratios.mean()).detach()).abs().sum().backward()
        self._optimizer.step()
        with torch.no_grad():
            self.weights.clamp_(min=0.05)
            self.weights.mul_(len(losses) / self.weights.sum())
