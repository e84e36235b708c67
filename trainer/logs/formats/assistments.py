"""The ASSISTments data sets, as published. Those of 2009, 2012 and 2015 have a row a problem; 2017, a row an action."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from trainer.logs import cells
from trainer.logs.formats.published import answers, event_columns, find_columns, milliseconds
from trainer.logs.formats.table import parser_for
from trainer.logs.source import LINE, Source
from trainer.logs.spool import SAMPLE_EVERY, Spool, sort_frames
from trainer.logs.tables import Table, select

_PROBLEMS = {
    "_order": "order_id|problem_log_id|problemlogid",
    "student_id": "user_id",
    "question_id": "problem_id",
    "_skill_id": "skill_id",
    "_skill_name": "skill_name|skill",
    "correct": "correct",
    "timestamp": "start_time",
    "assignment_id": "assignment_id",
    "template_id": "template_id",
    "class_id": "student_class_id",
    "response_ms": "ms_first_response",
    "hints_available": "hint_total",
    "answer": "answer_text",
    "hints": "hint_count",
    "attempts": "attempt_count",
}
_SKILL_BUILDERS = {
    "_order": "log_id",
    "student_id": "user_id",
    "skill_ids": "sequence_id",
    "correct": "correct",
    "assignment_id": "sequence_id",
}
_ACTIONS = {
    "student_id": "studentId|ITEST_id",
    "question_id": "problemId",
    "skill_ids": "skill",
    "correct": "correct",
    "timestamp": "startTime",
    "assignment_id": "assignmentId",
    "response_ms": "timeTaken",
    "_hint": "hint",
    "_bottom": "bottomHint",
}


def _read_problems(names: Mapping[str, str], source: Source, table: Table) -> Iterator[pl.DataFrame]:
    places = find_columns(source, table, names, ("_order", "student_id", "correct"))
    if "skill_ids" in source.options.columns:
        places = {field: at for field, at in places.items() if not field.startswith("_skill")}
    order = table.header[places["_order"]].strip()
    source.summary.mapping["event_id"] = order
    if tags := [field for field in ("_skill_name", "_skill_id") if field in places]:
        source.summary.mapping["skill_ids"] = ", or else ".join(table.header[places[field]].strip() for field in tags)
    rows = select(source, table, places)
    parsers = _parsers(source, rows, places) | {"_order": cells.counts(source, rows, "_order", large=True)}
    skills = _skill_table(rows, tags) if tags and rows.rows else None

    def parsed() -> Iterator[pl.DataFrame]:
        for frame in rows:
            if skills is not None:
                frame = frame.join(skills, tags, "left", nulls_equal=True, maintain_order="left").drop(tags)
            frame = cells.parse(source, frame, parsers, {"_order": order})
            for line in frame.filter(pl.col("_order").is_null())[LINE]:
                source.refuse(line, order, "is required")
            yield milliseconds(source, frame.drop_nulls("_order"))

    sample = (parsers["_order"].parse(ids.gather_every(SAMPLE_EVERY)).drop_nulls() for ids in rows.column("_order"))
    for frame in sort_frames(parsed(), "_order", sample):
        frame = _merge_repeats(source, frame, order)
        event_id = pl.format("assistments-{}", "_order")
        yield event_columns(frame if "event_id" in frame else frame.with_columns(event_id=event_id))


read_problems = partial(_read_problems, _PROBLEMS)
read_skill_builders = partial(_read_problems, _SKILL_BUILDERS)


def read_actions(source: Source, table: Table) -> Iterator[pl.DataFrame]:
    places = find_columns(source, table, _ACTIONS, ("student_id", "question_id", "correct", "_hint"))
    source.summary.mapping["action"] = "hint, bottomHint"
    rows = select(source, table, places)
    parsers = _parsers(source, rows, places)
    parsers |= {flag: cells.grades(source, rows, flag, 1) for flag in ("_hint", "_bottom") if flag in places}
    if "response_ms" in places and "response_ms" not in source.options.columns:
        parsers["response_ms"] = cells.numbers(source, rows, "response_ms", scale=1000)
    if "skill_ids" in places:
        parsers["skill_ids"] = cells.id_lists(rows, "skill_ids", (*cells.MISSING, "noskill"))
    hint, bottom = pl.col("_hint").fill_null(False), pl.col("_bottom") if "_bottom" in places else False
    action = pl.when(hint & bottom).then(pl.lit("answerhint")).when(hint).then(pl.lit("hint"))
    for frame in rows:
        frame = milliseconds(source, cells.parse(source, frame, parsers, {"_hint": "hint", "_bottom": "bottomHint"}))
        yield event_columns(frame.with_columns(action=action, correct=pl.when(~hint).then("correct")))


def _parsers(source: Source, rows: Spool, places: Mapping[str, int]) -> dict[str, cells.Parser]:
    special = {"answer": answers(), "correct": cells.grades(source, rows, "correct", source.options.pass_mark or 1)}
    partial_credit = any(scores.str.contains(r"^0[.,]\d*[1-9]").any() for scores in rows.column("correct"))
    if partial_credit and source.options.pass_mark is None:
        source.note("partial credit means that help or a retry was needed, and was read as wrong (--pass-mark)")
    return {field: special.get(field) or parser_for(source, rows, field) for field in places if field[0] != "_"}


def _skill_table(rows: Spool, columns: Sequence[str]) -> pl.DataFrame:
    """The skills that each spelling stands for. Teachers read them, so a skill goes by name where the file has one."""
    spellings = pl.concat(frame.unique(maintain_order=True) for frame in rows.only(*columns)).unique(
        maintain_order=True
    )
    pairs = [(_skill_ids(row.get("_skill_id")), row.get("_skill_name")) for row in spellings.iter_rows(named=True)]
    pairs = [(ids, None if name in cells.MISSING else name) for ids, name in pairs]
    names = {ids[0]: name for ids, name in pairs if len(ids) == 1 and name and "\ufffd" not in name}
    skills = [[names.get(id_, id_) for id_ in ids] or ([name] if name else []) for ids, name in pairs]
    return spellings.with_columns(pl.Series("skill_ids", skills, pl.List(pl.String)))


def _skill_ids(tag: str | None) -> list[str]:
    """The collapsed file of 2009 joins ids with `_`, and a spreadsheet writes 1 as 1.0."""
    if tag is None or tag in cells.MISSING:
        return []
    parts = tag.removesuffix(".0").removesuffix(",0").split("_")
    return parts if all(map(str.isdigit, parts)) else [tag]


def _merge_repeats(source: Source, frame: pl.DataFrame, order: str) -> pl.DataFrame:
    """An answer is published once for each of its skills. Left so, each copy would give away the next one's label."""
    if not (frame["_order"].diff() == 0).any():
        return frame
    key = ["_order", "student_id"]
    merged = frame.unique(key, keep="first", maintain_order=True)
    if "skill_ids" in frame:
        tags = frame.select(*key, "skill_ids").explode("skill_ids").drop_nulls("skill_ids").unique()
        skills = tags.group_by(key).agg("skill_ids")
        merged = merged.drop("skill_ids").join(skills, key, "left", maintain_order="left")
    if merged.height < frame.height:
        source.skipped[f"repeats of an {order}, whose skills were added to its answer"] += frame.height - merged.height
    return merged
