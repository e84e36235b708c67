"""What a prediction drew on: the past answers that the memory L attended to, and the skills behind the state K."""

from collections import defaultdict
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from mtlkt.fold.step import Folded
from mtlkt.model import Ratings
from mtlkt.reads.predicting import AboutQuestions, Candidate, Predicted
from mtlkt.reads.query import Source, rounded
from mtlkt.reads.students import Answer, recent_answers
from mtlkt.table import Table

MAX_EXPLAINED = 20


class WeighedAnswer(Answer):
    memory_weight: float | None  # Its share of L's attention, averaged over the heads. None from the prior.
    state_weight: float | None  # Its weight in K: Phi between its skills and the question's, normalised.


class WeighedSkill(msgspec.Struct):
    skill_id: str
    state_weight: float | None  # Those of its recent answers, added up.
    answers: int  # Among the recent ones.
    right: int


class Explained(Predicted, kw_only=True):
    answers: list[WeighedAnswer]  # The heaviest first, by the size of both weights.
    skills: list[WeighedSkill]


class Explanation(msgspec.Struct):
    questions: list[Explained]
    model: str


ToExplain = Annotated[list[Candidate], Meta(min_length=1, max_length=MAX_EXPLAINED)]


class ExplainQuery(AboutQuestions[Explanation], kw_only=True):
    Part: ClassVar = Explanation

    questions: ToExplain
    limit: Annotated[int, Meta(ge=1, le=100)] = 5

    def read(self, source: Source, table: Table) -> Explanation:
        folded, past = self.folded(source, table), recent_answers(table, self.student_id)
        predicted = self.predicted(source, folded)
        if isinstance(source.model.knowledge, Ratings):
            weighed = [_on_its_skills(past, each) for each in predicted]
        else:
            weighed = [_heaviest_first(past, *pair) for pair in zip(*_weights(source, folded), strict=True)]
        explained = [
            Explained(
                **msgspec.structs.asdict(each), answers=answers[: self.limit], skills=_by_skill(answers)[: self.limit]
            )
            for each, answers in zip(predicted, weighed, strict=True)
        ]
        return Explanation(explained, source.model.name)


def _weights(source: Source, folded: Folded) -> tuple[np.ndarray, np.ndarray]:
    """Those of L and of K, as [questions, past answers]. A part that was trained away has none."""
    import torch

    from mtlkt.networks.files import networks_of
    from mtlkt.networks.window import STATE, lay_out

    network, blocks = networks_of(source.model)[0], folded.answers[None]
    assert network is not None
    with torch.inference_mode():
        attention = network.read(folded, blocks).attention[0].mean(0).cpu().numpy()
    state = lay_out(folded, blocks, network.vocabulary, network.phi, network.config.bias).pairs[0, STATE]
    return attention[:, 1:] * (network.config.memory != "none"), state[:, 1:] * network.config.state  # 0 is no answer.


def _heaviest_first(past: list[Answer], memory: np.ndarray, state: np.ndarray) -> list[WeighedAnswer]:
    order = (-memory - abs(state)).argsort(kind="stable").tolist()
    return [_weighed(past[i], rounded(memory[i]), rounded(state[i])) for i in order]


def _on_its_skills(past: list[Answer], question: Candidate) -> list[WeighedAnswer]:
    """The prior has no K or L. These answers moved the ratings that it read; the latest come first."""
    related = (answer for answer in reversed(past) if answer.mastery.keys() & question.skill_ids)
    return [_weighed(answer, None, None) for answer in related]


def _weighed(answer: Answer, memory: float | None, state: float | None) -> WeighedAnswer:
    return WeighedAnswer(**msgspec.structs.asdict(answer), memory_weight=memory, state_weight=state)


def _by_skill(answers: list[WeighedAnswer]) -> list[WeighedSkill]:
    grouped = defaultdict(list)
    for answer in answers:
        for skill_id in answer.mastery:
            grouped[skill_id].append(answer)
    skills = []
    for skill_id, its in grouped.items():
        shares = [answer.state_weight / len(answer.mastery) for answer in its if answer.state_weight is not None]
        weight = rounded(sum(shares)) if shares else None
        skills.append(WeighedSkill(skill_id, weight, len(its), sum(answer.correct for answer in its)))
    return sorted((skill for skill in skills if skill.state_weight != 0), key=lambda s: -abs(s.state_weight or 0))
