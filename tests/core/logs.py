"""Seeded logs with every kind of event in them, and ways to run them."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np

from mtlkt import Tracker
from mtlkt.events import to_event

START = datetime(2024, 1, 8, 9, tzinfo=UTC)


def event(student="s", at=None, **fields):
    """`at` is in seconds from START."""
    timestamp = None if at is None else START + timedelta(seconds=at)
    return to_event({"student_id": student, "timestamp": timestamp, **fields})


def answers(outcomes, student="s", at=None, **fields):
    """An answer for each digit of "0110", each to another question, a minute apart."""
    return [
        event(student, None if at is None else at + 60 * i, question_id=f"q{i}", correct=digit == "1", **fields)
        for i, digit in enumerate(outcomes)
    ]


def messy_log(seed, size=600, students=4, questions=12):
    """Hints, retries, closes, totals, absent fields, late events, long gaps, and several skills or none."""
    chance = random.Random(seed)
    log, now, busy = [], 0, {}
    while len(log) < size:
        student = min(chance.randrange(students), chance.randrange(students))
        if student not in busy or chance.random() < 0.6:
            busy[student] = chance.randrange(questions) if chance.random() < 0.9 else chance.randrange(10**6)
        question = busy[student]
        now += chance.choices([5, 40, 4000, 8 * 86_400], [50, 50, 3, 0.7])[0]
        action = chance.choices(["answer", "hint", "answerhint", "scaffold", "close"], [80, 8, 4, 3, 1])[0]
        skills = [f"k{(question + step) % 7}" for step in range(question % 4)]
        optional = {
            "event_id": f"e{seed}-{len(log)}",
            "at": max(0, now - chance.choice([0] * 9 + [500])),
            "response_ms": chance.randrange(60_000) if chance.random() < 0.5 else None,
            "hints": chance.randrange(3) if chance.random() < 0.1 else None,
            "attempts": chance.randrange(1, 4) if chance.random() < 0.1 else None,
            "hints_available": 3,
            "answer": str(chance.randrange(4)),
        }
        log.append(
            event(
                f"s{student}",
                action=action,
                question_id=None if skills and question % 5 == 0 else f"q{question}",
                skill_ids=skills,
                template_id=f"t{question % 3}" if question % 2 else None,
                assignment_id=f"a{question % 2}" if question % 3 else None,
                correct=chance.random() < 0.25 + 0.1 * (student % 4) + 0.03 * (question % 12)
                if action == "answer"
                else None,
                **{name: value for name, value in optional.items() if chance.random() < 0.9},
            )
        )
    return log


def cut(log, seed):
    chance, start = random.Random(seed), 0
    while start < len(log):
        size = chance.choice([1, 1, 2, 7, 40, 150])
        yield log[start : start + size]
        start += size


def run(model, batches, seed=None):
    tracker = Tracker(model, seed)
    return [prediction for batch in batches for prediction in tracker.track_many(batch)], tracker


def numbers(predictions):
    """Every number of each prediction, with NaN for null."""
    rows = [(p.sequence, p.p_correct, p.wheelspin, p.stopout, sum(p.mastery.values())) for p in predictions]
    return np.array(rows, float)
