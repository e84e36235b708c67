"""The reads as methods, on a tracker's own table. Each gives what its HTTP route gives, as a struct."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from mtlkt.reads import plans
from mtlkt.reads.accuracy import Accuracy, AccuracyQuery
from mtlkt.reads.checking import checked
from mtlkt.reads.classes import Classes, ClassesQuery, ClassQuery, Classroom
from mtlkt.reads.difficulty import HardestQuery, Questions
from mtlkt.reads.episodes import AtRisk, AtRiskQuery
from mtlkt.reads.explaining import ExplainQuery, Explanation
from mtlkt.reads.predicting import Forecast, PredictQuery
from mtlkt.reads.query import Reply, Source
from mtlkt.reads.questions import Question, QuestionQuery, Skill, SkillQuery
from mtlkt.reads.students import History, HistoryQuery, Student, StudentQuery

Fields = Iterable[Mapping[str, Any]]  # Each has a question_id or skill_ids, and maybe an assignment_id and template_id.


class Reads:
    """An unknown id raises `NotFound`, except that a student is a newcomer to predict for."""

    def own_source(self) -> Source:
        raise NotImplementedError

    def student(self, student_id: str | int) -> Student:
        """Mastery of each skill, and the open episodes with their risks."""
        return checked(StudentQuery, student_id=student_id).ask(self.own_source())

    def history(self, student_id: str | int, limit: int = 100) -> History:
        """The latest answers, with mastery after each."""
        return checked(HistoryQuery, student_id=student_id, limit=limit).ask(self.own_source())

    def predict(self, student_id: str | int, questions: Fields, timestamp: datetime | str | None = None) -> Forecast:
        """The `p_correct` that an answer to each would get, if it came next and had this timestamp."""
        query = checked(PredictQuery, student_id=student_id, questions=list(questions), timestamp=timestamp)
        return query.ask(self.own_source())

    def next(self, student_id: str | int, questions: Fields | None = None, **options: Any) -> Forecast:
        """These, or the known questions of `skill_id`, nearest to `target` first. The options are those of `Choice`."""
        choice = checked(plans.Choice, questions=None if questions is None else list(questions), **options)
        return self._follow(plans.next_questions(checked(StudentQuery, student_id=student_id).student_id, choice))

    def explain(
        self, student_id: str | int, questions: Fields, timestamp: datetime | str | None = None, limit: int = 5
    ) -> Explanation:
        """For each question, the past answers and the skills that weighed most."""
        fields = {"student_id": student_id, "questions": list(questions), "timestamp": timestamp, "limit": limit}
        return checked(ExplainQuery, **fields).ask(self.own_source())

    def classes(self) -> Classes:
        return ClassesQuery().ask(self.own_source())

    def classroom(self, class_id: str | int, limit: int = 1000, after: str = "") -> Classroom:
        """A class's students by skills."""
        return checked(ClassQuery, class_id=class_id, limit=limit, after=after).ask(self.own_source())

    def at_risk(self, class_id: str | None = None, limit: int = 100) -> AtRisk:
        """The episodes that need help, the most recently active first."""
        classes = None if class_id is None else [class_id]
        query = checked(AtRiskQuery, classes=classes, limit=limit)
        return self._follow(plans.at_risk(query.classes, query.limit, named=class_id is not None))

    def question(self, question_id: str | int) -> Question:
        return self._follow(plans.question(checked(QuestionQuery, question_id=question_id).question_id))

    def skill(self, skill_id: str | int) -> Skill:
        return self._follow(plans.skill(checked(SkillQuery, skill_id=skill_id).skill_id))

    def hardest_questions(self, skill_id: str | None = None, class_id: str | None = None, limit: int = 20) -> Questions:
        return checked(HardestQuery, skill_id=skill_id, class_id=class_id, limit=limit).ask(self.own_source())

    def accuracy(self) -> Accuracy:
        """How the latest 10,000 predictions turned out."""
        return AccuracyQuery().ask(self.own_source())

    def _follow(self, plan: plans.Plan[Reply]) -> Reply:
        reply = None
        try:
            while True:
                reply = plan.send(reply).ask(self.own_source())
        except StopIteration as end:
            return end.value
