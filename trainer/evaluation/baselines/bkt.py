"""Bayesian knowledge tracing: for each skill, a hidden Markov model of whether the student knows it, fitted by EM.

It reads each problem's first action, where asking for help is wrong. Only answers are predicted, so the chance that
goes to help is taken out. A later attempt is given its skill's share of right later attempts.
"""

from dataclasses import dataclass

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.index import Index
from mtlkt.jit import kernel
from trainer.evaluation.baselines.attempts import Attempts
from trainer.evaluation.baselines.mean import Shares
from trainer.evaluation.contender import Learned, Training
from trainer.fitting.scores import log_loss

START, LEARN, FORGET, GUESS, SLIP = range(5)
FIRST_GUESS = (0.5, 0.1, 0.05, 0.3, 0.15)
ROUNDS, TOLERANCE = 100, 1e-4
STRENGTH = 5.0  # A skill's parameters are drawn to those of all skills together, as by this many observations.


class Chains:
    """The entries of some problems, in runs of one student and skill."""

    def __init__(self, problems: Attempts, skills: Index) -> None:
        self.order = problems.pairs.argsort(kind="stable")
        self.skills = skills.find(problems.skills[self.order])
        self.correct = problems.correct[problems.owners[self.order]]
        self.begins = np.diff(problems.pairs[self.order], prepend=-1) != 0

    def filter(self, parameters: np.ndarray) -> np.ndarray:
        """[entries, 3]: the chance that the skill is known before the answer, given it, and after learning from it."""
        known = np.empty((len(self.order), 3))
        _filter(self.skills, self.begins, self.correct, parameters, known)
        return known

    def expected_counts(self, parameters: np.ndarray) -> np.ndarray:
        """The E step. For each parameter, how often its event happened, and how often it could have."""
        counts = np.zeros((*parameters.shape, 2))
        _count(self.skills, self.begins, self.correct, parameters, self.filter(parameters), counts)
        return counts


@dataclass
class Bkt:
    skills: Index
    parameters: np.ndarray  # A row for each skill, and a last one for those never seen.
    later: Shares  # Of later attempts, those that are right.
    answered: Shares  # Of wrong first actions, those that are answers.

    @classmethod
    def fit(cls, folded: Folded, events: np.ndarray, forgets: bool) -> "Bkt":
        """To these events, which are all those of some students."""
        first = folded.out.results["first"][events] != 0
        problems, later = (
            Attempts(folded, events[first]),
            Attempts(folded, np.intersect1d(events[~first], folded.answers)),
        )
        skills = Index.of(problems.skills)
        chains, parameters = Chains(problems, skills), np.tile(FIRST_GUESS, (len(skills.hashes) + 1, 1))
        parameters[:, FORGET] *= forgets
        for _ in range(ROUNDS):
            counts = chains.expected_counts(parameters)
            happened, trials = counts[..., 0], counts[..., 1]
            pooled = (happened.sum(0) + 0.5) / (trials.sum(0) + 1)
            old, parameters = parameters, ((happened + STRENGTH * pooled) / (trials + STRENGTH)).clip(1e-4, 1 - 1e-4)
            parameters[:, FORGET] *= forgets
            if abs(parameters - old).max() < TOLERANCE:
                break
        is_answer, wrong = np.isin(problems.events, folded.answers), ~problems.correct
        answered = Shares(problems.main_skills[wrong], is_answer[wrong])
        return cls(skills, parameters, Shares(later.main_skills, later.correct), answered)

    def known(self, problems: Attempts) -> tuple[np.ndarray, np.ndarray]:
        """For each entry, the chance that its skill is known before the problem, and after it."""
        chains = Chains(problems, self.skills)
        known = np.empty((len(chains.order), 3))
        known[chains.order] = chains.filter(self.parameters)
        return known[:, 0], known[:, 2]

    def chance_right(self, problems: Attempts, known: np.ndarray) -> np.ndarray:
        parameters = self.parameters[self.skills.find(problems.skills)]
        return known * (1 - parameters[:, SLIP]) + (1 - known) * parameters[:, GUESS]

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        problems, asked = Attempts.problems(folded), Attempts(folded, events)
        firsts = problems.mean_over_skills(self.chance_right(problems, self.known(problems)[0]))
        firsts /= firsts + (1 - firsts) * self.answered.of(problems.main_skills)
        chances = self.later.of(asked.main_skills)
        chances[asked.first] = firsts[problems.find(events[asked.first])]
        return chances


def learn(training: Training) -> Learned:
    """With forgetting or without, whichever suits the validation students."""
    folded, tuning = training.current.folded, training.tuning_answers
    models = (Bkt.fit(folded, training.training_events, forgets) for forgets in (False, True))
    labels = folded.columns.rows["correct"][tuning]
    return Learned(min(models, key=lambda model: log_loss(labels, model.predict(folded, tuning))))


@kernel
def _filter(
    skills: np.ndarray, begins: np.ndarray, correct: np.ndarray, parameters: np.ndarray, known: np.ndarray
) -> None:
    for i in range(len(skills)):
        own = parameters[skills[i]]
        before = own[START] if begins[i] else known[i - 1, 2]
        if_known = before * (1.0 - own[SLIP] if correct[i] else own[SLIP])
        given = if_known / (if_known + (1.0 - before) * (own[GUESS] if correct[i] else 1.0 - own[GUESS]))
        known[i, 0], known[i, 1] = before, given
        known[i, 2] = min(given * (1.0 - own[FORGET]) + (1.0 - given) * own[LEARN], 1.0 - 1e-12)


@kernel
def _count(
    skills: np.ndarray,
    begins: np.ndarray,
    correct: np.ndarray,
    parameters: np.ndarray,
    known: np.ndarray,
    counts: np.ndarray,
) -> None:
    smoothed = 0.0  # The chance that the skill is known, given the whole run.
    for i in range(len(skills) - 1, -1, -1):
        own, count, given = parameters[skills[i]], counts[skills[i]], known[i, 1]
        if i + 1 == len(skills) or begins[i + 1]:
            smoothed = given
        else:
            learned = (1.0 - given) * own[LEARN] * smoothed / known[i, 2]
            forgot = given * own[FORGET] * (1.0 - smoothed) / (1.0 - known[i, 2])
            smoothed += forgot - learned
            count[LEARN, 0] += learned
            count[LEARN, 1] += 1.0 - smoothed
            count[FORGET, 0] += forgot
            count[FORGET, 1] += smoothed
        count[START, 0] += begins[i] * smoothed
        count[START, 1] += begins[i]
        count[GUESS, 0] += correct[i] * (1.0 - smoothed)
        count[GUESS, 1] += 1.0 - smoothed
        count[SLIP, 0] += (1 - correct[i]) * smoothed
        count[SLIP, 1] += smoothed
