"""Reading a file in a test, and saying briefly what came of it."""

from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

from trainer.logs import ReadOptions, open_log

FIXTURES = Path(__file__).with_name("fixtures")


def read(*paths, **options):
    refusals = []
    log = open_log(paths, ReadOptions(**options), refusals.append)
    events = [event for chunk in log for event in chunk]
    return SimpleNamespace(
        events=events,
        summary=log.summary,
        refusals=refusals,
        refused=sorted((int(refusal.place.split()[1]), refusal.field) for refusal in refusals),
        pick=lambda *fields: [attrgetter(*fields)(event) for event in events],
    )


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)
