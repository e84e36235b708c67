"""The store's two records, both JSON."""

from datetime import datetime
from typing import Any

import msgspec

STORE_FORMAT = 1
PRIOR_NAME = "prior"


class Verdict(msgspec.Struct, frozen=True):
    """What the gate said of a candidate."""

    passed: bool
    against: str  # The version that it was compared with.
    reason: str
    figures: dict[str, Any]


class Card(msgspec.Struct, frozen=True):
    """What a version is. It is written last: a version without one is not in the store."""

    format: int
    name: str
    created: datetime
    seed: str | None  # The version whose seed a new state takes: this one, if it was trained from files.
    parent: str | None  # The version whose weights it started from.
    data: dict[str, Any]
    settings: dict[str, Any]
    figures: dict[str, Any]
    verdict: Verdict | None
    sha256: dict[str, str]  # For each of its files.


class Pointer(msgspec.Struct, frozen=True):
    """Which version is in use. Each move is a new record with the next number, which only one writer can create."""

    format: int = STORE_FORMAT
    number: int = 0
    version: str = PRIOR_NAME
    earlier: tuple[str, ...] = ()  # What rollbacks return to, the latest first.
    held: bool = False  # After a rollback: only a person may move it.
    retired: tuple[str, ...] = ()  # Being deleted, so not to be promoted.
