"""`--skills FILE`: the skills of each question, for sources that name none."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from mtlkt.errors import BadEvent
from mtlkt.events import to_event
from trainer.logs import cells
from trainer.logs.columns import listed, match_columns
from trainer.logs.containers import is_json, open_table
from trainer.logs.formats.table import parser_for
from trainer.logs.options import ReadOptions
from trainer.logs.source import Source, explaining_damage, unpack
from trainer.logs.spool import Scratch
from trainer.logs.summary import FileSummary, raise_refusal
from trainer.logs.tables import select

SkillMap = Mapping[str, tuple[str, ...]]
_FIELDS = ("question_id", "skill_ids")


def load_skills(options: ReadOptions) -> SkillMap:
    """A table with a question and its skills on each row, or a JSON object. Any bad row stops the reading."""
    if options.skills is None:
        return {}
    skills: dict[str, list[Any]] = defaultdict(list)
    own = replace(options, format=None, columns={}, sheet=None)
    with explaining_damage(str(options.skills)), options.skills.open("rb") as file, Scratch() as scratch:
        for name, stream in unpack(str(options.skills), file):
            source = Source(stream, own, FileSummary(name), Counter(), raise_refusal, scratch)
            for question, tags in _from_json(source) if is_json(source) else _from_table(source):
                skills[question] += tags
            for question, tags in skills.items():
                try:
                    event = {"student_id": "-", "action": "hint", "question_id": question, "skill_ids": tags}
                    skills[question] = list(to_event(event).skill_ids)
                except BadEvent as error:
                    raise source.error(f"the question {question[:80]!r}: {error}") from None
    return {question: tuple(tags) for question, tags in skills.items()}


def _from_table(source: Source) -> Iterator[tuple[str, list[Any]]]:
    table = open_table(source, None)
    places = match_columns(source, table.header, _FIELDS, remedy="keep only one of them")
    if len(places) < len(_FIELDS):
        raise source.error(f"--skills needs the columns question_id and skill_ids. {listed(table.header)}")
    rows = select(source, table, {field: found[0] for field, found in places.items()})
    parsers = {field: parser_for(source, rows, field, tidy=True) for field in _FIELDS}
    for frame in rows:
        for line, question, tags in cells.parse(source, frame, parsers).select("_line", *_FIELDS).iter_rows():
            if question is None:
                raise source.error("question_id: is required", line)
            yield question, tags or []


def _from_json(source: Source) -> Iterator[tuple[str, list[Any]]]:
    try:
        found = msgspec.json.decode(source.text("strict").read().removeprefix("\ufeff"), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise source.error(f"--skills needs a JSON object from questions to lists of skills ({error})") from None
    return ((question, tags if isinstance(tags, list) else [tags]) for question, tags in found.items())
