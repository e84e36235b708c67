"""Made-up logs of any size in each format, as wide as the real exports."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

_BLOCK = 250_000
_STUDENTS = 20_000
_FEEDBACK = "Not quite. Look again at the <b>second</b> line of your working and try once more."


def _blocks(rows: int) -> Iterator[pl.DataFrame]:
    """Students interleaved, four answers a second."""
    random = np.random.default_rng(0)
    for first in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - first)
        yield pl.DataFrame(
            {
                "row": np.arange(first, first + size),
                "student": random.integers(_STUDENTS, size=size),
                "question": random.integers(30_000, size=size),
                "right": (random.random(size) < 0.7).astype(int),
                "ms": random.integers(500, 90_000, size=size),
            }
        ).with_columns(skill=pl.col("question") % 200, time=pl.from_epoch(1_600_000_000 + pl.col("row") // 4))


def _time(pattern: str = "%Y-%m-%d %H:%M:%S") -> pl.Expr:
    return pl.col("time").dt.to_string(pattern)


def _either(right: str, wrong: str) -> pl.Expr:
    return pl.when(pl.col("right") == 1).then(pl.lit(right)).otherwise(pl.lit(wrong))


def _padding(columns: int, cell: pl.Expr) -> dict[str, pl.Expr]:
    return {f"other_{number}": cell for number in range(columns)}


_ROW, _STUDENT, _QUESTION, _SKILL, _RIGHT, _MS = map(pl.col, ("row", "student", "question", "skill", "right", "ms"))
_SKILL_NAME = pl.format("Skill number {}", _SKILL)
_UNTIMED = {"student_id": _STUDENT, "question_id": _QUESTION, "skill_ids": _SKILL, "correct": _RIGHT}
_TIDY = _UNTIMED | {"timestamp": _time("%Y-%m-%dT%H:%M:%SZ")}
_TYPED = {
    "student_id": _STUDENT.cast(str),
    "question_id": _QUESTION.cast(str),
    "skill_ids": pl.concat_list(_SKILL.cast(str)),
    "correct": _RIGHT == 1,
    "timestamp": pl.col("time").dt.replace_time_zone("UTC"),
}
_SHEET = {"User ID": _STUDENT, "Item ID": _QUESTION, "Skill": _SKILL_NAME, "Is Correct": _either("yes", "no")}
_PROBLEM = {
    "user_id": _STUDENT,
    "problem_id": _QUESTION,
    "correct": _RIGHT,
    "skill_id": _SKILL,
    **dict.fromkeys(("assignment_id", "template_id", "student_class_id", "answer_text"), _SKILL),
    **dict.fromkeys(("attempt_count", "hint_count"), 2 - _RIGHT),
    "ms_first_response": _MS,
    **_padding(17, _QUESTION),
}
_STEP = {
    "Anon Student Id": pl.format("Stu_5967e63fd0a28e713fef67fd{}", _STUDENT),
    "Problem Name": pl.format("problem_{}", _QUESTION // 5),
    "Step Name": pl.format("field{} UpdateTextField", _QUESTION % 5),
    "KC (Default)": _SKILL_NAME,
    "KC (Single-KC)": pl.lit("Single-KC"),
    "KC (Unique-step)": pl.format("KC{}", _QUESTION),
    **_padding(12, _QUESTION),
}
_ACTIONS = pl.lit('--- \n- - start\n  - 1348859487561\n  - "959522"\n- - answer\n  - 9852\n  - true\n- - end\n')
# The separator, and the columns. A time that runs backwards makes the reader sort.
_DELIMITED: dict[str, tuple[str, dict[str, pl.Expr]]] = {
    "tidy.csv": (",", _TIDY),
    "tidy-untimed.csv": (",", _UNTIMED),
    "tidy-unsorted.csv": (",", _UNTIMED | {"timestamp": 1_600_000_000 + _ROW * 7919 % 50_000_017}),
    "spreadsheet.csv": (";", _SHEET | {"Date": _time("%d/%m/%Y %H:%M:%S")}),
    "assistments-2009.csv": (
        ",",
        {"order_id": (_ROW - (_ROW % 6 == 1)) * 7919 % 1_000_000_007, "skill_name": _SKILL_NAME}
        | _PROBLEM
        | {"user_id": (_ROW - (_ROW % 6 == 1)) % _STUDENTS},
    ),
    "assistments-2012.csv": (
        ",",
        {"problem_log_id": _ROW * 7919 % 1_000_000_007, "skill": _SKILL_NAME, "start_time": _time()}
        | {"actions": _ACTIONS}
        | _PROBLEM,
    ),
    "assistments-2015.csv": (",", {"user_id": _STUDENT, "log_id": _ROW, "sequence_id": _SKILL, "correct": _RIGHT}),
    "assistments-2017.csv": (
        ",",
        {"studentId": _STUDENT, "problemId": _QUESTION, "skill": _SKILL_NAME, "correct": _RIGHT}
        | {"startTime": pl.col("time").dt.epoch("s"), "timeTaken": _MS / 1000, "assignmentId": _SKILL}
        | {"hint": (_ROW % 5 == 0).cast(int), "bottomHint": (_ROW % 15 == 0).cast(int)}
        | _padding(73, _MS),
    ),
    "datashop-transactions.txt": (
        "\t",
        _STEP
        | {"Transaction Id": pl.format("c0ea5f8bab2d2fe22e2ee75e2{}", _ROW), "Time": _time(), "Input": _MS}
        | {"Time Zone": pl.lit("UTC"), "Duration (sec)": _MS // 1000, "Outcome": _either("CORRECT", "INCORRECT")}
        | {"Level (Unit)": _SKILL, "Level (Section)": _SKILL, "Feedback Text": pl.lit(_FEEDBACK)},
    ),
    "datashop-steps.txt": (
        "\t",
        _STEP
        | {"Problem Hierarchy": pl.format("Unit {}, Section 1", _SKILL), "First Transaction Time": _time()}
        | {"Step Duration (sec)": _MS // 1000, "First Attempt": _either("correct", "incorrect")}
        | dict.fromkeys(("Incorrects", "Hints", "Corrects"), 1 - _RIGHT),
    ),
}


def _statement(row: dict) -> dict:
    kinds = "http://adlnet.gov/expapi/activities"
    parents = [
        {"id": f"https://lms.example/{kind}/1", "definition": {"type": f"{kinds}/{kind}", "name": {"en": _FEEDBACK}}}
        for kind in ("attempt", "assessment", "section", "course")
    ]
    return {
        "id": f"00000000-0000-4000-8000-{row['row']:012}",
        "actor": {"objectType": "Agent", "account": {"homePage": "https://lms.example", "name": str(row["student"])}},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/answered", "display": {"en": "answered"}},
        "object": {"id": f"https://lms.example/q/{row['question']}", "definition": {"type": f"{kinds}/question"}},
        "result": {"success": bool(row["right"]), "response": "b", "duration": f"PT{row['ms'] / 1000}S"},
        "timestamp": f"{row['time'].isoformat()}Z",
        "context": {"contextActivities": {"parent": parents}},
    }


def _envelope(row: dict) -> dict:
    context, time = "http://purl.imsglobal.org/ctx/caliper/v1p2", f"{row['time'].isoformat()}.000Z"
    item = {"id": f"https://lms.example/items/{row['question']}", "type": "AssessmentItem", "name": _FEEDBACK}
    attempt = {"id": f"https://lms.example/attempts/{row['row']}", "type": "Attempt", "assignable": item}
    attempt |= {"assignee": f"https://lms.example/users/{row['student']}", "startedAtTime": time, "endedAtTime": time}
    event = {"@context": context, "id": f"urn:uuid:00000000-0000-4000-8000-{row['row']:012}", "type": "GradeEvent"}
    event |= {"action": "Graded", "actor": "https://lms.example/grader", "object": attempt, "eventTime": time}
    event |= {"generated": {"type": "Score", "scoreGiven": row["right"], "maxScore": 1}}
    return {"sensor": "https://lms.example/sensor", "sendTime": time, "dataVersion": context, "data": [event]}


_DOCUMENTS: dict[str, Callable[[dict], dict]] = {"xapi.json": _statement, "caliper.jsonl": _envelope}
NAMES = (*_DELIMITED, "tidy.parquet", "spreadsheet.xlsx", "tidy.jsonl", *_DOCUMENTS)


def write_log(path: Path, rows: int) -> None:
    """The file's name is one of `NAMES`."""
    with path.open("wb") as file:
        if path.name in _DELIMITED:
            separator, columns = _DELIMITED[path.name]
            for number, block in enumerate(_blocks(rows)):
                file.write(block.select(**columns).write_csv(separator=separator, include_header=not number).encode())
        elif path.name in _DOCUMENTS:
            lines = (json.dumps(_DOCUMENTS[path.name](row)) for b in _blocks(rows) for row in b.iter_rows(named=True))
            file.write((f"[{','.join(lines)}]" if path.suffix == ".json" else "\n".join(lines)).encode())
        elif path.suffix == ".xlsx":
            pl.concat(_blocks(rows)).select(**_SHEET, Date="time").write_excel(file)
        else:
            frame = pl.concat(_blocks(rows)).select(**_TYPED)
            frame.write_parquet(file) if path.suffix == ".parquet" else frame.write_ndjson(file)
