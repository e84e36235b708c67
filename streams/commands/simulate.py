from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from streams.progress import progress_bar


def _moment(text: str) -> datetime:
    moment = datetime.now(UTC) if text == "now" else datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def simulate(
    out: Annotated[Path | None, Option(help="A .jsonl, .csv or .parquet file.", show_default="standard output")] = None,
    students: Annotated[int, Option(help="The school's size.")] = 300,
    days: Annotated[int, Option(help="Five in each seven have a lesson, of about eight answers a student.")] = 60,
    skills: Annotated[int, Option(help="Each class works through 24 of them.")] = 24,
    questions: Annotated[int | None, Option(help="In the whole school.", show_default="30 a skill")] = None,
    class_size: Annotated[int, Option(help="Students in a class.")] = 25,
    seed: Annotated[int, Option(help="Equal settings and seed give an equal log.")] = 0,
    end: Annotated[
        datetime | None,
        Option(parser=_moment, metavar="now|DATE", help="When the log ends, in UTC.", show_default="2025-06-13T18:00"),
    ] = None,
) -> None:
    """Write the log of a simulated school."""
    from mtlkt.events import Event
    from trainer.logs import write_records
    from trainer.simulator import School, simulate_chunks

    questions = 30 * skills if questions is None else questions
    school = School(students, days, skills, questions, class_size, seed, end or School.end)
    count, reached = 0, int(school.start)
    with write_records(out, Event) as write, progress_bar("Simulating", days * 86_400) as advance:
        for chunk in simulate_chunks(school):
            write(chunk.events)
            count += len(chunk.events)
            before, reached = reached, int((chunk.events[-1].timestamp or school.end).timestamp())
            advance(reached - before)
    typer.echo(f"Simulated {count:,} events of a school of {students:,} students.", err=True)
