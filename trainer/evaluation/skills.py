"""What is shown skill by skill: the calibration of `mastery`, learning curves, Phi, and one student's progress."""

from collections.abc import Callable

import numpy as np

from mtlkt.fold.step import Folded
from mtlkt.index import number
from mtlkt.model import Model
from mtlkt.networks.files import networks_of
from trainer.evaluation.baselines.attempts import Attempts, sums_before
from trainer.evaluation.logs import JudgedLog
from trainer.evaluation.metrics import Sample, estimate
from trainer.evaluation.pool import Figures, Pool, calibration_curve, is_enough

CURVE_SKILLS, CURVE_PROBLEMS, CURVE_ANSWERS = 5, 15, 20  # A point of a curve needs that many answers.
PHI_SKILLS = 24
STUDENT_SKILLS, STUDENT_PROBLEMS = 5, 250  # More would be too crowded to read.


def _commonest(keys: np.ndarray, count: int) -> np.ndarray:
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:count]]


class SkillTrials:
    """One row for each skill of each held-out problem's first action."""

    def __init__(self, log: JudgedLog, judged: JudgedLog) -> None:
        self.names = {hashed: name for each in (log, judged) for hashed, (_, name) in each.columns.names.items()}
        self.student_ids, self.rows = judged.student_ids, Pool()
        self.mapped = _commonest(log.columns.skills, PHI_SKILLS)
        self.phi: Figures | None = None

    def add(self, model: Model, folded: Folded, answer_chances: np.ndarray) -> None:
        problems, chances = Attempts.problems(folded), np.full(len(folded.columns), np.nan)
        chances[folded.answers] = answer_chances
        owners, pairs = problems.owners[problems.tagged], problems.pairs[problems.tagged]
        mastery, order = folded.out.mastery[problems.places], pairs.argsort(kind="stable")
        practice, before = sums_before(pairs, np.ones(len(pairs), int)), np.empty(len(pairs))
        before[order] = np.roll(mastery[order], 1)
        self.rows.add(
            {
                "student": problems.students[owners],
                "skill": problems.skills[problems.tagged],
                "label": problems.correct[owners],
                "problem": 1 + sums_before(problems.students, np.ones(len(problems), int))[owners],
                "practice": practice,  # The student's earlier problems on the skill.
                "chance": chances[problems.events[owners]],
                "mastery": mastery,
                "last_mastery": np.where(practice > 0, before, np.nan),
            }
        )
        self.phi = self.phi or self._phi_map(model)

    def figures(self, sample_of: Callable[[np.ndarray, np.ndarray], Sample]) -> Figures:
        followed = self.rows["practice"] > 0
        sample = sample_of(self.rows["student"][followed], self.rows["label"][followed])
        skills = self.rows["skill"]
        curves = [self._learning_curve(None, skills != 0)]
        curves += [self._learning_curve(self.names[each], skills == each) for each in _commonest(skills, CURVE_SKILLS)]
        return {
            "mastery": _judge_mastery(sample, self.rows["last_mastery"][followed]) if is_enough(sample) else None,
            "learning_curves": [curve for curve in curves if len(curve["problem"]) > 1],
            "phi": self.phi,
            "student": self._one_student() if len(skills) else None,
        }

    def _learning_curve(self, skill: str | None, chosen: np.ndarray) -> Figures:
        """Over the problems that begin with an answer: the others have no `p_correct`."""
        chosen = chosen & ~np.isnan(self.rows["chance"]) & (self.rows["practice"] < CURVE_PROBLEMS)
        practice = self.rows["practice"][chosen]
        counts = np.bincount(practice)
        shown = (counts >= CURVE_ANSWERS).nonzero()[0]
        observed, predicted = (np.bincount(practice, self.rows[name][chosen])[shown] for name in ("label", "chance"))
        return {
            "skill": skill,
            "problem": (shown + 1).tolist(),
            "answers": counts[shown].tolist(),
            "observed": (observed / counts[shown]).tolist(),
            "predicted": (predicted / counts[shown]).tolist(),
        }

    def _phi_map(self, model: Model) -> Figures | None:
        network = networks_of(model)[0]
        assert network is not None
        known = self.mapped[network.vocabulary.skills.find(self.mapped) >= 0]
        if len(known) < 2:
            return None
        skills = np.array(sorted(known, key=self.names.__getitem__), np.uint64)
        rows = network.vocabulary.skills.find(skills) + 1
        neighbours, coefficients = network.phi.neighbours[rows], network.phi.coefficients[rows].astype(np.float64)
        matrix = ((neighbours[:, None] == rows[:, None]) * coefficients[:, None]).sum(2)
        return {"skills": [self.names[skill] for skill in skills], "coefficients": matrix.tolist()}

    def _one_student(self) -> Figures:
        """Chosen by the amount of their work alone, so that the picture flatters nothing."""
        students, firsts = number(self.rows["student"])
        chosen = abs(np.bincount(students) - STUDENT_PROBLEMS).argmin()
        own, skills = students == chosen, []
        for skill in _commonest(self.rows["skill"][own], STUDENT_SKILLS):
            rows = own & (self.rows["skill"] == skill)
            fields = {"problem": "problem", "correct": "label", "mastery": "mastery"}
            skills.append(
                {"skill": self.names[skill]} | {key: self.rows[name][rows].tolist() for key, name in fields.items()}
            )
        skills.sort(key=lambda each: each["problem"][0])
        return {"student_id": self.student_ids[self.rows["student"][firsts[chosen]]], "skills": skills}


def _judge_mastery(sample: Sample, mastery: np.ndarray) -> Figures:
    """Against the student's next first attempt on the skill."""
    return sample.describe() | {
        "auc": estimate(sample.auc(mastery)),
        "calibration_error": estimate(sample.calibration_error(mastery)),
        "mean_gap": estimate(sample.mean(mastery - sample.labels)),
        "calibration": calibration_curve(sample.labels, mastery),
    }
