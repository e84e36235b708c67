"""Caliper 1.1 and 1.2 events and envelopes, with the departures of Open edX."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mtlkt.errors import BadEvent
from trainer.logs.formats.documents import (
    Reading,
    dig,
    duration_ms,
    each,
    elapsed_ms,
    grade,
    help_request,
    last_word,
    moment,
    number,
    text,
)

MAPPING = {
    "student_id": "the attempt's assignee; for a hint, the actor",
    "action": "GradeEvent; a hint or solution Viewed",
    "question_id": "the attempt's assignable",
    "skill_ids": "the item's learningObjectives",
    "correct": "the score: scoreGiven of maxScore",
    "event_id": "id",
    "timestamp": "the attempt's endedAtTime, or else eventTime",
    "assignment_id": "the item's isPartOf",
    "class_id": "group",
    "response_ms": "the attempt's duration, or else from its startedAtTime to its endedAtTime",
}
_NAMES_AN_ITEM = re.compile(r"/(?:items?|questions?)/[^/]+$")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.keys() & {"@context", "dataVersion", "sensor", "eventTime"})


def read(document: Any, pass_mark: float | None) -> Iterator[Reading | BadEvent]:
    """An event, an envelope, or a list of either."""
    entities = _Entities(document)
    for outer in document if isinstance(document, list) else [document]:
        data = dig(outer, "data")
        for entry in [outer] if data is None else each(data):
            try:
                yield _entry(entry, entities, pass_mark)
            except BadEvent as error:
                yield error


class _Entities:
    """An entity may be given by its id alone, and described elsewhere in the same envelope."""

    def __init__(self, document: Any) -> None:
        self._document = document

    def resolve(self, entity: Any) -> Any:
        return self._by_id.get(entity, {"id": entity}) if isinstance(entity, str) else entity

    @cached_property
    def _by_id(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        values = [self._document]
        for value in values:  # It grows as we go.
            if iri := text(value, "id"):
                found.setdefault(iri, {}).update(value)
            inner = value.values() if isinstance(value, dict) else value
            values.extend(item for item in inner if isinstance(item, dict | list))
        return found


def _entry(entry: Any, entities: _Entities, pass_mark: float | None) -> Reading:
    kind, action = last_word(text(entry, "type")), last_word(text(entry, "action"))
    if not kind:
        raise BadEvent(None, "not a Caliper event or entity: it has no type")
    if not action and not kind.endswith("Event"):
        return "entities, which are not events"
    fields: Reading = f"{kind[:40]} {action[:40]}"
    if action == "Graded":
        fields = _graded(entry, entities, pass_mark)
    elif action == "Viewed" and (request := help_request(_id(entry.get("object")) or "")):
        fields = request | {"student_id": _id(entry.get("actor")), "timestamp": moment(entry.get("eventTime"))}
    if isinstance(fields, str):
        return fields
    group = _id(entry.get("group")) or _id(dig(entry, "object", "extensions", "isPartOf"))
    return fields | {"event_id": entry.get("id"), "class_id": group}


def _graded(event: dict[str, Any], entities: _Entities, pass_mark: float | None) -> Reading:
    attempt, generated = entities.resolve(event.get("object")), entities.resolve(event.get("generated"))
    # Open edX has the attempt's fields under `extensions`, and calls a single problem an Assessment.
    open_edx = dig(attempt, "extensions", "assignable") is not None
    about = attempt["extensions"] if open_edx else attempt
    item = entities.resolve(dig(about, "assignable"))
    if not (question := _id(item)):
        raise BadEvent("question_id", "the graded attempt has no assignable")
    kind = text(item, "type")
    if not kind and not (dig(attempt, "isPartOf") or _NAMES_AN_ITEM.search(question)):
        return "grades of something that is not known to be one question"
    if kind not in ("", "AssessmentItem", "Question") and not open_edx:
        return "totals of several questions"
    score = dig(generated, "score") or generated
    given, most = number(dig(score, "scoreGiven")), number(dig(score, "maxScore"))
    most = number(dig(item, "maxScore")) if most is None else most
    share = given / most if given is not None and most and most > 0 else None
    correct = grade(dig(score, "extensions", "success"), share, pass_mark)
    if correct is None:
        return "answers with no grade"
    began, ended = moment(dig(attempt, "startedAtTime")), moment(dig(attempt, "endedAtTime"))
    took = duration_ms(dig(attempt, "duration"))
    return {
        "student_id": _id(dig(about, "assignee")),  # The actor is most often the grading program.
        "question_id": question,
        "skill_ids": [iri for objective in each(dig(item, "learningObjectives")) if (iri := _id(objective))],
        "correct": correct,
        "timestamp": ended or moment(event.get("eventTime")),
        "assignment_id": _id(dig(item, "isPartOf")),
        "response_ms": elapsed_ms(ended - began) if took is None and began and ended else took,
    }


def _id(entity: Any) -> str | None:
    return (entity if isinstance(entity, str) else text(entity, "id")) or None
