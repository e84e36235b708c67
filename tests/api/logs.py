"""Logs that reach the corners of the reads."""

import random
from datetime import UTC, datetime, timedelta

from mtlkt.events import to_event
from tests.api.services import answer

START = datetime(2025, 3, 3, tzinfo=UTC)


def ragged(size, students=4, seed=0):
    """Hints, retries, closes, pauses of any length, late and missing times, and 0 to 3 skills."""
    rng, now, events = random.Random(seed), START, []
    for _ in range(size):
        now += timedelta(seconds=rng.choice([1.3, 20, 200, 1700]) if rng.random() < 0.95 else rng.uniform(1e3, 9e5))
        fields = {
            "student_id": f"s{rng.randrange(students)}",
            "action": rng.choices(["answer", "hint", "close"], [30, 5, 1])[0],
            "question_id": f"q{rng.randrange(6)}",
            "skill_ids": [f"skill-{n:04}" for n in rng.sample(range(1, 6), rng.choice([0, 1, 1, 2, 3]))],
            "correct": rng.random() < 0.45,
            "timestamp": rng.choices([now, now - timedelta(days=3), None], [20, 1, 1])[0],
            "assignment_id": rng.choice([None, "a", "b"]),
            "template_id": rng.choice([None, "t"]),
            "class_id": rng.choice([None, "maths", "maths", "physics"]),
            "answer": rng.choice("uvwxyz"),
        }
        events.append(to_event(fields))
    return events


def stuck(*student_ids):
    """They wheel-spin, and go on for hours, in two classes."""
    return [
        answer(who, False, question_id=None, class_id="ab"[n % 3 > 0], timestamp=START + timedelta(minutes=40 * n))
        for n in range(20)
        for who in student_ids
    ]
