"""Whole evaluations, through the command and the function."""

import base64
import json
import re
from functools import cache
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.metrics import log_loss, roc_auc_score
from typer.testing import CliRunner

from mtlkt import Event, Tracker
from mtlkt.errors import MtlktError
from streams.cli import build
from tests.evaluation.shared import answers, coin_flips, school
from trainer.evaluation import JudgedLog, Report, evaluate
from trainer.evaluation.findings import findings
from trainer.evaluation.logs import folds
from trainer.fitting import FitSettings, TooLittleData, fit
from trainer.logs import write_records

MARKUP = '<script>alert("$\\x$")</script>\x07&'


def marked_up(events):
    return [replace(each, skill_ids=tuple(skill + MARKUP for skill in each.skill_ids)) for each in events]


def run(*arguments):
    return CliRunner().invoke(build(), ["evaluate", *map(str, arguments)])


def written(path, events):
    with write_records(path, Event) as write:
        write(events)
    return path


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    log, test = (written(folder / f"{i}.jsonl", marked_up(events)) for i, events in enumerate(school()))
    result = run(log, "--test", test, "--out", folder / "new" / "report", "--alert-precision", 0.3)
    assert result.exit_code == 0, result.exception
    return result, folder / "new" / "report"


@pytest.fixture(scope="module")
def figures(command):
    return json.loads((command[1] / "report.json").read_text())


@cache
def served():
    """The held-out events, and what a tracker gives them with the version that `train` would store."""
    log, test = map(marked_up, school())
    fitted = fit(log, FitSettings(alert_precision=0.3))
    tracker = Tracker(fitted.model, fitted.seed)
    return test, tracker.track_many(test), tracker, fitted


def first_actions(events):
    """Whether each opens a problem. The simulator's problems run to a right answer or another question."""
    in_hand, firsts = {}, []
    for event in events:
        problem = event.question_id, event.assignment_id
        firsts.append(in_hand.get(event.student_id) != problem)
        in_hand[event.student_id] = None if event.correct else problem
    return firsts


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)
        self.images = [
            ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in self.links if "," in link
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_command_prints_the_pages_path_and_sums_up_on_standard_error(command, figures):
    result, folder = command
    assert result.stdout == f"{folder / 'report.html'}\n"
    assert "DKT (answers)" in result.stderr
    assert re.search(r"simulated students.\nOnly 25 students.*\nNext answer: AUC 0\.\d{3} \(", result.stderr)
    assert list(figures["knowledge"]["models"]) == ["mtlkt", "prior", "question-mean", "elo", "bkt", "logistic", "dkt"]


def test_the_figures_are_those_of_the_trackers_own_predictions(figures):
    events, predictions, _, _ = served()
    seen, rows = {}, {"all": [], "first_attempts": [], "first_ten_answers": []}
    for event, prediction, first in zip(events, predictions, first_actions(events), strict=True):
        if event.action == "answer":
            seen[event.student_id] = seen.get(event.student_id, 0) + 1
            for name, belongs in zip(rows, (True, first, seen[event.student_id] <= 10), strict=True):
                rows[name] += [(event.correct, prediction.p_correct)] * belongs
    for name, pairs in rows.items():
        part, columns = figures["knowledge"]["slices"][name], list(zip(*pairs, strict=True))
        assert part["rows"] == len(pairs)
        assert part["models"]["mtlkt"]["auc"]["value"] == pytest.approx(roc_auc_score(*columns), abs=1e-4)
        assert part["models"]["mtlkt"]["log_loss"]["value"] == pytest.approx(log_loss(*columns), abs=1e-4)
    assert sum(each["rows"] for each in figures["knowledge"]["by_history"]) == len(rows["all"])


def test_mastery_is_judged_against_the_next_first_attempt_and_drawn_as_it_was_served(figures):
    events, predictions, _, _ = served()
    mastery, pairs = {}, []
    for event, prediction, first in zip(events, predictions, first_actions(events), strict=True):
        for skill in event.skill_ids if first else ():
            so_far = mastery.setdefault((event.student_id, skill), [])
            pairs += [(bool(event.correct), last) for last in so_far[-1:]]
            so_far.append(prediction.mastery[skill])
    judged, student = figures["skills"]["mastery"], figures["skills"]["student"]
    assert judged["rows"] == len(pairs)
    assert judged["mean_gap"]["value"] == pytest.approx(np.mean([last - right for right, last in pairs]), abs=1e-4)
    assert len(student["skills"]) == 5
    for skill in student["skills"]:
        assert skill["mastery"] == pytest.approx(mastery[student["student_id"], skill["skill"]], abs=1e-4)


def test_the_alerts_judged_are_those_that_the_tracker_raises(figures):
    events, _, tracker, fitted = served()
    end, began = events[-1].timestamp, {}
    for event in events:
        began.setdefault(event.student_id, []).append(event.timestamp)
    outcomes = {(each.student_id, each.began): each.outcome for each in tracker.alerts if each.kind == "outcome"}
    raised = [
        outcomes.get((each.student_id, each.began)) == "wheelspin"
        for each in tracker.alerts
        if each.kind == "wheelspin" and (end - began[each.student_id][each.began - 1]).days >= 14
    ]
    alerts = figures["risks"]["wheelspin"]["alerts"]
    assert alerts["alerts"] == len(raised) > 10
    assert alerts["precision"]["value"] == pytest.approx(np.mean(raised), abs=1e-4)
    promised = fitted.figures["risks"]["alerts"]["wheelspin"]["precision"]
    assert alerts["promised_precision"] == pytest.approx(promised, abs=1e-4)


def test_the_page_holds_its_plots_loads_nothing_and_shows_ids_as_text(command):
    page = Page((command[1] / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert all(link.startswith(("#", "data:image/svg+xml;")) for link in page.links)
    assert "skill-0001<scr" in page.text
    drawn = " ".join(text for image in page.images for text in image.itertext())
    for title in (
        "ROC",
        "Calibration",
        "earlier answers",
        "Epoch",
        "All skills",
        "in order",
        "against lead",
        "</script>",
    ):
        assert title in drawn
    for heading in "The Phi map", "network know the other", "What the action features addsimulated":
        assert heading in page.text


def test_a_students_id_is_text_on_the_page(figures):
    skills = figures["skills"] | {"student": figures["skills"]["student"] | {"student_id": MARKUP}}
    page = Page(Report(figures | {"skills": skills, "risks": {"reason": "none"}, "simulated": False}).to_html())
    assert MARKUP in page.text
    assert "script" not in page.tags
    assert "simulated" not in page.text


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(-0.2, -0.1, "mtlkt is ahead"), (-0.1, 0.1, "cannot tell the two apart"), (0.1, 0.2, "is ahead of mtlkt")],
)
def test_the_summary_claims_only_what_the_interval_of_the_best_baseline_shows(figures, low, high, words):
    changed = json.loads(json.dumps(figures))
    elo = changed["knowledge"]["slices"]["all"]["models"]["elo"]
    elo["auc"]["value"], elo["auc_difference"] = 0.99, {"value": 0, "low": low, "high": high}
    assert re.search(rf"0\.990 \(Elo\): .*{words}", findings(changed)[0][1])


@pytest.mark.parametrize(("high", "kept"), [(0.49, False), (0.51, True)])
def test_the_summary_says_when_alerts_fall_short_of_their_promise(figures, high, kept):
    changed = json.loads(json.dumps(figures))
    alerts = {"alerts": 9, "promised_precision": 0.5, "precision": {"value": 0.45, "low": 0.4, "high": high}}
    changed["risks"]["stopout"]["alerts"] |= alerts
    assert ("not kept" not in findings(changed)[-1][1]) == kept


def test_five_folds_of_coin_flips_with_no_skills_judge_every_answer_once_and_find_nothing():
    events, steps = coin_flips(students=40, each=30, attempts=1), []
    events[:40] = [replace(event, question_id=f"only for {event.student_id}") for event in events[:40]]
    report = evaluate(events, settings=FitSettings(epochs=1, risks=False), progress=lambda *step: steps.append(step))
    knowledge = report.figures["knowledge"]
    assert [knowledge["slices"][name]["rows"] for name in ("all", "new_questions")] == [1200, 40]
    assert len(knowledge["auc_by_fold"]) == 5
    assert all(abs(scores["auc"]["value"] - 0.5) < 0.06 for scores in knowledge["slices"]["all"]["models"].values())
    assert [done for _, done, _ in steps] == sorted(done for _, done, _ in steps)
    assert steps[-1][1] == steps[-1][2]
    text = Page(report.to_html()).text
    assert all(words in text for words in ("Not judged", "have no skills", "Fold 5"))
    assert "simulated" not in text


def test_folds_hold_out_each_student_once_in_the_logs_order_whatever_that_is():
    events = [replace(event, event_id=str(i)) for i, event in enumerate(coin_flips(students=23, each=3))]
    log = JudgedLog.of(events + events[:9])  # The repeats count once.

    def held_out(log, seed):
        return [set(split.held_out.rows["student"].tolist()) for split in folds(log, seed)]

    for split in folds(log, 0):
        held = np.isin(log.columns.rows["student"], split.held_out.rows["student"])
        assert split.held_out.rows.tolist() == log.columns.rows[held].tolist()
        assert split.training.rows.tolist() == log.columns.rows[~held].tolist()
    assert len(log.columns) == 69
    assert list(map(len, held_out(log, 0))) == [5, 5, 5, 4, 4]
    assert set.union(*held_out(log, 0)) == set(log.student_ids)
    assert held_out(log, 0) == held_out(JudgedLog.of(events[::-1]), 0) != held_out(log, 1)


@pytest.mark.parametrize(
    ("events", "test", "words"),
    [
        ([], None, r"the log is too small to judge \(students: 0,"),
        (coin_flips(4, 100), None, r"students: 4,.*needs 5 students and 300 answers"),
        (coin_flips(13, 23), None, "the log is too small"),
        ([event for i in range(30) for event in answers(str(i), "s", "1" * 40)], None, "wrong answers: 0"),
        (coin_flips(30, 40), coin_flips(4, 40, seed=1), "the test log is too small"),
        (coin_flips(30, 40), [], "the test log is too small"),
    ],
)
def test_a_log_too_small_to_judge_gets_a_message(events, test, words):
    with pytest.raises(TooLittleData, match=words):
        evaluate(events, test)


def test_a_test_log_that_was_trained_on_is_refused():
    log, test = school()
    with pytest.raises(MtlktError, match="7 events of the test log are in the training log too"):
        evaluate(log + test[:7], test)


def test_a_small_test_log_and_students_in_both_logs_get_a_caution():
    log = coin_flips(30, 40)
    report = evaluate(log, log[:3] + coin_flips(10, 20, seed=1), FitSettings(epochs=1, risks=False))
    assert "has 3 of the test log's students too" in report.summary()
    assert "13 students and 203 answers to judge, this log is too small to rank" in report.summary()


@pytest.mark.parametrize(
    ("options", "words"),
    [((), "too small to judge"), (("--preset", "best"), "no preset"), (("--device", "abacus"), "cannot train on")],
)
def test_the_command_refuses_before_any_work(tmp_path, options, words):
    result = run(written(tmp_path / "log.csv", coin_flips(3, 3)), "--out", tmp_path / "report", *options)
    assert isinstance(result.exception, MtlktError)
    assert words in str(result.exception)
    assert not list(tmp_path.glob("report/*"))
