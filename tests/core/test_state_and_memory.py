"""Phi, K and L against a slow, plain implementation that works from the events themselves."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from mtlkt import EpisodeRules
from mtlkt.columns import Columns
from mtlkt.keys import Kind, hash_id
from mtlkt.networks.vocabulary import Vocabulary
from tests.core.logs import event, messy_log
from trainer.fitting.log import fold_all
from trainer.fitting.phi import phi_tables

SKILLS = [f"k{i}" for i in range(7)]


def windows(log):
    """Each answer's place in the log, with the places of the student's last 100 answers."""
    history = defaultdict(list)
    for place, one in enumerate(log):
        if one.action == "answer":
            yield place, history[one.student_id][-100:]
            history[one.student_id].append(place)


def slow_phi(log):
    tables = defaultdict(Counter)
    first = fold_all(Columns.of(log), EpisodeRules()).out.results["first"]
    for place, window in windows(log):
        latest = {
            skill: log[earlier].correct for earlier in window if first[earlier] for skill in log[earlier].skill_ids
        }
        for earlier, outcome in latest.items() if first[place] else ():
            for later in log[place].skill_ids:
                tables[earlier, later][outcome, log[place].correct] += 1
    phi = defaultdict(float)
    for pair, n in tables.items():
        margins = (n[1, 0] + n[1, 1]) * (n[0, 0] + n[0, 1]) * (n[0, 1] + n[1, 1]) * (n[0, 0] + n[1, 0])
        if margins:
            phi[pair] = (n[1, 1] * n[0, 0] - n[0, 1] * n[1, 0]) / math.sqrt(margins) * n.total() / (n.total() + 300)
    return phi


def as_pairs(phi, vocabulary):
    names = {row_of(vocabulary.skills, Kind.SKILL, skill): skill for skill in SKILLS}
    return defaultdict(
        float,
        {
            (names[earlier], names[later]): float(value)
            for later in names
            for earlier, value in zip(*(array[later] for array in phi), strict=True)
            if value
        },
    )


def row_of(index, kind, name):
    hashes = index.hashes.tolist()
    return hashes.index(hash_id(kind, name)) + 1 if name and hash_id(kind, name) in hashes else 0


def fitted_phi(log, groups):
    folded = fold_all(Columns.of(log), EpisodeRules())
    vocabulary = Vocabulary(np.empty(0, np.uint64), np.array([hash_id(Kind.SKILL, s) for s in SKILLS], np.uint64))
    return [as_pairs(phi, vocabulary) for phi in phi_tables(folded, folded.answers, np.array(groups), 2, vocabulary)]


def test_phi_of_a_table_worked_by_hand():
    outcomes = [(1, 1)] * 40 + [(1, 0)] * 10 + [(0, 1)] * 20 + [(0, 0)] * 30
    log = [event(f"s{i}", skill_ids=[f"k{k}"], correct=pair[k]) for i, pair in enumerate(outcomes) for k in (0, 1)]
    # (40 * 30 - 20 * 10) / sqrt(50 * 50 * 60 * 40) = 0.408248, shrunk by 100 / 400.
    assert fitted_phi(log, [0] * len(log))[-1] == {("k0", "k1"): pytest.approx(0.102062, abs=1e-6)}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_phi_equals_the_slow_one_and_leaves_a_group_of_students_out(seed):
    log = messy_log(seed)
    groups = [int(one.student_id[1:]) % 2 for one in log]
    without_first, _, whole = fitted_phi(log, groups)

    assert whole == pytest.approx({pair: value for pair, value in slow_phi(log).items() if value}, abs=1e-6)
    others = slow_phi([one for one, group in zip(log, groups, strict=True) if group])
    assert without_first == pytest.approx({pair: value for pair, value in others.items() if value}, abs=1e-6)


class Slow:
    """One answer at a time. Times, ratings and counters are the fold's, which other tests check."""

    def __init__(self, network, log):
        self.network, self.log = network, log
        self.weights = {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}
        self.phi = as_pairs(network.phi, network.vocabulary)
        self.folded = fold_all(Columns.of(log), EpisodeRules())

    def linear(self, name, x):
        return self.weights[f"{name}.weight"] @ x + self.weights.get(f"{name}.bias", 0)

    def item(self, place):
        return self.folded.desk.memory.items[self.folded.out.results["window_end"][place]]

    def embed(self, place):
        """The question, its skills, and both with the outcome."""
        one, w, vocabulary = self.log[place], self.weights, self.network.vocabulary
        question = row_of(vocabulary.questions, Kind.QUESTION, one.question_id)
        skills = [row_of(vocabulary.skills, Kind.SKILL, skill) for skill in one.skill_ids]
        return (
            w["questions"][question] + sum(w["skills"][row] / len(skills) for row in skills),
            w["question_outcomes"][2 * question + one.correct],
            np.mean([w["skill_outcomes"][2 * row + one.correct] for row in skills or [0]], 0),
        )

    def relation(self, earlier, place):
        pairs = [self.phi[i, j] for i in self.log[earlier].skill_ids for j in self.log[place].skill_ids]
        return sum(pairs) / len(pairs) if pairs else 0.0

    def state(self, place, window, vectors):
        phis = [self.relation(earlier, place) for earlier in window]
        return sum(phi * vector for phi, vector in zip(phis, vectors, strict=True)) / (1 + sum(map(abs, phis)))

    def f(self, earlier):
        return 1 / (1 + math.exp(self.item(earlier)["pace"] / 24))

    def paper(self, place, window):
        query = self.linear("query", self.embed(place)[0])
        past = [sum(self.embed(earlier)[1:]) for earlier in window]
        empty = self.weights["question_outcomes"][0]
        scores = [query @ self.linear("key", x) / math.sqrt(128) * self.f(i) for i, x in zip(window, past, strict=True)]
        attention = softmax([query @ self.linear("key", empty) / math.sqrt(128), *scores])[1:]
        state = self.state(place, window, [self.embed(earlier)[2] for earlier in window])
        return state, sum(weight * x for weight, x in zip(attention, past, strict=True))

    def default(self, place, window):
        w, one, width = self.weights, self.log[place], self.network.config.width
        past, terms = [], []
        for number, earlier in enumerate(window):
            item, old = self.item(earlier), self.log[earlier]
            flags = [bool(item["flags"] & bit) for bit in (2, 4, 8)]
            residual = old.correct - item["expected"] / 255
            facts = [
                2 * old.correct - 1,
                2 * residual,
                item["pace"] / 24,
                item["easiness"] / 24,
                *flags,
                math.log1p(item["attempts"]),
            ]
            past.append(sum(self.embed(earlier)[1:]) + np.array(facts) @ w["numbers"])
            terms.append(
                [
                    self.relation(earlier, place),
                    math.log1p(len(window) - number),
                    math.log1p(self.item(place)["clock"] - item["clock"]),
                    bool(set(old.skill_ids) & set(one.skill_ids)),
                    one.question_id is not None and old.question_id == one.question_id,
                    math.log(self.f(earlier)),
                ]
            )
        counters = (self.folded.counters[place].clip(w["scaling.low"], w["scaling.high"]) - w["scaling.mean"]) * w[
            "scaling.scale"
        ]
        question = self.embed(place)[0]
        difficulty = self.linear("difficulty", np.concatenate([counters, question]))
        queries = self.linear("query", np.concatenate([question, difficulty / (1 + np.exp(-difficulty))])).reshape(
            -1, width
        )
        vectors, terms, heads = np.array([w["question_outcomes"][0], *past]), np.array([[0] * 6, *terms]), []
        for query, gains in zip(queries, w["gains"], strict=True):
            heads.append(softmax(vectors @ query / math.sqrt(width) + terms @ gains) @ vectors)
        return self.state(place, window, past), self.linear("mix", np.concatenate(heads))


def softmax(scores):
    weights = np.exp(np.array(scores) - max(scores))
    return weights / weights.sum()


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("seed", [1, 2])
def test_k_and_l_equal_the_slow_ones(models, preset, seed):
    network, log = models[preset].knowledge, messy_log(seed, size=320, students=2)
    slow, cases = Slow(network, log), list(windows(log))
    assert len(cases[-1][1]) == 100 or len(cases[-2][1]) == 100

    for place, window in cases[:4] + cases[4::12]:
        with torch.no_grad():
            reading = network.read(slow.folded, np.array([[place]]))
        state, memory = getattr(slow, preset)(place, window)
        assert_allclose(reading.state[0, 0], state, atol=1e-5)
        assert_allclose(reading.memory[0, 0], memory, atol=1e-5)
