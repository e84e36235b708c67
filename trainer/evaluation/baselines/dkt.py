"""Deep knowledge tracing: an LSTM over a student's skills and outcomes, with an output for each skill.

It is also told which answers are later attempts at a problem. Axes: B students, T answers, D width.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mtlkt.columns import runs
from mtlkt.fold.step import Folded
from mtlkt.index import Index, number
from trainer.evaluation.baselines.attempts import Attempts
from trainer.evaluation.contender import Learned, Training
from trainer.fitting.knowledge import earned
from trainer.fitting.loop import Recipe, pick_device, train
from trainer.fitting.scores import log_loss

WIDTH, DROPOUT = 64, 0.2
PIECE = 100  # The state runs through a student's whole history; gradients go back this far.
STEP = 2048  # Answers.
RATE, DECAY, EPOCHS, MOST_ANSWERS_SEEN = 1e-2, 0.05, 15, 4_000_000
SKILL_ANSWERS, MOST_SKILLS = 5, 50_000


class Histories:
    """Each student's answers, as places in `answers`."""

    def __init__(self, answers: Attempts, skills: Index) -> None:
        students = number(answers.students)[0]
        self.answers, self.skills = answers, skills.find(answers.skills) + 1
        self.order, self.lengths = students.argsort(kind="stable"), np.bincount(students)
        self.starts = self.lengths.cumsum() - self.lengths

    def batches(self, size: int, jitter: np.ndarray | float = 1.0) -> list[np.ndarray]:
        """Students with histories of like length, so that little is padding."""
        students = np.argsort(self.lengths * jitter, kind="stable")
        return np.split(students, np.diff(self.lengths[students].clip(max=PIECE).cumsum() // size).nonzero()[0] + 1)


class Dkt(nn.Module):
    def __init__(self, skills: np.ndarray) -> None:
        super().__init__()
        self.skills, rows = Index.of(skills), len(skills) + 1
        self.outcomes = nn.EmbeddingBag(2 * rows, WIDTH)
        self.kinds = nn.Embedding(4, WIDTH)  # First or later, right or wrong.
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.outputs = nn.EmbeddingBag(rows, WIDTH + 1)  # A skill's weights and bias.
        self.shared_outputs = nn.Embedding(2, WIDTH + 1)  # For first attempts, and for later ones.
        for table in (self.outcomes, self.kinds, self.outputs, self.shared_outputs):
            nn.init.normal_(table.weight, std=0.05)

    def read(self, histories: Histories, students: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """For each piece of these students' histories, its answers and their logits."""
        answers, lengths = histories.answers, histories.lengths[students]
        state = tuple(self.kinds.weight.new_zeros(1, len(students), WIDTH) for _ in range(2))
        for start in range(0, lengths.max(), PIECE):
            going = lengths > start
            students, lengths, state = students[going], lengths[going], tuple(each[:, going].detach() for each in state)
            steps = np.arange(start, min(start + PIECE, lengths.max()))
            real = steps < lengths[:, None]  # [B, T]
            chosen = histories.order[(histories.starts[students, None] + steps)[real]]
            counts, later, correct = answers.counts[chosen], ~answers.first[chosen] * 1, answers.correct[chosen]
            skills, bags = histories.skills[runs(answers.starts[chosen], counts)], self.tensor(counts.cumsum() - counts)

            inputs, mask = state[0].new_zeros(*real.shape, WIDTH), self.tensor(real)
            seen = self.outcomes(self.tensor(2 * skills + correct.repeat(counts)), bags)
            inputs[mask] = seen + self.kinds(self.tensor(2 * later + correct))
            after, next_state = self.lstm(inputs, state)
            before = torch.cat([state[0][0, :, None], after[:, :-1]], 1)[mask]  # No answer sees itself.
            outputs = self.outputs(self.tensor(skills), bags) + self.shared_outputs(self.tensor(later))
            yield chosen, (F.dropout(before, DROPOUT, self.training) * outputs[:, 1:]).sum(1) + outputs[:, 0]
            state = next_state

    @torch.no_grad()
    def chances(self, histories: Histories) -> np.ndarray:
        chances = np.empty(len(histories.answers))
        for students in histories.batches(8 * STEP):
            for chosen, logits in self.read(histories, students):
                chances[chosen] = logits.sigmoid().cpu().numpy()
        return chances

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        answers = Attempts(folded, folded.answers)
        return self.chances(Histories(answers, self.skills))[answers.find(events)]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.kinds.weight.device)


def learn(training: Training) -> Learned:
    folded, settings, random = training.current.folded, training.settings, np.random.default_rng(training.settings.seed)
    answers = Attempts(folded, training.current.training_answers)
    network = Dkt(earned(answers.skills, SKILL_ANSWERS, MOST_SKILLS)).to(pick_device(settings.device))
    taught = Histories(answers, network.skills)
    tuning = Histories(Attempts(folded, training.tuning_answers), network.skills)
    size = min(STEP, max(len(answers) // 50, PIECE))  # A small log still needs some steps.

    def epoch(_: int) -> Iterator[tuple[Tensor, float, float]]:
        batches, done = taught.batches(size, random.uniform(0.8, 1.25, len(taught.lengths))), 0
        for batch in random.permutation(len(batches)):
            for chosen, logits in network.read(taught, batches[batch]):
                loss = F.binary_cross_entropy_with_logits(logits, network.tensor(answers.correct[chosen]).float())
                done += len(chosen)
                yield loss * len(chosen) / size, loss.item(), done / len(answers)

    def validate() -> float:
        return log_loss(tuning.answers.correct, network.chances(tuning))

    recipe = Recipe(settings.epochs or max(3, min(EPOCHS, MOST_ANSWERS_SEEN // len(answers))), RATE, decay=DECAY)
    return Learned(network, train(network, recipe, epoch, validate, training.report, {}))
