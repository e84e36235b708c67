"""What the fold has before it while it works on a batch, and what it hands to the models."""

from typing import NamedTuple

import numpy as np

from mtlkt.fold.layout import Tape, fields

# For each event, its places in the arrays of the desk and among the sums.
SLOTS = np.dtype(fields("<i4", "student episode question template assignment unit first_skill end_skill counted"))
SKILL_SLOTS = np.dtype([("hash", "<u8"), ("pair", "<i4"), ("sums", "<i4")])


class Desk(NamedTuple):
    """The state that a batch's events touch. The fold changes it in place."""

    slots: np.ndarray
    skill_slots: np.ndarray  # For each skill of each event.
    students: np.ndarray
    memory: Tape
    memory_skills: Tape
    skills_of: np.ndarray  # For each item of `memory`, where its skills start in `memory_skills`.
    masteries: Tape  # For each item of `memory` and each of its skills. No model reads it.
    event_ids: Tape
    pairs: np.ndarray  # A student and a skill.
    episodes: np.ndarray
    actions: Tape
    sums: np.ndarray


RESULT = np.dtype(
    [
        *fields("<i4", "sequence answers"),  # `answers` came before this event.
        *fields("<i4", "window_begin window_end"),  # The memory, before this event.
        *fields("<i4", "actions_begin actions_end"),  # The episode's actions, with this one.
        ("clock", "<u4"),
        ("expected", "<f4"),  # The ratings' own chance of a right answer.
        ("first", "u1"),  # It is the first action of a problem.
        ("outcome", "u1"),  # The episode ended here, in this way.
    ],
    align=True,
)


class Outputs(NamedTuple):
    """One row for each event, except that `mastery` has one for each skill of each event."""

    results: np.ndarray
    counters: np.ndarray
    mastery: np.ndarray
    episodes: np.ndarray  # The event's episode, after it.
    abandoned: np.ndarray  # The episode that the event found too old, or closed, if that was still open.


class Moment(NamedTuple):
    """Where an event stands in the student's work. Nothing here depends on its outcome."""

    half_hours: int
    new_episode: bool
    same_unit: bool  # As the action before.
    first: bool
    after_wrong: bool  # The problem before was wrong.
    kind_of_try: int
    last_seen: int  # The question's latest place in the memory, or -1.
