"""Saying how a log was read."""

from collections.abc import Iterable, Iterator

from trainer.logs.summary import FileSummary, Summary


def short_form(summary: Summary) -> str:
    """What every command prints. It has the mapping only where that was not fixed by the format."""
    formats = ", ".join(dict.fromkeys(file.format for file in summary.files))
    facts = [
        f"{_counted(summary.events, 'event')} ({_counted(summary.answers, 'answer')})",
        _counted(len(summary.students), "student"),
        _counted(len(summary.questions), "question"),
        _counted(len(summary.skills), "skill"),
        *filter(None, [_dates(summary)]),
    ]
    lines = [f"Read {_named(summary.files)} as {formats}: {', '.join(facts)}."]
    matched = dict.fromkeys(
        f"{field}={column}"
        for file in summary.files
        if file.format in ("tidy", "table")
        for field, column in file.mapping.items()
        if field != column
    )
    if matched:
        lines.append(f"  Columns: {', '.join(matched)}.")
    lines += [f"  Note: {note}." for note in _notes(summary)]
    lines += [f"  Skipped {number:,}: {reason}." for reason, number in summary.skipped.most_common()]
    if summary.refused:
        lines.append(f"  Refused {_counted(summary.refused, 'row')}.")
    return "\n".join(lines)


def long_form(summary: Summary, weaknesses: Iterable[str]) -> str:
    alike: dict[object, list[FileSummary]] = {}
    for file in summary.files:
        alike.setdefault((file.format, *file.mapping.items(), *file.unused), []).append(file)
    counts = {
        "students": f"{len(summary.students):,}",
        "questions": f"{len(summary.questions):,}",
        "skills": f"{len(summary.skills):,}",
        "answers": f"{summary.answers:,}",
        "other actions": f"{summary.events - summary.answers:,}",
        "dates": _dates(summary) or "none",
        "skipped": f"{summary.skipped.total():,}",
        "refused": f"{summary.refused:,}",
    }
    sections = [
        *((f"Format of {_named(files)}: {files[0].format}", _mapping(files[0])) for files in alike.values()),
        ("Contents", _aligned(counts)),
        ("Skipped", [f"{number:,} {reason}" for reason, number in summary.skipped.most_common()]),
        ("Notes", _notes(summary)),
        ("What would weaken a model", weaknesses),
    ]
    shown = ([title, *(f"  {line}" for line in lines)] for title, lines in sections)
    return "\n\n".join("\n".join(lines) for lines in shown if len(lines) > 1)


def _mapping(file: FileSummary) -> Iterator[str]:
    yield from _aligned(file.mapping) if file.mapping else ["every field has its own name"]
    if file.unused:
        yield f"not used: {', '.join(dict.fromkeys(file.unused))}"


def _aligned(values: dict[str, str]) -> list[str]:
    return [f"{name:<17}{value}" for name, value in values.items()]


def _notes(summary: Summary) -> list[str]:
    notes = list(dict.fromkeys(note for file in summary.files for note in file.notes))
    if summary.reordered:
        notes.append("rows were out of time order, and were sorted (--keep-order)")
    return notes


def _named(files: list[FileSummary]) -> str:
    return files[0].name if len(files) == 1 else _counted(len(files), "file")


def _dates(summary: Summary) -> str | None:
    return f"{summary.earliest:%Y-%m-%d} to {summary.latest:%Y-%m-%d}" if summary.earliest else None


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
