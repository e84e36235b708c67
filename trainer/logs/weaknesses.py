"""What in a log would weaken a model, or flatter one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from unicodedata import normalize

from mtlkt.events import Event

_FEW_STUDENTS = 100
_FEW_ANSWERS = 10_000
_SHORT_HISTORY = 5
_WITHOUT = {
    "question_id": "no question, so all of a skill's questions look equally hard",
    "skill_ids": "no skill, so they move no mastery (--skills)",
    "timestamp": "no time, so forgetting and absence cannot be seen",
    "assignment_id": "no assignment, so wheel-spinning and stop-out are judged by skill",
    "class_id": "no class, so they are on no class page",
    "response_ms": "no response time",
}


class Weaknesses:
    """`add` a log's events, then iterate for sentences. Memory grows with students, questions and skills only."""

    def __init__(self) -> None:
        self._answers = self._right = self._copies = 0
        self._help = False
        self._lacking: Counter[str] = Counter()
        self._by_student: Counter[str] = Counter()
        self._by_question: Counter[str | None] = Counter()
        self._by_skills: Counter[tuple[tuple[str, ...], bool]] = Counter()
        self._last: dict[str, Event] = {}

    def add(self, events: Sequence[Event]) -> None:
        answers = [event for event in events if event.action == "answer"]
        self._help = self._help or any(event.hints or event.action not in ("answer", "close") for event in events)
        self._answers += len(answers)
        self._right += sum(map(attrgetter("correct"), answers))
        self._by_student.update(map(attrgetter("student_id"), answers))
        self._by_question.update(map(attrgetter("question_id"), answers))
        self._by_skills.update(map(attrgetter("skill_ids", "correct"), answers))
        for name in _WITHOUT:
            self._lacking[name] += list(map(attrgetter(name), answers)).count(() if name == "skill_ids" else None)
        for answer in answers:
            last, self._last[answer.student_id] = self._last.get(answer.student_id), answer
            if last and answer.question_id == last.question_id and answer.skill_ids != last.skill_ids:
                same = (answer.correct, answer.timestamp) == (last.correct, last.timestamp)
                self._copies += same and answer.question_id is not None

    def _by_skill(self) -> Counter[tuple[str, bool]]:
        counts: Counter[tuple[str, bool]] = Counter()
        for (skills, correct), answers in self._by_skills.items():
            counts.update({(skill, correct): answers for skill in skills})
        return counts

    def __iter__(self) -> Iterator[str]:
        if not self._answers:
            yield "There are no answers."
            return
        yield from self._of_size()
        yield from self._of_labels()
        yield from _look_alike("students", self._by_student)
        yield from _look_alike("skills", dict.fromkeys(skill for skill, _ in self._by_skill()))
        for name, consequence in _WITHOUT.items():
            if self._lacking[name] > self._answers / 20:
                yield f"{self._lacking[name] / self._answers:.0%} of answers have {consequence}."
        if not self._help:
            yield "There are no hints."

    def _of_size(self) -> Iterator[str]:
        students = len(self._by_student)
        if students < _FEW_STUDENTS or self._answers < _FEW_ANSWERS:
            yield (
                f"The log is small: under {_FEW_STUDENTS} students or {_FEW_ANSWERS:,} answers, "
                "scores are noisy and a trained model may not beat the built-in one."
            )
        if students > 4 and (most := max(self._by_student.values())) > self._answers / 2:
            yield f"One student gave {most / self._answers:.0%} of the answers."
        if (short := sum(answers < _SHORT_HISTORY for answers in self._by_student.values())) > students / 2:
            yield f"{short / students:.0%} of students gave fewer than {_SHORT_HISTORY} answers."
        rare = sum(answers for question, answers in self._by_question.items() if question and answers < 3)
        if rare > self._answers / 5:
            yield f"{rare / self._answers:.0%} of answers are to questions seen once or twice, of unknown difficulty."

    def _of_labels(self) -> Iterator[str]:
        if self._copies > self._answers / 100:
            yield (
                f"{self._copies:,} answers repeat the one before with another skill. If the file has a row for each "
                "skill of an answer, join them with | in one row: the copies give away the label and inflate scores."
            )
        if not 0.05 < self._right / self._answers < 0.95:
            yield f"{self._right / self._answers:.0%} of answers are right: check the column that `correct` came from."
            return
        by_skill = self._by_skill()
        for (skill, correct), answers in by_skill.most_common():
            if correct and answers > max(self._answers / 20, 50, 15 * by_skill[skill, False]):
                yield f"The skill {skill!r} is nearly always right ({answers:,} answers): is it a Done button?"


def _look_alike(kind: str, ids: Iterable[str]) -> Iterator[str]:
    """Ids are compared exactly, so a slip of typing splits one history in two."""
    first: dict[str, str] = {}
    for id_ in ids:
        other = first.setdefault(" ".join(normalize("NFKC", id_).casefold().split()).rstrip("."), id_)
        if other != id_:
            yield f"Some {kind} differ only in how they are typed, and count as two: {other!a} and {id_!a}."
            return
