"""Training a knowledge network, in blocks of one student's answers, each with exactly the window that serving sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mtlkt.columns import runs
from mtlkt.networks.default import DefaultNetwork
from mtlkt.networks.files import NETWORKS
from mtlkt.networks.knowledge import KnowledgeNetwork
from mtlkt.networks.vocabulary import Vocabulary
from mtlkt.networks.window import PAD, cut_blocks, pad_blocks
from trainer.fitting.log import GROUPS, Pass, TrainingLog
from trainer.fitting.loop import Curve, Recipe, carry_over, train
from trainer.fitting.phi import phi_tables
from trainer.fitting.scores import log_loss
from trainer.fitting.settings import FitSettings
from trainer.fitting.tasks import FIRST_TASK, LABELS, GradNorm, choose_second_task


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    block: int  # Answers of one student.
    step: int  # Answers in a step.
    question_answers: int  # With fewer, an id gets no embedding.
    skill_answers: int
    question_decay: float
    task_weight: float


PLANS = {
    "default": Plan(Recipe(8, 1e-2, decay=0.1), 32, 1024, 100, 20, 0.2, 0.1),
    "paper": Plan(Recipe(50, 1e-3, one_cycle=False, patience=2, epsilon=1e-4), 100, 128 * 100, 2, 5, 5.0, 1.0),
}
MOST_QUESTIONS = 50_000
MOST_ANSWERS_SEEN = 6_000_000  # A larger log gets fewer epochs.
FULL_RATE_ANSWERS = 50_000  # A smaller one moves the weights less far from the ratings, or it is learnt by heart.
WARM_EPOCHS, WARM_RATE = 3, 0.4


def earned(hashes: np.ndarray, least: int, most: int, known: np.ndarray | None = None) -> np.ndarray:
    """The ids that have rows already, then the commonest of those that occur often enough."""
    known = np.empty(0, np.uint64) if known is None else known
    ids, counts = np.unique(hashes[hashes != 0], return_counts=True)
    new = (counts >= least) & ~np.isin(ids, known)
    return np.concatenate([known, ids[new][np.argsort(-counts[new], kind="stable")][: max(most - len(known), 0)]])


def fit_knowledge(
    log: TrainingLog,
    settings: FitSettings,
    start: KnowledgeNetwork | None,
    device: torch.device,
    report: Callable[[float], None],
) -> tuple[KnowledgeNetwork, Curve]:
    plan = PLANS[settings.preset]
    vocabulary = _vocabulary(log.current, plan, start)
    *phis, phi = phi_tables(log.current.folded, log.current.training_answers, log.current.groups, GROUPS, vocabulary)
    network = NETWORKS[settings.preset](settings.knowledge, vocabulary, phi)
    network.tasks = start.tasks if start else choose_second_task(log.current.folded, log.current.training_answers)
    if start:
        carry_over(start, network)
    if isinstance(network, DefaultNetwork):
        sample = log.current.training_answers[:: 1 + len(log.current.training_answers) // 100_000]
        (network.scaling.widen if start else network.scaling.fit)(log.current.folded.counters[sample])
    network.to(device)
    network.device = device
    balance = GradNorm(network.shared_weights(), device)

    def epoch(number: int) -> Iterator[tuple[Tensor, float, float]]:
        current = log.current if number == 1 or start else log.refold()
        labels = _task_labels(current, network)
        correct = current.folded.columns.rows["correct"].astype(np.float32)
        steps = plan_steps(current, plan, log.random)
        for done, blocks in enumerate(steps, 1):
            reading = network.read(current.folded, blocks, phis[current.groups[blocks[0, 0]]])
            weights = network.tensor((blocks != PAD).astype(np.float32))
            scale = max(float(weights.sum()), plan.step / 4)  # A few answers do not get a whole step.
            summed = F.binary_cross_entropy_with_logits(
                reading.logit, network.tensor(correct[blocks]), weights, reduction="sum"
            )
            loss = summed / scale
            if reading.tasks is not None:  # (12), (13)
                errors = (reading.tasks - network.tensor(labels[blocks])).square() * weights[..., None]
                loss = loss + plan.task_weight * balance.balance(errors.sum((0, 1)) / scale)
            yield loss, summed.item() / float(weights.sum()), done / len(steps)

    def validate() -> float | None:
        folded, answers = log.current.folded, log.current.validation_answers
        return (
            log_loss(folded.columns.rows["correct"][answers], network.predict(folded, answers))
            if len(answers)
            else None
        )

    recipe, size = plan.recipe, len(log.current.training_answers)
    if isinstance(network, DefaultNetwork):
        epochs = max(2, min(recipe.epochs, MOST_ANSWERS_SEEN // size))
        recipe = replace(recipe, epochs=epochs, rate=recipe.rate * min(1, size / FULL_RATE_ANSWERS))
    if start:
        recipe = replace(recipe, epochs=WARM_EPOCHS, rate=recipe.rate * WARM_RATE)
    decays = dict.fromkeys(("questions", "question_outcomes"), plan.question_decay)
    curve = train(network, replace(recipe, epochs=settings.epochs or recipe.epochs), epoch, validate, report, decays)
    network.device = torch.device("cpu")
    return network.cpu(), curve


def _vocabulary(current: Pass, plan: Plan, start: KnowledgeNetwork | None) -> Vocabulary:
    columns, answers = current.folded.columns, current.training_answers
    skills = columns.skills[runs(columns.skill_at[answers], columns.rows["skill_count"][answers])]
    known = (start.vocabulary.questions.hashes, start.vocabulary.skills.hashes) if start else (None, None)
    return Vocabulary(
        earned(columns.rows["question"][answers], plan.question_answers, MOST_QUESTIONS, known[0]),
        earned(skills, plan.skill_answers, MOST_QUESTIONS, known[1]),
    )


def _task_labels(current: Pass, network: KnowledgeNetwork) -> np.ndarray:
    """[events, 2]. The paper's network learns the difficulty as of each answer.

    The default is given that, so it learns where the question's will stand at its last training answer: an estimate
    for questions with few answers. That is a target only, and is never computed in serving.
    """
    counters, answers = current.folded.out.counters, current.training_answers
    labels = np.stack([counters[LABELS[str(task)]] for task in (FIRST_TASK, network.tasks["second_task"])], 1)
    if not isinstance(network, DefaultNetwork):
        return labels
    questions = current.folded.desk.slots["question"]
    last = np.zeros(len(current.folded.desk.sums), np.int64)
    np.maximum.at(last, questions[answers], answers)
    labels = np.where(questions[:, None] != 0, labels[last[questions]], labels)
    return (labels - labels[answers].mean(0)) / np.maximum(labels[answers].std(0), 0.05)


def plan_steps(current: Pass, plan: Plan, random: np.random.Generator) -> list[np.ndarray]:
    """The blocks of each step. They are of one group, and of like size so that little is padding."""
    events, starts, lengths = cut_blocks(current.folded, current.training_answers, plan.block)
    chosen = replayed(np.logical_or.reduceat(current.fresh[events], starts), random)
    starts, lengths = starts[chosen], lengths[chosen]
    last = current.folded.out.results[events[starts + lengths - 1]]
    spans = last["window_end"] - current.folded.out.results["window_begin"][events[starts]]
    groups = current.groups[events[starts]]
    size = max(min(plan.step, int(lengths.sum()) // 50), plan.block)  # A small log still needs some steps.
    steps = []
    for group in np.unique(groups):
        members = random.permutation((groups == group).nonzero()[0])
        members = members[np.lexsort((spans[members] * 2 // plan.block, lengths[members] * 4 // plan.block))]
        cuts = np.diff(lengths[members].cumsum() // size).nonzero()[0] + 1
        steps += [pad_blocks(events, starts[part], lengths[part]) for part in np.split(members, cuts)]
    return [steps[i] for i in random.permutation(len(steps))]


def replayed(fresh: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mask of all that is fresh and as much again of the rest, so that a warm start forgets nothing."""
    share = max(fresh.sum(), 20) / max((~fresh).sum(), 1)
    return fresh | (random.random(len(fresh)) < share)
