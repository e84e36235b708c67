"""What in a log would weaken a model, or flatter one."""

from collections import Counter
from collections.abc import Iterable, Iterator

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
        self._answers = self._right = self._help = self._copies = 0
        self._lacking: Counter[str] = Counter()
        self._by_student: Counter[str] = Counter()
        self._by_question: Counter[str | None] = Counter()
        self._by_skill: Counter[tuple[str, bool | None]] = Counter()
        self._last: dict[str, Event] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            self._help += bool(event.hints) or event.action in ("hint", "answerhint", "scaffold")
            if event.action == "answer":
                self._add_answer(event)

    def _add_answer(self, answer: Event) -> None:
        self._answers += 1
        self._right += bool(answer.correct)
        self._by_student[answer.student_id] += 1
        self._by_question[answer.question_id] += 1
        for skill in answer.skill_ids:
            self._by_skill[skill, answer.correct] += 1
        for name in _WITHOUT:
            if getattr(answer, name) in (None, ()):
                self._lacking[name] += 1
        last, self._last[answer.student_id] = self._last.get(answer.student_id), answer
        if last and answer.question_id and answer.question_id == last.question_id:
            same = (answer.correct, answer.timestamp) == (last.correct, last.timestamp)
            self._copies += same and answer.skill_ids != last.skill_ids

    def __iter__(self) -> Iterator[str]:
        if not self._answers:
            yield "There are no answers."
            return
        yield from self._of_size()
        yield from self._of_labels()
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
        for (skill, correct), answers in self._by_skill.most_common():
            if correct and answers > max(self._answers / 20, 50, 50 * self._by_skill[skill, False]):
                yield f"The skill {skill!r} is nearly always right ({answers:,} answers): it may be a button, as Done is."
