"""A load like a live one: students with full windows, none of whom has two events near each other."""

import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import compress, islice
from typing import NamedTuple

from msgspec.structs import replace

from mtlkt import Event, Tracker, keys
from mtlkt.fold.layout import WINDOW
from mtlkt.state.students import SETTLE_EVERY
from streams.kafka.homes import homes
from trainer.simulator import School, simulate_chunks

ROUNDS = 16


class Load(NamedTuple):
    rows: dict[bytes, bytes]  # The table, after each student's past.
    student_ids: list[str]
    warm_up: list[Event]  # One event of each student.
    timed: list[Event]


def school(students, seed, days=30):
    return School(students=students, days=days, skills=100, questions=10_000, seed=seed, end=datetime.now(UTC))


def live_load(students, seed):
    """Each student's past ends once their window is full, and their next events happen now, in turns.

    The pasts differ in length, so that the usual share of events rewrites a row of older answers.
    """
    tracker, answers, coming, chosen = Tracker(), Counter(), defaultdict(list), []
    for chunk in simulate_chunks(school(students * 2, seed, days=90)):  # Some leave too early.
        past = []
        for event in chunk.events:
            if answers[student := event.student_id] < WINDOW + keys.student_digest(student)[0] % SETTLE_EVERY:
                answers[student] += event.action == "answer"
                past.append(event)
            elif len(events := coming[student]) < ROUNDS:
                events.append(event)
                chosen += [student] * (len(events) == ROUNDS)
        tracker.table.write(tracker.process(past, tracker.table, time.time()).rows)
        if len(chosen) >= students:
            break
    assert len(chosen) >= students, f"only {len(chosen):,} simulated students have a full window"
    chosen, now = random.Random(seed).sample(chosen, students), datetime.now(UTC)
    events = [
        replace(coming[student][turn], timestamp=now + timedelta(seconds=30 * turn))
        for turn in range(ROUNDS)
        for student in chosen
    ]
    digests = {keys.student_digest(student) for student in chosen}
    rows = {key: row for key, row in tracker.table.rows.items() if owner_of(key) in digests or not owner_of(key)}
    return Load(rows, chosen, events[:students], events[students:])


def owner_of(key):
    """The digest of the student whose row this is, if it is a student's."""
    return {keys.STUDENTS: key[1:17], keys.TIMERS: key[-16:], keys.MEMBERS: key[-16:], keys.AT_RISK: key[-24:-8]}.get(
        key[:1]
    )


def clones(load, count, partitions):
    """Copies of the load's students under new ids: for each partition, its ids and an iterator of rows in key order."""
    originals = defaultdict(list)
    for key, row in sorted(load.rows.items()):
        if key.startswith(keys.STUDENTS):
            originals[key[1:17]].append((key[17:], row))
    pasts, ids = list(originals.values()), [f"clone {number}" for number in range(count)]

    def rows(student_ids):
        for number, digest in enumerate(sorted(map(keys.student_digest, student_ids))):
            yield from ((keys.STUDENTS + digest + part, row) for part, row in pasts[number % len(pasts)])

    numbers = homes([each.encode() for each in ids], partitions)
    return [(own := list(compress(ids, numbers == number)), rows(own)) for number in range(partitions)]


def in_chunks(rows, size=100_000):
    while chunk := list(islice(rows, size)):
        yield chunk
