"""The examples of the OpenAPI document. A tracker really gives them, so they cannot go stale."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from mtlkt import Tracker
from streams.http.events import Reply
from streams.http.students import Erasure

IDS = {"student_id": "ada", "class_id": "7b", "question_id": "q7", "skill_id": "ratios"}
_QUESTIONS = [{"question_id": "q7", "skill_ids": ["ratios"]}, {"question_id": "q8", "skill_ids": ["ratios"]}]


class Example(NamedTuple):
    reply: Any
    request: Any = None


def examples() -> dict[str, Example]:
    """By the name of the route's function."""
    tracker, start = Tracker(), datetime(2025, 3, 3, 9, tzinfo=UTC)
    events = [
        {
            "student_id": student_id,
            "event_id": str(i),
            "timestamp": start + timedelta(minutes=i),
            "class_id": "7b",
            **_QUESTIONS[i % 2],
            "correct": student_id != "ada" and i > 0,
            "answer": "2:3" if student_id != "ada" and i > 0 else "3:2",
        }
        for student_id, count in (("ben", 4), ("cai", 4), ("ada", 12))
        for i in range(count)
    ]
    predictions = tracker.track_many(events)
    return {
        "post_events": Example(Reply(predictions[:1], [], []), events[0]),
        "student": Example(tracker.student("ada")),
        "history": Example(tracker.history("ada", limit=2)),
        "predict": Example(tracker.predict("ada", _QUESTIONS), {"questions": _QUESTIONS}),
        "next_questions": Example(tracker.next("ada", skill_id="ratios"), {"skill_id": "ratios", "target": 0.7}),
        "explain": Example(tracker.explain("ada", _QUESTIONS[:1], limit=2), {"questions": _QUESTIONS[:1], "limit": 2}),
        "erase": Example(Erasure(events=12, in_ledger=True)),
        "classes": Example(tracker.classes()),
        "classroom": Example(tracker.classroom("7b")),
        "at_risk": Example(tracker.at_risk()),
        "hardest": Example(tracker.hardest_questions()),
        "question": Example(tracker.question("q7")),
        "skill": Example(tracker.skill("ratios")),
        "accuracy": Example(tracker.accuracy()),
        "alerts": Example(tracker.alerts[-1]),
    }
