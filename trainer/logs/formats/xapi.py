"""xAPI statements, as Moodle, Open edX and H5P write them."""

from collections.abc import Iterator
from typing import Any

from mtlkt.errors import BadEvent
from trainer.logs.formats.documents import (
    Reading,
    dig,
    duration_ms,
    each,
    grade,
    help_request,
    last_word,
    moment,
    number,
    text,
    typed_answer,
)

MAPPING = {
    "student_id": "actor: account.homePage|account.name, mbox, mbox_sha1sum or openid",
    "action": "verb: answered, evaluated, responded; asked",
    "question_id": "object.id",
    "skill_ids": "context activities of the type objective",
    "correct": "result.success, or else result.score",
    "event_id": "id",
    "timestamp": "timestamp, or else stored",
    "assignment_id": "the context activity of the type assessment",
    "class_id": "the context activity of the type course",
    "response_ms": "result.duration",
    "answer": "result.response",
}
_GRADING_VERBS = ("answered", "evaluated", "responded")
_QUESTION_TYPES = ("cmi.interaction", "interaction", "question")
_WHOLE_TYPES = ("assessment", "course", "module", "lesson")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and bool(document.keys() & {"verb", "statement", "statements"})


def read(document: Any, pass_mark: float | None) -> Iterator[Reading | BadEvent]:
    """A statement, a list of them, a page of a store's reply, or Learning Locker's record around one."""
    page = dig(document, "statements")
    for entry in page if isinstance(page, list) else document if isinstance(document, list) else [document]:
        try:
            yield _statement(dig(entry, "statement") or entry, pass_mark)
        except BadEvent as error:
            yield error


def _statement(statement: Any, pass_mark: float | None) -> Reading:
    verb, activity = last_word(text(statement, "verb", "id")).lower(), dig(statement, "object")
    if not verb:
        raise BadEvent(None, "not an xAPI statement: it has no verb.id")
    kind = last_word(text(activity, "definition", "type"))
    fields: dict[str, Any] | None = None
    if verb == "asked":
        fields = help_request(text(activity, "id"))
        if fields is None and kind in _QUESTION_TYPES:
            fields = {"action": "hint", "question_id": dig(activity, "id")}
    elif verb in _GRADING_VERBS and text(activity, "objectType") in ("", "Activity", "GroupActivity"):
        result = dig(statement, "result")
        if kind in _WHOLE_TYPES or _is_total(verb, activity, result):
            return "totals of several questions"
        correct = grade(dig(result, "success"), _share(dig(result, "score")), pass_mark)
        if correct is None:
            return "answers with no grade"
        fields = {
            "question_id": dig(activity, "id"),
            "correct": correct,
            "response_ms": duration_ms(dig(result, "duration")),
            "answer": typed_answer(dig(result, "response")),
        }
    if fields is None:
        return f"statements with the verb {verb[:40]!r}"
    return fields | _context(dig(statement, "context", "contextActivities")) | _who_and_when(statement)


def _is_total(verb: str, activity: Any, result: Any) -> bool:
    """H5P calls a set of questions `compound`. Open edX sends a problem's total, with no response, before its parts."""
    interaction = dig(activity, "definition", "interactionType")
    unanswered = verb == "evaluated" and interaction == "other" and dig(result, "response") is None
    return unanswered or interaction == "compound" or dig(activity, "objectType") == "GroupActivity"


def _share(score: Any) -> float | None:
    """Raw marks come first, as Moodle's `scaled` runs from -1 to 1."""
    raw, least, most = (number(dig(score, key)) for key in ("raw", "min", "max"))
    if raw is None or most is None:
        return number(dig(score, "scaled"))
    least = least or 0
    return (raw - least) / (most - least) if most > least else None


def _who_and_when(statement: Any) -> dict[str, Any]:
    actor = dig(statement, "actor")
    account = dig(actor, "account", "name")
    if type(account) in (str, int) and account != "":
        student = f"{text(actor, 'account', 'homePage')}|{account}".removeprefix("|")
    elif not (student := text(actor, "mbox") or text(actor, "mbox_sha1sum") or text(actor, "openid")):
        raise BadEvent("student_id", "the actor has no account, mbox, mbox_sha1sum or openid")
    time = moment(dig(statement, "timestamp") or dig(statement, "stored"))
    return {"student_id": student, "event_id": dig(statement, "id"), "timestamp": time}


def _context(activities: Any) -> dict[str, Any]:
    by_type: dict[str, list[str]] = {}
    for relation in ("parent", "grouping", "category", "other"):
        for activity in each(dig(activities, relation)):
            if iri := text(activity, "id"):
                by_type.setdefault(last_word(text(activity, "definition", "type")), []).append(iri)
    return {
        "skill_ids": by_type.get("objective", []),
        "assignment_id": next(iter(by_type.get("assessment", ())), None),
        "class_id": next(iter(by_type.get("course", ())), None),
    }
