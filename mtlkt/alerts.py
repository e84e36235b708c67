"""Turning risks into alerts, at most one of each kind for an episode, and reporting how episodes end."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mtlkt.events import Event
from mtlkt.fold.layout import MASTERED, OPEN, STOPOUT, WHEELSPIN
from mtlkt.fold.step import Folded
from mtlkt.records import RISKS, Alert, Outcome
from mtlkt.rules import EpisodeRules

PAST_SECONDS = 86_400  # An event that was older than this when it arrived pages nobody.
_OUTCOMES: dict[int, Outcome] = {MASTERED: "mastered", WHEELSPIN: "wheelspin", STOPOUT: "stopout"}
_ALERTED = [tuple(risk for bit, risk in enumerate(RISKS) if flags >> bit & 1) for flags in range(4)]
_FACTS = ["began", "problems", "right", "hints", "answer_hints", "alerted"]


def in_time(episodes: np.ndarray, rules: EpisodeRules) -> np.ndarray:
    """For each risk, whether an alert could still help. Against wheel-spinning, a whole streak must be to come."""
    timely = np.ones((len(episodes), len(RISKS)), bool)
    timely[:, 0] = episodes["problems"] + rules.mastery_streak <= rules.wheelspin_problems
    return timely


def raise_alerts(
    events: Sequence[Event], folded: Folded, risks: np.ndarray, over: np.ndarray, model: str, arrivals: np.ndarray
) -> list[Alert]:
    """`risks` has a row for each event, and `over` says which call for an alert. Each is noted in its episode."""
    out, desk = folded.out, folded.desk
    left, outcomes = out.abandoned["status"] == OPEN, out.results["outcome"]
    places = (left | (outcomes != 0) | over.any(axis=1)).nonzero()[0]
    if not len(places):
        return []

    alerts: list[Alert] = []
    sequences = out.results["sequence"].tolist()
    raised: dict[tuple[int, int], int] = {}  # The flags of each episode, by its slot and its beginning.

    def say(i: int, slot: int, facts: tuple[int, ...], outcome: Outcome | None = None, risk: int | None = None) -> None:
        began, problems, right, hints, answer_hints, flags = facts
        flags |= raised.get((slot, began), 0)
        if risk is not None:
            if flags >> risk & 1:
                return
            flags = raised[slot, began] = flags | 1 << risk
        event = events[i]
        skill_id = event.skill_ids[0] if event.skill_ids and event.assignment_id is None else None
        alerts.append(
            Alert(
                kind="outcome" if risk is None else RISKS[risk],
                student_id=event.student_id,
                sequence=sequences[i],
                timestamp=event.timestamp,
                class_id=event.class_id,
                assignment_id=event.assignment_id,
                skill_id=skill_id,
                question_id=None if event.assignment_id or skill_id else event.question_id,
                began=began,
                risk=None if risk is None else round(risks.item(i, risk), 7),
                outcome=outcome,
                facts=in_words(problems, right, hints, answer_hints),
                problems=problems,
                right=right,
                hints=hints,
                answer_hints=answer_hints,
                alerted=_ALERTED[flags],
                past=event.timestamp is not None and arrivals.item(i) - event.timestamp.timestamp() > PAST_SECONDS,
                model=model,
            )
        )

    columns = (places, desk.slots["episode"][places], left[places], outcomes[places], over[places])
    facts = (out.abandoned.take(places)[_FACTS], out.episodes.take(places)[_FACTS])
    for i, slot, has_left, outcome, crossed, old, new in zip(*(c.tolist() for c in (*columns, *facts)), strict=True):
        if has_left:
            say(i, slot, old, outcome="stopout")
        if outcome:
            say(i, slot, new, outcome=_OUTCOMES[outcome])
        for risk in range(len(RISKS)):
            if crossed[risk]:
                say(i, slot, new, risk=risk)
    for (slot, began), flags in raised.items():
        if desk.episodes["began"][slot] == began:
            desk.episodes["alerted"][slot] = flags
    return alerts


@lru_cache(maxsize=4096)
def in_words(problems: int, right: int, hints: int, answer_hints: int) -> str:
    facts = [_counted(problems, "problem"), f"{right} right"]
    if hints > answer_hints:
        facts.append(_counted(hints - answer_hints, "hint"))
    if answer_hints:
        facts.append(_counted(answer_hints, "answer hint"))
    return ", ".join(facts)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
