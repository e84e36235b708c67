"""Which column of a table holds which field of an event."""

import shlex
from collections.abc import Mapping, Sequence

from trainer.logs.source import Source
from trainer.logs.tables import plain

# Beside each field's own name: its usual names, then those that serve only if there is no other.
_NAMES = {
    "student_id": (
        "userid student learnerid learner pupilid anonstudentid uid",
        "user pupil username studentname email",
    ),
    "action": ("", ""),
    "question_id": ("itemid problemid exerciseid questionname problemname qid", "question item problem exercise"),
    "skill_ids": (
        "skillid skillname skillnames skill skills kc kcs kcid kcname knowledgecomponent conceptid",
        "concept concepts topic topicid standard tags",
    ),
    "correct": ("iscorrect correctness answeredcorrectly wascorrect", "outcome result score success right"),
    "event_id": ("", ""),
    "timestamp": ("datetime timestampms answeredat submittedat eventtime ts", "time date createdat starttime"),
    "assignment_id": ("", "assignment quizid quiz"),
    "template_id": ("", "template"),
    "class_id": ("classroomid studentclassid", "class classroom"),
    "response_ms": ("responsetimems msfirstresponse durationms timetakenms elapsedms", ""),
    "response_seconds": ("responsetimes responsetimesec responsetimeseconds durationsec durationseconds", "seconds"),
    "hints_available": ("hinttotal", ""),
    "answer": ("answertext useranswer studentanswer", ""),
    "hints": ("hintcount hintsused numhints", ""),
    "attempts": ("attemptcount numattempts", ""),
}
FIELDS = tuple(_NAMES)
KNOWN_NAMES = {name for field, tiers in _NAMES.items() for name in [plain(field), *" ".join(tiers).split()]}


def is_tidy(header: Sequence[str]) -> bool:
    """Whether the table has what an event needs under the event's own names."""
    names = {name.strip().lower() for name in header}
    return "student_id" in names and bool(names & {"question_id", "skill_ids"} and names & {"correct", "action"})


def chosen_columns(source: Source, header: Sequence[str]) -> dict[str, list[int]]:
    """The places of what `--column` names: none, one, or two for a date and a time joined by `+`."""

    def place(field: str, name: str) -> int:
        found = [at for at, other in enumerate(header) if other.strip() == name.strip()]
        found = found or [at for at, other in enumerate(header) if plain(other) == plain(name)]
        if len(found) != 1:
            fault = f"{len(found)} columns are called" if found else "there is no column"
            raise source.error(f"--column {field}: {fault} {name!r}. {listed(header)}")
        return found[0]

    chosen = {}
    for field, name in source.options.columns.items():
        if field not in FIELDS:
            raise source.error(f"--column: {field!r} is not a field; choose from {', '.join(FIELDS)}")
        names = name.split("+", 1) if field == "timestamp" and name not in header else [name]
        chosen[field] = [place(field, name) for name in names if name]
    if chosen.get("response_ms") and chosen.get("response_seconds"):
        raise source.error("--column: give response_ms or response_seconds, not both")
    return chosen


def match_columns(
    source: Source, header: Sequence[str], fields: Sequence[str] = FIELDS, remedy: str = ""
) -> dict[str, list[int]]:
    """The places of each field that the table has. Two columns with an equal claim are the user's to choose between."""
    places = chosen_columns(source, header)
    free = {at: plain(name) for at, name in enumerate(header) if not any(at in taken for taken in places.values())}
    for field in (field for field in fields if field not in places):
        if field.startswith("response_") and (places.get("response_ms") or places.get("response_seconds")):
            continue
        own, usual, others = (
            [at for at, name in free.items() if name in names.split()] for names in (plain(field), *_NAMES[field])
        )
        if own and is_tidy(header):
            for at in usual:
                source.note(f"{field} was read from its own column, not from {header[at].strip()!r} (--column)")
            usual = []
        found = sorted(own + usual) or others
        if field == "timestamp" and sorted(free[at] for at in found) == ["date", "time"]:
            found.sort(key=free.__getitem__)
        elif len(found) > 1:
            rivals = [header[at].strip() for at in found]
            options = " or ".join(f"--column {shlex.quote(f'{field}={name}')}" for name in rivals)
            remedy = remedy or (f"choose with {options}" if len(set(rivals)) > 1 else "rename all but one")
            raise source.error(f"{' and '.join(map(repr, rivals))} could each be {field}; {remedy}")
        places[field] = found
    return {field: found for field, found in places.items() if found}


def describe(header: Sequence[str], places: Mapping[str, Sequence[int]]) -> dict[str, str]:
    return {field: " + ".join(header[at].strip() for at in found) for field, found in places.items()}


def listed(header: Sequence[str]) -> str:
    names = [name.strip()[:40] for name in header if name.strip() and name.isprintable()]
    return f"The columns are: {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}"
