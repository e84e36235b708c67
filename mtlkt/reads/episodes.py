"""Episodes as a teacher sees them, and who needs help now."""

from collections.abc import Iterator
from datetime import datetime
from heapq import merge
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar, Literal, cast

import msgspec
import numpy as np

from mtlkt import keys
from mtlkt.alerts import in_words
from mtlkt.events import Id
from mtlkt.fold.layout import EPISODE, OPEN, Tape
from mtlkt.keys import Kind
from mtlkt.reads.query import Limit, Query, Source, moment, present, rounded
from mtlkt.records import RISKS, Risk
from mtlkt.state import at_risk
from mtlkt.state.episodes import unpack_episodes
from mtlkt.state.packing import heads_of
from mtlkt.table import Table

if TYPE_CHECKING:
    from mtlkt.networks.stepping import Stepper


class Episode(msgspec.Struct):
    """A student's work on one assignment, skill or question: one of those three ids is set."""

    student_id: str
    class_id: str | None
    assignment_id: str | None
    skill_id: str | None
    question_id: str | None
    status: Literal["open", "wheelspin"]
    needs_help: bool
    alerted: list[Risk]
    wheelspin: float | None  # The risks, by the current model, while it is open.
    stopout: float | None
    facts: str
    problems: int
    right: int
    streak: int
    hints: int
    answer_hints: int
    began: int  # As in its alerts.
    last_active: datetime | None


class AtRisk(msgspec.Struct):
    """The episodes that need help, the most recently active first."""

    episodes: list[Episode]
    more: bool  # There are others, past the limit.


class AtRiskQuery(Query[AtRisk]):
    Part: ClassVar = AtRisk

    classes: list[Id] | None = None  # None is everyone.
    limit: Limit = 100

    def read(self, source: Source, table: Table) -> AtRisk:
        since = 0.0 if source.now is None else source.now - source.rules.absence_seconds
        found: list[tuple[float, str, bytes, bytes]] = []
        for hour in self._hours(table, since):
            rows = present(table.get([key for key, _ in hour]))
            times = heads_of(rows, EPISODE)["seen"].tolist()
            found += [(-t, who, key, row) for t, (key, who), row in zip(times, hour, rows, strict=True) if t >= since]
            if len(found) > self.limit:
                break
        latest = sorted(found)[: self.limit]
        return AtRisk(describe(source, table, [each[1:] for each in latest]), len(found) > self.limit)

    def merge(self, parts: list[AtRisk]) -> AtRisk:
        episodes = sorted((episode for part in parts for episode in part.episodes), key=_latest_first)
        return AtRisk(episodes[: self.limit], len(episodes) > self.limit or any(part.more for part in parts))

    def _hours(self, table: Table, since: float) -> Iterator[list[tuple[bytes, str]]]:
        """The keys of the episodes and the ids of their students, an hour at a time, going back."""
        scopes = [at_risk.EVERYONE] if self.classes is None else {keys.hash_id(Kind.CLASS, c) for c in self.classes}
        scans = [at_risk.scan(table, scope, since) for scope in scopes]
        for _, entries in groupby(merge(*scans), key=lambda entry: entry[0]):
            yield [entry[1:] for entry in entries]


def describe(source: Source, table: Table, episodes: list[tuple[str, bytes, bytes]]) -> list[Episode]:
    """`episodes` has a student's id, a key and a row for each."""
    if not episodes:
        return []
    student_ids, episode_keys, rows = zip(*episodes, strict=True)
    (heads, _, _), actions = unpack_episodes(rows)
    risks = _risks(source, heads, actions)
    units = present(table.get([keys.NAMES + key[-8:] for key in episode_keys]))
    memberships = zip(student_ids, heads["classroom"].tolist(), strict=True)
    classes = table.get([keys.student_key(who) + keys.MEMBERSHIP + keys.packed(hashed) for who, hashed in memberships])
    described = []
    for i, needs_help in enumerate(at_risk.needs_help(heads).tolist()):
        head, kind, unit = heads[i], units[i][0], units[i][1:].decode()
        problems, right, hints, answer_hints = (int(head[n]) for n in ("problems", "right", "hints", "answer_hints"))
        wheelspin, stopout = (None if np.isnan(risk) else rounded(risk) for risk in risks[i])
        described.append(
            Episode(
                student_id=student_ids[i],
                class_id=(classes[i] or b"").decode() or None,
                assignment_id=unit if kind == Kind.ASSIGNMENT else None,
                skill_id=unit if kind == Kind.SKILL else None,
                question_id=unit if kind == Kind.QUESTION else None,
                status="open" if head["status"] == OPEN else "wheelspin",
                needs_help=needs_help,
                alerted=[risk for bit, risk in enumerate(RISKS) if head["alerted"] >> bit & 1],
                wheelspin=wheelspin,
                stopout=stopout,
                facts=in_words(problems, right, hints, answer_hints),
                problems=problems,
                right=right,
                streak=int(head["streak"]),
                hints=hints,
                answer_hints=answer_hints,
                began=int(head["began"]),
                last_active=moment(head["seen"]),
            )
        )
    return described


def _risks(source: Source, heads: np.ndarray, tape: Tape) -> np.ndarray:
    risks, is_open = np.full((len(heads), len(RISKS)), np.nan), heads["status"] == OPEN
    if source.model.risk and is_open.any():
        stepper = cast("Stepper", source.model.risk)
        risks[is_open] = stepper.latest(tape.items, heads["trail"][is_open], tape.begin[is_open], tape.end[is_open])
    return risks


def _latest_first(episode: Episode) -> tuple[float, str]:
    return -episode.last_active.timestamp() if episode.last_active else 0.0, episode.student_id
