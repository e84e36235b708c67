"""DataShop's exports by transaction and by student-step. The KDD Cup 2010 files are of the second kind."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from unicodedata import normalize
from zoneinfo import available_timezones

import polars as pl

from trainer.logs import cells
from trainer.logs.delimited import Delimited
from trainer.logs.formats.published import answers, event_columns, find_columns, milliseconds, shortened
from trainer.logs.formats.table import parser_for
from trainer.logs.source import LINE, Source
from trainer.logs.spool import Spool
from trainer.logs.tables import Table, select
from trainer.logs.times import times

_BOTH = {
    "student_id": "Anon Student Id",
    "_sample": "Sample Name|Sample",
    "_hierarchy": "Problem Hierarchy",
    "_problem": "Problem Name",
    "_step": "Step Name",
}
_TRANSACTIONS = _BOTH | {
    "correct": "Outcome",
    "event_id": "Transaction Id",
    "timestamp": "Time",
    "_zone": "Time Zone",
    "class_id": "Class",
    "response_ms": "Duration (sec)",
    "hints_available": "Total Num Hints",
    "_help_level": "Help Level",
    "answer": "Input",
}
_STEPS = _BOTH | {
    "correct": "First Attempt|Correct First Attempt",
    "timestamp": "First Transaction Time|Step Start Time|Step End Time",
    "response_ms": "Step Duration (sec)",
    "hints": "Hints",
    "_incorrects": "Incorrects",
    "_corrects": "Corrects",
}
# With the words of Cognitive Tutor logs, and the 0 and 1 of the KDD Cup.
_OUTCOMES = (
    dict.fromkeys(("correct", "ok", "1", "1.0", "true"), "right")
    | dict.fromkeys(("incorrect", "bug", "error", "0", "0.0", "false"), "wrong")
    | dict.fromkeys(("hint", "initial_hint", "hint_level_change"), "hint")
)
_GENERATED_MODELS = ("single-kc", "unique-step")  # DataShop adds these to every data set.
_COUNTS = ("_help_level", "_incorrects", "_corrects")
_zones = cache(available_timezones)


def read_transactions(source: Source, table: Table) -> Iterator[pl.DataFrame]:
    hint = pl.col("correct") == "hint"
    for frame in _read(source, table, _TRANSACTIONS):
        last = pl.lit(False)
        if "hints_available" in frame:  # Only a hint's row says how many there are; other rows may say 0.
            frame = frame.with_columns(pl.when(hint & (pl.col("hints_available") > 0)).then("hints_available"))
            last = pl.col("_help_level") >= pl.col("hints_available") if "_help_level" in frame else last
        if "answer" in frame:
            frame = frame.with_columns(pl.when(~hint).then("answer"))
        action = pl.when(hint & last).then(pl.lit("answerhint")).when(hint).then(pl.lit("hint"))
        yield event_columns(
            frame.with_columns(action=action, correct=pl.when(~hint).then(pl.col("correct") == "right"))
        )


def read_steps(source: Source, table: Table) -> Iterator[pl.DataFrame]:
    for frame in _read(source, table, _STEPS):
        if "_incorrects" in frame and "_corrects" in frame and "attempts" not in source.options.columns:
            source.summary.mapping["attempts"] = "Incorrects + Corrects"
            frame = frame.with_columns(attempts=pl.col("_incorrects") + pl.col("_corrects"))
        yield event_columns(frame.with_columns(pl.col("correct") == "right"))


def _read(source: Source, table: Table, names: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """Rows that are graded or hints, with `correct` as "right", "wrong" or "hint"."""
    if isinstance(table, Delimited) and table.delimiter == "\t" and not table.header_quoted:
        table.quoted = False  # DataShop quotes nothing, and its cells hold HTML.
    places = find_columns(source, table, names, ("student_id", "_problem", "correct"))
    levels = {f"_level{at}": (at, kind) for at, kind in _columns_like(table, "Level")}
    models = _skill_models(source, table)
    extra = {f"_skills{at}": at for found in models.values() for at in found}
    rows = select(source, table, places | extra | {field: at for field, (at, _) in levels.items()})
    derived = {"question_id": _question(source, places, {field: kind for field, (_, kind) in levels.items()})}
    if models:
        derived["skill_ids"] = _skills(source, rows, models)
    derived = {field: value for field, value in derived.items() if field not in source.options.columns}
    graded = _graded(source, rows, places, table.header[places["correct"]].strip())
    rows = Spool(source.scratch, (frame.with_columns(**derived).drop(*extra, *levels) for frame in graded))
    parsers = _parsers(source, rows, [*places, *derived])
    labels = {field: table.header[at].strip() for field, at in places.items() if field in _COUNTS}
    for frame in rows:
        if "response_ms" not in parsers:
            frame = frame.drop("response_ms", strict=False)
        if "question_id" in frame:
            frame = frame.with_columns(shortened(frame["question_id"]))
        yield milliseconds(source, _with_times(source, rows, cells.parse(source, frame, parsers, labels)))


def _columns_like(table: Table, word: str) -> list[tuple[int, str]]:
    """The place and the X of each column `word (X)`. A name can come several times."""
    matches = (
        re.fullmatch(rf"{word} ?\((.*)\)", normalize("NFKC", name).strip(), re.IGNORECASE) for name in table.header
    )
    return [(at, match[1]) for at, match in enumerate(matches) if match]


def _graded(source: Source, rows: Spool, places: Mapping[str, int], outcome: str) -> Iterator[pl.DataFrame]:
    whole = "_sample" in places and any((samples == "All Data").any() for samples in rows.column("_sample"))
    for frame in rows.drain():
        if whole:
            frame = source.skip(frame, pl.col("_sample") != "All Data", "copies in samples other than All Data")
        frame = frame.with_columns(pl.col("correct").str.to_lowercase().replace_strict(_OUTCOMES, default=None))
        yield source.skip(frame, pl.col("correct").is_null(), f"rows whose {outcome} is neither a grade nor a hint")


def _question(source: Source, places: Mapping[str, int], levels: Mapping[str, str]) -> pl.Expr:
    """A step's name is unique only within its problem, and that within its section. Both exports give the same id."""
    source.summary.mapping.setdefault("question_id", "the hierarchy / Problem Name / Step Name")
    parts = [pl.col(field) for field in ("_hierarchy", "_problem", "_step") if field in places]
    if levels and "_hierarchy" not in places:
        named = [pl.lit(f"{kind} ") + pl.col(field) for field, kind in levels.items()]
        parts.insert(0, pl.concat_str(named, separator=", ", ignore_nulls=True).replace("", None))
    return pl.when(pl.col("_problem").is_not_null()).then(pl.concat_str(parts, separator=" / ", ignore_nulls=True))


def _skill_models(source: Source, table: Table) -> dict[str, list[int]]:
    """The models that could be chosen, each with the places of its columns."""
    if "skill_ids" in source.options.columns:
        return {}
    models: dict[str, list[int]] = {}
    for at, name in _columns_like(table, "KC"):
        models.setdefault(name, []).append(at)
    if (wanted := source.options.skill_model) is None:
        return models
    for name in (wanted, *models):
        if name in models and name.lower() == wanted.lower():
            return {name: models[name]}
    raise source.error(f"there is no skill model {wanted!r}; the file has {', '.join(models) or 'none'}")


def _skills(source: Source, rows: Spool, models: Mapping[str, list[int]]) -> pl.Expr:
    """The first real model, or `Default`, of those that cover at least half as many rows as any."""
    tagged = {name: sum(map(pl.Series.count, rows.column(f"_skills{found[0]}"))) for name, found in models.items()}
    real = [name for name in models if tagged[name] and name.lower() not in _GENERATED_MODELS]
    full = [name for name in real if 2 * tagged[name] >= max(map(tagged.__getitem__, real))]
    name = "Default" if "Default" in full else (full or sorted(models, key=lambda name: not tagged[name]))[0]
    source.summary.mapping["skill_ids"] = f"KC ({name})"
    if others := [other for other in real if other != name]:
        source.note(f"skills are those of the model {name}, not {', '.join(others)} (--skill-model)")
    elif not real and source.options.skill_model is None:
        source.note(f"the file has no real skill model, so {name} was used (--skills)")
    return pl.concat_str([f"_skills{at}" for at in models[name]], separator="~~", ignore_nulls=True).replace("", None)


def _parsers(source: Source, rows: Spool, fields: list[str]) -> dict[str, cells.Parser]:
    parsers = {field: cells.counts(source, rows, field) for field in _COUNTS if field in fields}
    special = {"answer": answers(), "skill_ids": cells.id_lists(rows, "skill_ids", cells.MISSING, "~~")}
    for field in fields:
        if field[0] != "_" and field not in ("correct", "timestamp"):
            parsers[field] = special.get(field) or parser_for(source, rows, field)
    if "response_ms" in fields and "response_ms" not in source.options.columns:
        parsers["response_ms"] = cells.numbers(source, rows, "response_ms", scale=1000)
        zeros = sum(seconds.str.contains(r"^0([.,]0*)?$").sum() for seconds in rows.column("response_ms"))
        if zeros > max(rows.rows / 2, 10):
            source.note("most durations are 0, so none was used")
            del parsers["response_ms"], source.summary.mapping["response_ms"]
    return parsers


def _with_times(source: Source, rows: Spool, frame: pl.DataFrame) -> pl.DataFrame:
    """Times are local, and a transaction names its zone."""
    if "timestamp" not in frame or frame.is_empty():
        return frame
    zoned = frame.partition_by("_zone", as_dict=True) if "_zone" in frame else {(None,): frame}
    parts = [
        cells.parse(source, part, {"timestamp": times(source, rows, "timestamp", zone if zone in _zones() else None)})
        for (zone,), part in zoned.items()
    ]
    return parts[0] if len(parts) == 1 else pl.concat(parts).sort(LINE)
