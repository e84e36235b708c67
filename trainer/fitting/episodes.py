"""The episodes of a log whose outcomes are known, as the risk models learn and are judged on them."""

from dataclasses import dataclass

import numpy as np

from mtlkt.alerts import in_time
from mtlkt.fold.layout import OPEN, STOPOUT, WHEELSPIN
from mtlkt.fold.step import Folded
from mtlkt.index import number
from mtlkt.rules import EpisodeRules
from trainer.fitting.thresholds import Warnings


@dataclass
class OpenRows:
    """The events after which an episode was still open, in the log's order."""

    events: np.ndarray
    episodes: np.ndarray  # A number for each one's episode.
    labels: np.ndarray  # bool [rows, 2]: it ended in wheel-spinning; in stop-out.
    timely: np.ndarray  # Likewise: an alert could still help.
    leads: np.ndarray  # The problems that the student went on to begin before it ended.

    def __len__(self) -> int:
        return len(self.events)

    def take(self, chosen: np.ndarray) -> "OpenRows":
        return OpenRows(*(array[chosen] for array in vars(self).values()))

    def warnings(self, risks: np.ndarray, risk: int) -> Warnings:
        return Warnings(self.episodes, self.labels[:, risk], risks[:, risk] * self.timely[:, risk], self.leads)


def open_rows(folded: Folded, rules: EpisodeRules, end: float | None = None) -> OpenRows:
    """`end` is the log's latest timestamp, where these events are only a part of it.

    An episode begun in the last two spells of absence could show a quick outcome but not a stop-out, so it is left
    out. Without timestamps, every episode counts as closed at the end.
    """
    events = folded.out.episodes["status"].nonzero()[0]  # All but the closes.
    states, times, slots = (
        folded.out.episodes[events],
        folded.columns.rows["time"][events],
        folded.desk.slots["episode"][events],
    )
    episodes, firsts = number(slots.astype(np.uint64) * np.uint64(0x9E3779B19E3779B1) + states["began"])
    lasts = np.zeros(len(firsts), np.int64)
    np.maximum.at(lasts, episodes, np.arange(len(events)))
    final, held = states[lasts], folded.desk.episodes[slots[firsts]]

    end = folded.columns.rows["time"].max(initial=0) if end is None else end
    may_return = (held["status"] == OPEN) & (held["began"] == final["began"]) & (final["time"] > 0)
    may_return &= end - final["time"] < rules.absence_seconds
    outcomes = np.where((final["status"] == OPEN) & ~may_return, STOPOUT, final["status"])
    known = (outcomes != OPEN) & ((times[firsts] == 0) | (end - times[firsts] >= 2 * rules.absence_seconds))

    problems = final["problems"].astype(np.int64)
    decided = folded.out.results["outcome"][events] != 0
    problems[episodes[decided]] = states["problems"][decided]
    labels = np.stack([outcomes == WHEELSPIN, outcomes == STOPOUT], 1)[episodes]
    rows = OpenRows(events, episodes, labels, in_time(states, rules), problems[episodes] - states["problems"])
    return rows.take((states["status"] == OPEN) & known[episodes])
