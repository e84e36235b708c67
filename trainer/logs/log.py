"""A log: any number of files, read as one run of checked events."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from mtlkt.errors import BadEvent, MtlktError
from mtlkt.events import Event
from trainer.logs.checking import checked_events, without_wild_times
from trainer.logs.detect import read_source
from trainer.logs.identity import RowIds
from trainer.logs.options import ReadOptions
from trainer.logs.ordering import POSITION, Restorer, a_student_goes_back, goes_back, in_time_order, sample_times
from trainer.logs.skills import load_skills
from trainer.logs.source import LINE, Source, explaining_damage, unpack
from trainer.logs.spool import Scratch, Spool, read_ahead
from trainer.logs.summary import FileSummary, Refusal, Summary, raise_refusal
from trainer.logs.wire import Wire
from trainer.logs.writing import Write

_FILE = "_file"
_ROW_IS_EVENT = ("tidy", "table")  # Formats whose own order is kept, as long as each student's rows are in time order.

Progress = Callable[[str, int, int], None]  # The stage ("bytes", then "events"), how much is done, and of how much.


class Log:
    """Iterating gives lists of events.

    Every file is read through before the first list, since the end of a file can change how its start is read: its
    order, its ids, which of day and month comes first. So a file that cannot be read stops a command before it acts.
    """

    def __init__(
        self,
        paths: Iterable[Path | str] | Path | str,
        options: ReadOptions | None = None,
        on_refused: Callable[[Refusal], None] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._paths = [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]
        self._options = options or ReadOptions()
        self._on_refused = on_refused or raise_refusal
        self._progress = progress or (lambda *_: None)
        self._restorer: Restorer | None = None
        self.summary = Summary()
        self.rows = 0  # Known from the first list on.

    def __iter__(self) -> Iterator[list[Event]]:
        self.summary = Summary()
        wire = Wire(load_skills(self._options))
        with Scratch() as scratch:
            files = list(self._read_files(scratch))
            spooled = [spool for spool, _ in files]
            frames: Iterator[pl.DataFrame] = (ids.assign(frame) for spool, ids in files for frame in spool.drain())
            if self._needs_sorting(spooled):
                sample = sample_times(frame for spool in spooled for frame in spool.only(LINE, "timestamp"))
                frames = in_time_order(frames, sample)
            done, self.rows = 0, sum(spool.rows for spool in spooled)
            for events, rows in checked_events(frames, self._refuse_row):
                if wire.skills:
                    wire.tag(events)
                    self.summary.skills.add(pl.Series([*{s for e in events for s in e.skill_ids}], dtype=pl.String))
                if self._restorer and self.summary.reordered:
                    self._restorer.expect(rows[POSITION])
                self.summary.add(rows)
                yield events
                self._progress("events", done := done + len(events), self.rows)
            self.summary.settle()

    @contextmanager
    def in_input_order(self, write: Write) -> Iterator[Write]:
        """Takes one result for each event. If rows were out of time order, it writes the results in theirs."""
        with Scratch(share=0.1) as scratch:  # The results wait until the very end.
            self._restorer = Restorer(write, scratch)
            try:
                yield self._restorer.write
                self._restorer.flush()
            finally:
                self._restorer = None

    def _read_files(self, scratch: Scratch) -> Iterator[tuple[Spool, RowIds]]:
        paths = [file for path in self._paths for file in _files_in(path)]
        sizes = [0 if str(path) == "-" else path.stat().st_size for path in paths]
        done, total = 0, sum(sizes)
        for path, size in zip(paths, sizes, strict=True):
            piped = str(path) == "-"
            label = "standard input" if piped else str(path)
            with explaining_damage(label), nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file:

                def on_read(done: int = done, size: int = size) -> None:
                    self._progress("bytes", done + (size if not size or file.closed else file.tell()), total)

                for name, stream in unpack(label, file):
                    self.summary.files.append(summary := FileSummary(name))
                    source = Source(
                        stream, self._options, summary, self.summary.skipped, self._refuse, scratch, on_read
                    )
                    try:
                        read = self._read(source, str(path) if size and stream.raw is file else None)
                    except MtlktError as error:
                        if path in self._paths:
                            raise
                        raise MtlktError(f"{error} (if it is no log, move it or start its name with _)") from None
                    yield read
            done += size

    def _read(self, source: Source, path: str | None) -> tuple[Spool, RowIds]:
        spool, ids = Spool(source.scratch), RowIds()
        for frame in read_ahead(self._frames(source, path)):
            spool.add(ids.observe(frame))
        ids.finish()
        return spool, ids

    def _frames(self, source: Source, path: str | None) -> Iterator[pl.DataFrame]:
        number = pl.lit(len(self.summary.files) - 1, pl.UInt32).alias(_FILE)
        for frame in read_source(source, path):
            if frame.height:
                yield without_wild_times(frame.with_columns(number), source.now, self._refuse_row)

    def _needs_sorting(self, spools: list[Spool]) -> bool:
        def frames() -> Iterator[pl.DataFrame]:
            return (frame for spool in spools for frame in spool.only("student_id", "timestamp"))

        if self._options.keep_order or not goes_back(frames()):
            return False
        if any(file.format not in _ROW_IS_EVENT for file in self.summary.files):
            return True  # An export sorted by student would show one student's future to the next.
        self.summary.reordered = a_student_goes_back(frames())
        return self.summary.reordered

    def _refuse_row(self, rows: pl.DataFrame, index: int, error: BadEvent) -> None:
        file = self.summary.files[rows[_FILE][index]]
        self._refuse(Refusal(file.name, f"{file.unit} {rows[LINE][index]}", error.field, error.reason))

    def _refuse(self, refusal: Refusal) -> None:
        self.summary.refused += 1
        self._on_refused(refusal)


def is_read_with(folder: Path, file: Path) -> bool:
    return folder in file.parents and not any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if is_read_with(path, file) and file.is_file())
    if not files:
        raise MtlktError(f"{path}: the folder has no files")
    return files


open_log = Log


def read_log(*paths: Path | str, options: ReadOptions | None = None) -> list[Event]:
    """All the events, in memory. A row that is refused raises `MtlktError`."""
    return [event for events in Log(paths, options) for event in events]
