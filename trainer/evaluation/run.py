"""From a log to a report: train every contender on some students, and judge them all on the others."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version

import msgspec
import numpy as np

from mtlkt.errors import MtlktError
from mtlkt.events import Event
from trainer.evaluation.contender import Contender, Learned, Training
from trainer.evaluation.knowledge import KnowledgeTrials
from trainer.evaluation.logs import FOLDS, LEAST_LOG, LEAST_TEST, JudgedLog, folds, given_split
from trainer.evaluation.metrics import RESAMPLES, Sample, resample
from trainer.evaluation.networks import has_action_detail
from trainer.evaluation.registry import knowledge_contenders, risk_contenders
from trainer.evaluation.report import REPORT_FORMAT, Report
from trainer.evaluation.risks import RiskTrials
from trainer.evaluation.skills import SkillTrials
from trainer.fitting.loop import Progress, pick_device
from trainer.fitting.settings import FitSettings

FEW_STUDENTS, TOO_FEW_STUDENTS, TOO_FEW_ANSWERS = 100, 20, 1000


def evaluate(
    events: Iterable[Event] | JudgedLog,
    test: Iterable[Event] | JudgedLog | None = None,
    settings: FitSettings | None = None,
    *,
    ablations: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Judge our models and the baselines on five folds of the log's students, or on the students of `test`.

    Raises `TooLittleData` if either log is too small to judge.
    """
    settings = settings or FitSettings()
    if ablations and settings.ablation:
        raise MtlktError("ablations are measured from the whole model, so the settings must name none")
    pick_device(settings.device)
    log = judged = JudgedLog.of(events)
    log.require(LEAST_LOG, "the log")
    if test is not None:
        judged = JudgedLog.of(test)
        judged.require(LEAST_TEST, "the test log")
    splits, count = (folds(log, settings.seed), FOLDS) if test is None else ([given_split(log, judged)], 1)

    knowledge = KnowledgeTrials(knowledge_contenders(settings.preset, ablations))
    risks = RiskTrials(risk_contenders(settings.preset, has_action_detail(log.columns)))
    skills = SkillTrials(log, judged)
    steps = _Steps(progress, 1 + len(knowledge.contenders) + len(risks.contenders), count)
    for fold, split in enumerate(splits):
        training = Training(split.training, settings)
        steps.begin_fold(fold, training)
        folded = training.replay(split.held_out)
        chances = knowledge.add(training, folded, partial(steps.learn, training, "answers"))
        skills.add(training.fitted.model, folded, chances)
        risks.add(training, folded, split.end, partial(steps.learn, training, "risks"))

    steps.begin_scoring()
    students = np.unique(judged.columns.rows["student"])
    draws = resample(len(students), settings.seed)

    def sample_of(hashes: np.ndarray, labels: np.ndarray) -> Sample:
        return Sample(draws, students.searchsorted(hashes), labels)

    figures = {
        "format": REPORT_FORMAT,
        "release": version("mtlkt"),
        "settings": msgspec.to_builtins(settings),
        "folds": count,
        "resamples": RESAMPLES,
        "simulated": log.simulated or judged.simulated,
        "log": log.describe(),
        "test": None if test is None else judged.describe(),
        "cautions": _cautions(log, judged),
        "knowledge": knowledge.figures(sample_of),
        "skills": skills.figures(sample_of),
        "risks": risks.figures(sample_of),
    }
    steps.report(1.0)
    return Report(figures)


def _cautions(log: JudgedLog, judged: JudgedLog) -> list[str]:
    cautions = []
    size = judged.describe()
    students, answers = size["students"], size["answers"]
    if students < TOO_FEW_STUDENTS or answers < TOO_FEW_ANSWERS:
        cautions.append(
            f"With {students:,} students and {answers:,} answers to judge, this log is too small to rank models by. "
            "Take the figures as a check that it is read and run as you expect; even the intervals are too narrow."
        )
    elif students < FEW_STUDENTS:
        cautions.append(f"Only {students} students are judged. The intervals are wide, and are themselves rough.")
    if judged is not log and (shared := len(log.student_ids.keys() & judged.student_ids.keys())):
        cautions.append(
            f"The training log has {shared:,} of the test log's students too. They start with no history here, but "
            "the models have learned from them, so the figures may be better than new students would get."
        )
    return cautions


class _Steps:
    """One count of progress for the whole evaluation, in thousandths of a step."""

    def __init__(self, progress: Progress | None, each_fold: int, folds: int) -> None:
        self._progress, self._each_fold, self._folds = progress, each_fold, folds
        self._stage, self._prefix, self._step, self._share = "", "", 0, 0.0

    def begin_fold(self, fold: int, training: Training) -> None:
        self._prefix, training.report = f"Fold {fold + 1} of {self._folds}: " * (self._folds > 1), self.report
        self._begin(f"{self._prefix}Training mtlkt", fold * self._each_fold)

    def learn(self, training: Training, task: str, contender: Contender) -> Learned:
        self._begin(f"{self._prefix}{contender.title} ({task})", self._step + 1)
        return contender.trained_on(training)

    def begin_scoring(self) -> None:
        self._begin("Resampling students", self._folds * self._each_fold)

    def report(self, share: float) -> None:
        self._share = min(max(share, self._share), 1.0)
        if self._progress:
            total = 1000 * (self._folds * self._each_fold + 1)
            self._progress(self._stage, round(1000 * (self._step + self._share)), total)

    def _begin(self, stage: str, step: int) -> None:
        self._stage, self._step, self._share = stage, step, 0.0
        self.report(0.0)
