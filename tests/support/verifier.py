"""Checks an engine's output against its input, with arithmetic of its own: it imports nothing of mtlkt.

Every input must be exactly one of predicted, rejected or repeated. Each student's predictions must be their events,
in order and numbered from 1, and their episodes must end where, how and with the counts that the default rules give.
"""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

STREAK, PROBLEMS, ABSENCE = 3, 10, timedelta(days=7)
_BAD = [b"{", b"[]", b"\xff\xfe", b'{"student_id": ""}', b'{"student_id": "a", "question_id": "q", "correct": "yes"}']


class Mismatch(AssertionError):
    pass


def workload(seed, students=200):
    """Records without end: answers, retries, hints and closes, some sent again, and some that must be refused."""
    rng, recent, questions = random.Random(seed), [], {}
    start = datetime.now(UTC) - timedelta(days=2)
    for number in range(2**62):
        dice = rng.random()
        if dice < 0.01:
            yield rng.choice(_BAD)
        elif dice < 0.04 and recent:
            yield rng.choice(recent)
        else:
            student = f"student {rng.randrange(students)}"
            if student not in questions or rng.random() < 0.7:
                questions[student] = rng.randrange(60)
            event = {
                "student_id": student,
                "event_id": f"{seed}-{number}",
                "action": rng.choices(["answer", "hint", "answerhint", "close"], [85, 8, 3, 4])[0],
                "question_id": f"q{questions[student]}",
                "skill_ids": [f"k{questions[student] % 6}"],
                "assignment_id": f"a{questions[student] % 3}",
                "timestamp": (start + timedelta(milliseconds=10 * number)).isoformat(),
            }
            if event["action"] == "answer":
                event["correct"] = rng.random() < 0.6
            recent.append(json.dumps(event).encode())
            if len(recent) > 50_000:
                del recent[::2]
            yield recent[-1]


def parse(record):
    """The event, or None for a record that must be refused. It knows the faults of `workload`, not every limit."""
    try:
        event = json.loads(record)
    except (ValueError, TypeError):
        return None
    if not isinstance(event, dict) or not event.get("student_id"):
        return None
    event.setdefault("action", "answer")
    return None if event["action"] == "answer" and not isinstance(event.get("correct"), bool) else event


def verify(inputs, predictions, alerts, rejected):
    """Raise `Mismatch`, or return how many inputs were predicted, rejected and repeated.

    `inputs` maps each record's origin to its bytes, in each student's order, and every event has an id. `rejected`
    lists origins. Predictions and alerts are decoded JSON, in the order in which they were written. Closes for
    absence may follow a student's last event; their stop-outs are not checked.
    """
    events, bad, counts = defaultdict(dict), [], Counter()
    for origin, record in inputs.items():
        if (event := parse(record)) is None:
            bad.append(origin)
        else:
            known = events[event["student_id"]]
            counts["repeated" if event["event_id"] in known else "predicted"] += 1
            known.setdefault(event["event_id"], event)
    counts["rejected"] = len(bad)
    _same("the rejected records", sorted(bad), sorted(rejected))

    said, ended = defaultdict(list), defaultdict(list)
    for each in predictions:
        said[each["student_id"]].append((each["sequence"], each["event_id"], each["action"], each["correct"]))
    for each in alerts:
        if each["kind"] == "outcome":
            ended[each["student_id"]].append(
                tuple(each[name] for name in ("sequence", "outcome", "began", "problems", "right", "hints"))
            )
    for student in sorted({*events, *said, *ended}):
        own = list(events[student].values())
        expected = [(n, each["event_id"], each["action"], each.get("correct")) for n, each in enumerate(own, 1)]
        expected += [(n + 1, None, "close", None) for n in range(len(own), len(said[student]))]
        _same(f"the predictions of {student!r}", expected, said[student])
        found = [each for each in ended[student] if each[0] <= len(own) or each[1] != "stopout"]
        _same(f"the outcomes of {student!r}", list(_outcomes(own)), found)
    risks = Counter((each["student_id"], each["began"], each["kind"]) for each in alerts)
    _same("the alerts raised twice", [], [key for key, count in risks.items() if count > 1])
    return counts


@dataclass
class _Episode:
    began: int
    latest: datetime | None = None
    problems: int = 0
    right: int = 0
    streak: int = 0
    hints: int = 0
    is_open: bool = True

    def end(self, sequence, outcome):
        self.is_open = False
        return sequence, outcome, self.began, self.problems, self.right, self.hints


def _outcomes(events):
    episodes, in_hand = {}, None
    for sequence, event in enumerate(events, 1):
        unit = event.get("assignment_id") or min(event.get("skill_ids") or [event.get("question_id")])
        time = event.get("timestamp") and datetime.fromisoformat(event["timestamp"])
        episode = episodes.get(unit)
        was_away = episode and time and episode.latest and time - episode.latest >= ABSENCE
        if episode and (was_away or event["action"] == "close") and episodes.pop(unit).is_open:
            yield episode.end(sequence, "stopout")
        if event["action"] == "close":
            continue
        is_first = unit not in episodes or in_hand != (unit, event.get("question_id"))
        episode = episodes.setdefault(unit, _Episode(sequence))
        episode.latest = max(filter(None, (time, episode.latest)), default=None)
        episode.hints += event["action"] in ("hint", "answerhint")
        is_right = event["action"] == "answer" and event["correct"]
        in_hand = None if is_right or not event.get("question_id") else (unit, event["question_id"])
        if is_first:
            episode.problems += 1
            episode.right += is_right
            episode.streak = episode.streak + 1 if is_right else 0
            if episode.is_open and (episode.streak == STREAK or episode.problems == PROBLEMS):
                yield episode.end(sequence, "mastered" if episode.streak == STREAK else "wheelspin")


def _same(what, expected, found):
    if expected != found:
        pairs = enumerate(zip(expected, found, strict=False))
        at = next((n for n, (one, other) in pairs if one != other), min(len(expected), len(found)))
        raise Mismatch(
            f"{what} differ at place {at}: expected {expected[at : at + 1]} of {len(expected)}, "
            f"found {found[at : at + 1]} of {len(found)}"
        )
