"""The logs that are judged: whether they are large enough, and which students are held out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mtlkt.columns import ANSWER, Columns
from mtlkt.errors import MtlktError
from mtlkt.events import Event
from mtlkt.index import number
from trainer.fitting.settings import TooLittleData

FOLDS = 5
_SIMULATED_EVENT, _SIMULATED_STUDENT = re.compile(r"[0-9a-f]{8}-\d+"), re.compile(r"student-\d{4,}")


@dataclass(frozen=True)
class Size:
    students: int
    answers: int
    of_each_outcome: int


LEAST_LOG, LEAST_TEST = Size(FOLDS, 300, 20), Size(5, 100, 10)


@dataclass
class JudgedLog:
    """A log in compact form, without its repeats."""

    columns: Columns
    student_ids: dict[int, str]  # By the hash in `Columns.rows["student"]`.
    simulated: bool  # Its ids are those that `mtlkt simulate` gives.

    @classmethod
    def of(cls, events: "Iterable[Event] | JudgedLog") -> "JudgedLog":
        if isinstance(events, JudgedLog):
            return events
        firsts: dict[str, Event] = {}

        def noted() -> Iterator[Event]:
            for event in events:
                firsts.setdefault(event.student_id, event)
                yield event

        columns = Columns.of(noted())
        students, ids = columns.rows["student"], columns.rows["id"]
        slots, originals = number(ids)
        return cls(
            columns.take((ids == 0) | (originals[slots] == np.arange(len(ids)))),
            dict(zip(students[number(students)[1]].tolist(), firsts, strict=True)),
            any(map(_is_simulated, firsts.values())),
        )

    def describe(self) -> dict[str, int]:
        rows = self.columns.rows
        answers = rows["action"] == ANSWER
        return {
            "students": len(np.unique(rows["student"][answers])),
            "events": len(rows),
            "answers": int(answers.sum()),
            "right": int(rows["correct"].sum()),
            "questions": int(np.count_nonzero(np.unique(rows["question"]))),
            "skills": len(np.unique(self.columns.skills)),
        }

    def require(self, least: Size, what: str) -> None:
        has = self.describe()
        students, answers, right = has["students"], has["answers"], has["right"]
        if students < least.students or answers < least.answers or min(right, answers - right) < least.of_each_outcome:
            raise TooLittleData(
                f"{what} is too small to judge (students: {students:,}, right answers: {right:,}, wrong answers: "
                f"{answers - right:,}); it needs {least.students} students and {least.answers:,} answers, of which "
                f"{least.of_each_outcome} are right and {least.of_each_outcome} wrong"
            )


def _is_simulated(event: Event) -> bool:
    return bool(_SIMULATED_STUDENT.fullmatch(event.student_id) and _SIMULATED_EVENT.fullmatch(event.event_id or ""))


@dataclass
class Split:
    training: Columns
    held_out: Columns  # In the log's own order.
    end: float  # The latest timestamp of the log that the held-out students come from.


def folds(log: JudgedLog, seed: int) -> Iterator[Split]:
    """Each student is held out once. Who is with whom depends on the seed, and not on the order of the rows."""
    rows = log.columns.rows
    students, owners = np.unique(rows["student"], return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(students))
    # Deal out those who answered first, so that no fold is left without an answer.
    silent = np.bincount(owners, rows["action"] == ANSWER) == 0
    fold_of = np.lexsort((shuffled, silent)).argsort()[owners] % FOLDS
    for fold in range(FOLDS):
        yield Split(log.columns.take(fold_of != fold), log.columns.take(fold_of == fold), rows["time"].max())


def given_split(log: JudgedLog, test: JudgedLog) -> Split:
    ids = test.columns.rows["id"]
    if shared := np.isin(ids[ids != 0], log.columns.rows["id"]).sum():
        raise MtlktError(
            f"{shared:,} events of the test log are in the training log too, so the models would be judged on what "
            "they were taught; take them out of one, or give no test log, for five folds of students"
        )
    return Split(log.columns, test.columns, test.columns.rows["time"].max())
