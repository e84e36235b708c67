"""Getting erased students' bytes out of RocksDB's files, where a deleted row could otherwise lie for ever."""

import logging
import threading
import time

from streams.erasure import ERASED
from streams.rocks import RocksTable, StorageError

log = logging.getLogger(__name__)

_REST_FACTOR = 100  # A purge rewrites the whole database, so it takes a hundredth of the time at most,
_LONGEST_REST_SECONDS = 86_400  # unless that would keep an erasure waiting for over a day.
_RETRY_SECONDS = 60


class Purger:
    """A file in the table's folder notes the last erasure that was purged, so a restart forgets none."""

    def __init__(self, table: RocksTable) -> None:
        self._table, self._mark = table, table.folder / "PURGED"
        self._rest_until = 0.0

    def tick(self) -> None:
        """Call it every few seconds. A purge runs beside reads and writes, and closing the table ends it."""
        if time.monotonic() >= self._rest_until and (latest := self._due()):
            self._rest_until = float("inf")
            threading.Thread(target=self._purge_and_rest, args=[latest], name="purge", daemon=True).start()

    def purge_now(self) -> None:
        if (latest := self._due()) and not self._purge(latest):
            raise StorageError(f"cannot compact {self._table.folder}: free some space on its disk, and run this again")

    def _due(self) -> bytes | None:
        (latest,) = self._table.get([ERASED])
        return None if latest is None or (self._mark.exists() and self._mark.read_bytes() == latest) else latest

    def _purge(self, latest: bytes) -> bool:
        if done := self._table.rewrite_files():
            self._mark.write_bytes(latest)
        return done

    def _purge_and_rest(self, latest: bytes) -> None:
        began, done = time.monotonic(), False
        try:
            done = self._purge(latest)
        except (StorageError, OSError) as error:
            log.error("cannot purge %s: %s", self._table.folder, error)
        finally:
            took = time.monotonic() - began
            rest = min(took * _REST_FACTOR, _LONGEST_REST_SECONDS) if done else max(took, _RETRY_SECONDS)
            self._rest_until = time.monotonic() + rest
        if done:
            log.info("purged erased students from %s in %.1f s", self._table.folder, took)
        else:
            log.warning("the purge of %s did not finish, and is still due", self._table.folder)
