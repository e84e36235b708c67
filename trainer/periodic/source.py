"""What the periodic trainer needs of an engine's log."""

from collections.abc import Iterator
from typing import Protocol

from mtlkt.rules import EpisodeRules

Records = list[tuple[bytes, bytes | None]]  # `keys.log_key` and the record's JSON. None is a tombstone.


class StateIdentity(Protocol):
    @property
    def rules(self) -> EpisodeRules: ...
    @property
    def seed(self) -> bytes | None: ...


class LogSource(Protocol):
    def origin(self) -> str:
        """A name that no other log has. Positions mean nothing in another log."""
        ...

    def identity(self) -> StateIdentity: ...

    def read(self, position: bytes | None) -> Iterator[tuple[Records, bytes]]:
        """What has been committed since `position`, each student's in order: chunks, and the position after each."""
        ...
