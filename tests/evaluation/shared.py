from functools import cache

import numpy as np

from mtlkt import EpisodeRules, Event
from mtlkt.columns import Columns
from trainer.fitting.log import fold_all
from trainer.simulator import School, simulate


@cache
def school():
    """The training students' events, and the held-out students'."""
    events = simulate(School(students=75, days=32, skills=6, questions=90, seed=3)).events
    held_out = [int(event.student_id[-4:]) % 3 == 0 for event in events]
    return tuple(
        [event for event, held in zip(events, held_out, strict=True) if held == side] for side in (False, True)
    )


def folded(events):
    return fold_all(Columns.of(events), EpisodeRules())


def answers(student, skill, outcomes, **fields):
    return [Event(student, skill_ids=(skill,), correct=outcome == "1", **fields) for outcome in outcomes]


def coin_flips(students, each, seed=0, **fields):
    random = np.random.default_rng(seed)
    return [
        Event(
            f"s{seed}-{student}", question_id=f"q{random.integers(20)}", correct=bool(random.random() < 0.6), **fields
        )
        for _ in range(each)
        for student in range(students)
    ]
