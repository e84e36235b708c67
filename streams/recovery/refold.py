"""A state made anew from a log."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from mtlkt import PRIOR, keys
from mtlkt.errors import MtlktError
from streams.buffer import MEMORY_BYTES, BufferedTable
from streams.kafka.homes import homes
from streams.log_records import LogRecord, decode_log_record
from streams.recovery.copy import History, Row, chunks
from streams.rocks import RocksTable


class Refolded:
    """The log as it is, with the rows that this version's fold makes of it. No row depends on a model."""

    def __init__(self, history: History, tables: list[BufferedTable]) -> None:
        self.identity = replace(history.identity, format=keys.STATE_FORMAT)
        self.partitions, self.events = len(tables), history.events
        self._history, self._tables = history, tables
        self._tracker = self.identity.tracker(PRIOR)

    def log(self) -> Iterator[bytes]:
        for packed in chunks(self._history.log()):
            records = list(map(decode_log_record, packed))
            by_home = defaultdict(list)
            students = [record.event.student_id.encode() for record in records]
            for home, record in zip(homes(students, self.partitions).tolist(), records, strict=True):
                by_home[home].append(record)
            for home, its_records in by_home.items():
                self._fold(self._tables[home], its_records)
            yield from packed
        self.events = self._history.events  # Less any that it left out.

    def rows(self, partition: int) -> Iterator[Row]:
        return self._tables[partition].scan(b"", b"\xff")

    def _fold(self, table: BufferedTable, records: list[LogRecord]) -> None:
        # The log says which episodes have had an alert, so that none has a second.
        alerted = [[alert.kind for alert in record.alerts if alert.kind != "outcome"] for record in records]
        events, arrivals = [record.event for record in records], [record.arrived for record in records]
        batch = self._tracker.process(events, table, arrivals, alerted=alerted)
        if [one.sequence for one in batch.predictions] != [record.prediction.sequence for record in records]:
            raise MtlktError("the log has a gap or a repeat in a student's sequence: rebuild from a backup")
        table.write(batch.rows)


@contextmanager
def refolded(history: History, partitions: int) -> Iterator[Refolded]:
    with TemporaryDirectory(prefix="mtlkt-") as folder, ExitStack() as stack:
        disks = [stack.enter_context(RocksTable(Path(folder, str(n)), durable=False)) for n in range(partitions)]
        yield Refolded(history, [BufferedTable(disk, MEMORY_BYTES // partitions, kept=False) for disk in disks])
