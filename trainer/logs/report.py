"""Saying how a log was read."""

from trainer.logs.summary import Summary


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_form(summary: Summary) -> str:
    """What every command prints."""
    files = summary.files
    name = files[0].name if len(files) == 1 else counted(len(files), "file")
    facts = [
        f"{counted(summary.events, 'event')} ({counted(summary.answers, 'answer')})",
        counted(len(summary.students), "student"),
        counted(len(summary.questions), "question"),
        counted(len(summary.skills), "skill"),
    ]
    if summary.earliest and summary.latest:
        facts.append(f"{summary.earliest:%Y-%m-%d} to {summary.latest:%Y-%m-%d}")
    lines = [f"Read {name} as {', '.join(dict.fromkeys(file.format for file in files))}: {', '.join(facts)}."]
    lines += [f"  Note: {note}." for note in notes(summary)]
    lines += [f"  Skipped {number:,}: {reason}." for reason, number in summary.skipped.most_common()]
    if summary.refused:
        lines.append(f"  Refused {counted(summary.refused, 'row')}.")
    return "\n".join(lines)


def notes(summary: Summary) -> list[str]:
    found = list(dict.fromkeys(note for file in summary.files for note in file.notes))
    if summary.reordered:
        found.append("rows were out of time order, and were sorted (--keep-order)")
    return found
