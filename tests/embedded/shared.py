from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec

from mtlkt import PRIOR, Tracker
from mtlkt.events import Event
from streams.cli import build
from streams.embedded.engine import EmbeddedEngine, open_tracker
from streams.embedded.state import State
from streams.log_records import decode_log_record
from trainer.simulator import School, simulate
from trainer.store import ModelStore

START = datetime(2025, 3, 3, tzinfo=UTC)
NOW = datetime(2025, 7, 1, tzinfo=UTC).timestamp()  # Weeks after the school's last event.
LATER = NOW + 7200


def school(students=30, days=21):
    return simulate(School(students=students, days=days, seed=4)).events


def answer(student, number, correct=True, day=0, assignment="homework"):
    when = START + timedelta(days=day, minutes=number)
    fields = {"event_id": f"{day}-{number}", "timestamp": when, "assignment_id": assignment}
    return Event(student, question_id=f"q{number}", skill_ids=("ratios",), correct=correct, **fields)


def uninterrupted(events):
    """The predictions of a tracker that has no engine around it."""
    return Tracker().track_many(events)


def as_json(records):
    return msgspec.json.decode(msgspec.json.encode(records))


def write_log(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return path


def read_lines(path):
    return msgspec.json.Decoder().decode_lines(path.read_bytes())


@contextmanager
def engine_in(folder):
    with State.open(folder) as state:
        yield EmbeddedEngine(open_tracker(state, ModelStore(folder / "no-models"), PRIOR), state)


def logged(folder):
    with State.snapshot(folder) as state:
        return [decode_log_record(entry.record) for entry in state.log.after()]


def in_parts(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def mtlkt(*arguments):
    """The command, in this process. What it would print as one line is raised."""
    build()(list(map(str, arguments)), standalone_mode=False)
