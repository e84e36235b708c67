"""One JSON record to events, the same from a file, a request or a topic."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from mtlkt.errors import BadEvent, MtlktError
from mtlkt.events import Event, decode_event, to_event
from trainer.logs.formats import caliper, xapi
from trainer.logs.options import ReadOptions
from trainer.logs.skills import SkillMap, load_skills

DOCUMENT_FORMATS = {"xapi": xapi, "caliper": caliper}
INPUT_FORMATS = ("events", *DOCUMENT_FORMATS)

_parse = msgspec.json.Decoder().decode


@dataclass(slots=True)
class Decoded:
    events: list[Event] = field(default_factory=list)
    refused: list[tuple[int, BadEvent]] = field(default_factory=list)  # With its index among the record's entries.
    skipped: Counter[str] = field(default_factory=Counter)  # Neither answers nor hints, by reason.


@dataclass(frozen=True)
class Wire:
    skills: SkillMap = field(default_factory=dict)
    pass_mark: float | None = None

    @classmethod
    def open(cls, skills: Path | None = None, pass_mark: float | None = None, input_format: str = "events") -> Self:
        """From the service's options, which are checked here."""
        if input_format not in INPUT_FORMATS:
            raise MtlktError(f"--input-format: {input_format!r} is unknown; choose from {', '.join(INPUT_FORMATS)}")
        if pass_mark is not None and not 0 < pass_mark <= 1:
            raise MtlktError("--pass-mark: give the share of the marks that counts as right, above 0 and up to 1")
        return cls(load_skills(ReadOptions(skills=skills)), pass_mark)

    def tag(self, events: Iterable[Any]) -> None:
        """Give their question's skills to those that name none."""
        if self.skills:
            for event in events:
                if not event.skill_ids:
                    event.skill_ids = self.skills.get(event.question_id, ())

    def decode(self, input_format: str, record: bytes | msgspec.Raw, now: float | None) -> Decoded:
        """Never raises. An event of our own is accepted under any format, as workers forward those to each other."""
        decoded = Decoded()
        try:
            document = None if input_format == "events" else parse_json(record)
            if input_format == "events" or (isinstance(document, dict) and "student_id" in document):
                decoded.events.append(decode_event(record, now))
            else:
                self._read(DOCUMENT_FORMATS[input_format].read(document, self.pass_mark), now, decoded)
        except BadEvent as error:
            decoded.refused.append((0, error))
        self.tag(decoded.events)
        return decoded

    def _read(self, readings: Iterable[Any], now: float | None, decoded: Decoded) -> None:
        for index, reading in enumerate(readings):
            if isinstance(reading, str):
                decoded.skipped[reading] += 1
            elif isinstance(reading, BadEvent):
                decoded.refused.append((index, reading))
            else:
                try:
                    decoded.events.append(to_event(reading, now))
                except BadEvent as error:
                    decoded.refused.append((index, error))


def parse_json(record: bytes | msgspec.Raw) -> Any:
    try:
        return _parse(record)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadEvent(None, f"not valid JSON ({error})") from None
