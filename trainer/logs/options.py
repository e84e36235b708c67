"""What a user can say about how a log is to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import available_timezones

from mtlkt.errors import MtlktError


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of its name."""

    format: str | None = None  # By default, from each file's columns or shape.
    columns: Mapping[str, str] = field(default_factory=dict)  # An event's field -> the file's column; "" for none.
    skills: Path | None = None
    skill_model: str | None = None
    encoding: str = "utf-8"
    date_format: str | None = None  # "day-first", "month-first" or a strftime pattern.
    time_zone: str = "UTC"  # Of times that name none.
    pass_mark: float | None = None
    sheet: str | None = None
    keep_order: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise MtlktError(f"--encoding: {self.encoding!r} is unknown; try utf-8, utf-16 or cp1252") from None
        if self.time_zone != "UTC" and self.time_zone not in available_timezones():
            raise MtlktError(f"--time-zone: {self.time_zone!r} is unknown; give a name such as Europe/Paris")
        if self.date_format not in (None, "day-first", "month-first") and "%" not in str(self.date_format):
            raise MtlktError("--date-format: give day-first, month-first or a pattern such as '%d.%m.%Y %H:%M'")
        if self.pass_mark is not None and not self.pass_mark > 0:
            raise MtlktError("--pass-mark: give the lowest score that counts as right, above 0")
