"""RocksDB, as both engines use it. All the tables of a process share one cache and one budget for write buffers."""

import ctypes
import resource
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Self

from rocksdict import (
    AccessType,
    BlockBasedOptions,
    BottommostLevelCompaction,
    Cache,
    CompactOptions,
    DBCompressionType,
    Options,
    Rdict,
    WriteBatch,
    WriteBufferManager,
    WriteOptions,
)

from mtlkt.errors import MtlktError
from streams.frozen_folder import frozen

Changes = Mapping[bytes, bytes | None] | Iterable[tuple[bytes, bytes | None]]  # None deletes the row.

_MAIN = "default"
_MEMORY_BYTES = 256 << 20  # For the cache, and again for write buffers.
_CACHE, _WRITE_BUFFERS = Cache(_MEMORY_BYTES), WriteBufferManager(_MEMORY_BYTES, False)
_MOST_READERS, _KEYS_A_READER = 8, 256  # Fewer keys would not repay waking a thread.
_READERS = ThreadPoolExecutor(_MOST_READERS, "reader")


class StorageError(MtlktError):
    """RocksDB could not open, read or write a folder."""


class InUse(StorageError):
    """Another process holds the folder."""


class Damaged(StorageError):
    """A file of the folder is missing, or is not as it was written."""


class Family:
    """One column family, to read: a `mtlkt.table.Table`."""

    def __init__(self, folder: Path, rows: Rdict) -> None:
        self.folder = folder
        self._rows: Any = rows

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        """RocksDB waits for each block before it asks for the next, so many keys are shared out among threads."""
        readers = min(len(keys) // _KEYS_A_READER, _MOST_READERS)
        with _explained("read", self.folder):
            if readers < 2:
                return self._rows.get(keys)
            ordered, size = sorted(keys), -(-len(keys) // readers)  # A block's keys go to one thread.
            parts = [_READERS.submit(self._rows.get, ordered[at : at + size]) for at in range(0, len(keys), size)]
            try:
                found = dict(zip(ordered, chain.from_iterable(part.result() for part in parts), strict=True))
            finally:
                wait(parts)  # Also after a failure or Ctrl-C: a database cannot be closed under a reader.
        return list(map(found.__getitem__, keys))

    def scan(self, start: bytes = b"", stop: bytes | None = None) -> Iterator[tuple[bytes, bytes]]:
        """The rows with `start <= key < stop`, in order, as they were when the scan began."""
        # Not `Rdict.items`: at a damaged block, it ends as if there were no more rows.
        cursor = self._rows.iter()
        cursor.seek(start)
        while (key := cursor.key()) is not None and (stop is None or key < stop):
            yield key, cursor.value()
            cursor.next()
        with _explained("read", self.folder):
            cursor.status()

    def last_key(self) -> bytes | None:
        cursor = self._rows.iter()
        cursor.seek_to_last()
        with _explained("read", self.folder):
            cursor.status()
        return cursor.key()


class RocksTable(Family):
    """A database, read as its main column family. It is made if it is missing, and one process can hold it.

    With `durable`, a write has reached the disk when it returns. Without, there is no write-ahead log: a crash loses
    the latest writes, each one whole and in all families together. With `read_only`, it is the database as of one
    commit, while another process may go on writing to it.

    When the shared write buffers are full, RocksDB flushes whichever table is written next, however little it holds.
    So one that is written a little and often should have `own_buffer_bytes`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        durable: bool,
        families: Sequence[str] = (),
        read_only: bool = False,
        own_buffer_bytes: int = 0,
    ) -> None:
        _allow_many_open_files()
        access = AccessType.read_only(False) if read_only else AccessType.read_write()
        buffers = WriteBufferManager(own_buffer_bytes, False) if own_buffer_bytes else _WRITE_BUFFERS
        # Packed state is rewritten often and shrinks little. A block of this size mostly holds a whole student.
        options = _options(DBCompressionType.none(), buffers, block_bytes=16 << 10)
        others = {name: _options(DBCompressionType.lz4(), buffers, block_bytes=4 << 10) for name in families}
        # Once it is open, RocksDB holds every table file itself and has read the write-ahead logs.
        with _explained("open", folder), frozen(folder) if read_only else nullcontext(folder) as path:
            super().__init__(folder, Rdict(str(path), options, {_MAIN: options, **others}, access))
        self.families = {name: Family(folder, self._rows.get_column_family(name)) for name in families}
        self._handles = {name: self._rows.get_column_family_handle(name) for name in (_MAIN, *families)}
        writing: Any = WriteOptions()  # Its stub calls `disable_wal` a method, and it is a property.
        writing.sync, writing.disable_wal = durable, not durable
        self._writing = writing
        self._read_only = read_only
        self._lock_file = None if read_only else _inode(folder / "LOCK")
        self._rewriting = threading.Lock()

    def scan(self, start: bytes = b"", stop: bytes | None = None) -> Iterator[tuple[bytes, bytes]]:
        self._require_folder()  # An idle engine scans for absence, so it notices too.
        return super().scan(start, stop)

    def write(self, rows: Changes, **families: Changes) -> None:
        """Apply these changes to the main family and to the named ones: all of them, or none."""
        self._require_folder()
        batch = WriteBatch(raw_mode=True)
        put, delete = batch.put, batch.delete
        for name, changes in {_MAIN: rows, **families}.items():
            batch.set_default_column_family(self._handles[name])
            for key, row in changes.items() if isinstance(changes, Mapping) else changes:
                if row is None:
                    delete(key)
                else:
                    put(key, row)
        with _explained("write to", self.folder):
            self._rows.write(batch, self._writing)

    def replace_all(self, rows: Mapping[bytes, bytes]) -> None:
        """In one durable step, empty every family and put these rows in the main one."""
        batch = WriteBatch(raw_mode=True)
        for name, family in {_MAIN: self, **self.families}.items():
            if (last := family.last_key()) is not None:
                batch.delete_range(b"", last + b"\0", self._handles[name])
        for key, row in rows.items():
            batch.put(key, row)
        with _explained("write to", self.folder):
            self._rows.write(batch, self._writing)
        self.flush()

    def flush(self) -> None:
        """Make all writes so far durable."""
        self._require_folder()
        with _explained("write to", self.folder):
            for family in (self, *self.families.values()):
                family._rows.flush()

    def rewrite_files(self) -> bool:
        """Replace every file, so that none holds a deleted row. Returns whether it could. Any thread may call it."""
        options = CompactOptions()
        options.set_bottommost_level_compaction(BottommostLevelCompaction.force_optimized())
        options.set_exclusive_manual_compaction(False)
        with self._rewriting, _explained("compact", self.folder):
            if self._rows is None:
                return False
            self.flush()
            before = {file["name"] for file in self._rows.live_files()}
            for family in (self, *self.families.values()):
                family._rows.compact_range(None, None, options)  # It lets go of the GIL, and reports no failure.
            return before.isdisjoint(file["name"] for file in self._rows.live_files())

    def close(self) -> None:
        """Flush if the disk allows it, and let go of the folder. Closing twice is harmless."""
        if self._rows is not None and self._lost_folder():
            # Closing would write into whatever has that name now, such as a restore. So it is never closed or freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
            return
        if not self._rewriting.acquire(blocking=False):
            self._rows.cancel_all_background(True)
            self._rewriting.acquire()
        self._handles.clear()  # Each handle, like each unfinished scan, keeps the database open.
        for family in (*self.families.values(), self):
            if family._rows is not None and not self._read_only:
                with suppress(Exception):  # After a failed write the flush fails too, and must not hide the cause.
                    family._rows.close()
            family._rows = None
        self._rewriting.release()

    def _lost_folder(self) -> bool:
        return not self._read_only and _inode(self.folder / "LOCK") != self._lock_file

    def _require_folder(self) -> None:
        """RocksDB would go on writing to its deleted files, and call that durable."""
        if self._lost_folder():
            raise StorageError(
                f"{self.folder} was deleted or replaced while in use: start again, from a backup if need be"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def using_little_memory() -> Iterator[None]:
    """For a process that keeps its busy rows itself, and has a log to hold as well."""

    def allow(size: int) -> None:
        _CACHE.set_capacity(size)
        _WRITE_BUFFERS.set_buffer_size(size)

    allow(_MEMORY_BYTES // 4)
    try:
        yield
    finally:
        allow(_MEMORY_BYTES)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _options(compression: DBCompressionType, buffers: WriteBufferManager, block_bytes: int) -> Options:
    blocks = BlockBasedOptions()
    blocks.set_block_size(block_bytes)
    blocks.set_block_cache(_CACHE)
    blocks.set_bloom_filter(10, False)
    blocks.set_cache_index_and_filter_blocks(True)  # Or they grow with the data, outside any budget.
    blocks.set_pin_l0_filter_and_index_blocks_in_cache(True)
    options = Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_manager(buffers)
    options.set_memtable_prefix_bloom_ratio(0.02)  # Few of the keys that are asked for were written lately.
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(compression)
    options.set_max_bytes_for_level_multiplier(4)  # With 10, compacting a large state writes a quarter more.
    options.set_level_zero_file_num_compaction_trigger(6)  # Many partitions make small files.
    options.create_missing_column_families(True)
    options.set_atomic_flush(True)
    options.set_max_total_wal_size(256 << 20)  # What a restart or a snapshot may have to read.
    options.set_max_manifest_file_size(8 << 20)  # A snapshot reads it twice.
    options.set_keep_log_file_num(3)
    options.set_max_log_file_size(8 << 20)
    return options


def _allow_many_open_files() -> None:
    """RocksDB keeps every table file open, and a long log has more of them than the usual soft limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


@contextmanager
def _explained(verb: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error) is not Exception and not isinstance(error, OSError):  # RocksDB's errors are the bare class.
            raise
        if verb == "open" and "/LOCK: " in str(error) and "lock " in str(error):
            raise InUse(f"{folder} is in use by another process: stop it, or give another --state") from None
        is_damage = isinstance(error, FileNotFoundError) or str(error).startswith("Corruption")
        cause = " ".join(str(error).split()).rstrip(".")
        raise (Damaged if is_damage else StorageError)(f"cannot {verb} {folder}: {cause}") from None
