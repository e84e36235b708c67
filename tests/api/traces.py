"""A student to erase, and the search for what is left of them."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tests.api.services import answer

# Nothing else has four of their letters in a row, so that a compressed block holds an id whole, once.
GONE, KEPT = "Zq7Xv9Jw3Ky5Gn", "Vb2Hm8Qx4Pz6Wk"


def lessons_of(student_id):
    """They leave every kind of row: a class, an episode that needs help, an open one, and a page of sealed ids."""
    common = {"class_id": "leavers", "timestamp": datetime.now(UTC), "answer": student_id}
    events = [answer(student_id, False, question_id=f"q{n}", event_id=f"{student_id}-{n}", **common) for n in range(50)]
    return [*events, answer(student_id, False, assignment_id="open", **common)]


def files_with(trace, *folders):
    trace, found = trace.encode() if isinstance(trace, str) else trace, []
    for file in (file for folder in folders for file in Path(folder).rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            found += [file] * (trace in file.read_bytes() or trace in bytes(file))
    return found
