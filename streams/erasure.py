"""What both engines keep of an erasure: a row in the student's table, and an entry in a ledger that outlives it.

A backup from before an erasure still has the student, and is restored when the state that knew better is gone. So the
ledger is in the model store. It holds digests and times, and no id.
"""

import logging
import re
from collections.abc import Mapping

import msgspec

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.state.erasure import Erased, erase
from mtlkt.table import Table
from trainer.store import ModelStore
from trainer.store.shelf import Shelf

log = logging.getLogger(__name__)

ERASED = b"x"  # With a student's digest, their latest `Receipt`. Alone, the table's latest.

_ENTRY = re.compile(r"([0-9a-f]{32})-(\d+)")


class Receipt(msgspec.Struct):
    events: int  # How many were erased. 0 if the student was unknown, or had been erased already.
    in_ledger: bool  # If not, the model store could not be written to; the engine tries again when it next starts.
    time: int  # In whole milliseconds since 1970, rounded up.


read_receipt = msgspec.json.Decoder(Receipt).decode


class Ledger:
    """The erasures from one state, and from those restored or rebuilt from it. Other states may share the store."""

    def __init__(self, store: ModelStore, lineage: str) -> None:
        self._shelf, self._folder = Shelf(store.location), f"erasures/{lineage}"
        self.times: dict[bytes, int] = {}  # As read when it was opened, with what has been added through it.
        for entry in filter(None, map(_ENTRY.fullmatch, self._shelf.names(self._folder))):
            self._note(bytes.fromhex(entry[1]), int(entry[2]))

    def add(self, digest: bytes, time: int) -> bool:
        """Whether it could. A store that is away or read-only must not keep a student from being erased."""
        entry = f"{self._folder}/{digest.hex()}-{time}"
        try:
            try:
                self._shelf.create(entry, b"")
            except FileExistsError:  # Another worker's copy of it; or something in the place of a folder.
                self._shelf.read(entry)
        except (MtlktError, OSError) as error:
            log.error("an erasure is not in the ledger, so an older backup would bring the student back: %s", error)
            return False
        self._note(digest, time)
        return True

    def lacks(self, table: Table) -> dict[bytes, int]:
        rows = table.scan(ERASED + b"\0", keys.span(ERASED)[1])
        times = ((key[len(ERASED) :], read_receipt(row).time) for key, row in rows)
        return {digest: time for digest, time in times if time > self.times.get(digest, 0)}

    def add_all(self, times: Mapping[bytes, int]) -> None:
        for digest, time in times.items():
            if not self.add(digest, time):
                return

    def seconds(self) -> dict[bytes, float]:
        return {digest: time / 1000 for digest, time in self.times.copy().items()}

    def _note(self, digest: bytes, time: int) -> None:
        self.times[digest] = max(time, self.times.get(digest, 0))


def milliseconds(seconds: float) -> int:
    return int(seconds * 1000) + 1


def with_receipt(table: Table, digest: bytes, time: int, in_ledger: bool) -> tuple[Erased, Receipt]:
    erased = erase(table, digest)
    receipt = Receipt(len(erased.log_keys), in_ledger, time)
    erased.rows[ERASED + digest] = erased.rows[ERASED] = msgspec.json.encode(receipt)
    return erased, receipt
