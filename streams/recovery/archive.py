"""A backup: one ZIP file, the same for both engines.

manifest.json                    the backup's format, and its counts of partitions, events and parts
identity.msgpack                 the state's format, rules and seed
log/<n>.jsonl                    the log, in its order of arrival
state/<partition>/<n>.msgpack    pairs of key and row
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from mtlkt.errors import MtlktError
from streams.identity import Identity
from streams.recovery.copy import Row

BACKUP_FORMAT = 1

_MANIFEST, _IDENTITY = "manifest.json", "identity.msgpack"


class _Manifest(msgspec.Struct):
    format: int
    partitions: int
    events: int
    parts: int  # Of the log and the state.


class ArchiveTarget:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    def begin(self, identity: Identity, partitions: int) -> None:
        self._manifest = _Manifest(BACKUP_FORMAT, partitions, events=0, parts=0)
        self._archive.writestr(_IDENTITY, msgspec.msgpack.encode(identity))

    def add_log(self, records: list[bytes]) -> None:
        self._add("log", "jsonl", b"\n".join([*records, b""]))
        self._manifest.events += len(records)

    def add_rows(self, partition: int, rows: list[Row]) -> None:
        self._add(f"state/{partition}", "msgpack", msgspec.msgpack.encode(rows))

    def finish(self) -> None:
        self._archive.writestr(_MANIFEST, msgspec.json.encode(self._manifest))

    def _add(self, folder: str, suffix: str, content: bytes) -> None:
        self._manifest.parts += 1
        self._archive.writestr(f"{folder}/{self._manifest.parts:09}.{suffix}", content)


@contextmanager
def archive_target(path: Path) -> Iterator[ArchiveTarget]:
    """The file takes its name only when it is whole and on the disk. Until then, an older backup there is kept."""
    if path.exists():
        _require_backup(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.touch(mode=0o600)  # It holds every student's record.
        with partial.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield ArchiveTarget(archive)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _require_backup(path: Path) -> None:
    try:
        with ZipFile(path) as older:
            older.getinfo(_IDENTITY)
    except (BadZipFile, KeyError):
        raise MtlktError(f"{path} exists and is not a backup, so it is not replaced: give another name") from None


class ArchiveSource:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
        if manifest.format != BACKUP_FORMAT:
            raise MtlktError(f"{archive.filename} has backup format {manifest.format}: it needs a newer mtlkt")
        if sum(name.endswith((".jsonl", ".msgpack")) for name in archive.namelist()) != manifest.parts + 1:
            raise BadZipFile("it does not have all its parts")
        if damaged := archive.testzip():  # Before anything is written from it.
            raise BadZipFile(f"{damaged} fails its checksum")
        self.identity = msgspec.msgpack.decode(archive.read(_IDENTITY), type=Identity)
        self.partitions, self.events = manifest.partitions, manifest.events

    def log(self) -> Iterator[bytes]:
        for member in self._members("log/"):
            yield from member.splitlines()

    def rows(self, partition: int) -> Iterator[Row]:
        for member in self._members(f"state/{partition}/"):
            yield from msgspec.msgpack.decode(member, type=list[Row])

    def _members(self, folder: str) -> Iterator[bytes]:
        files = sorted(each.filename for each in self._archive.infolist() if not each.is_dir())
        return (self._archive.read(name) for name in files if name.startswith(folder))


@contextmanager
def archive_source(path: Path) -> Iterator[ArchiveSource]:
    with _refusing_damage(path):
        archive = ZipFile(path)
    with archive:
        with _refusing_damage(path):
            source = ArchiveSource(archive)
        yield source


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, KeyError, RuntimeError, zlib.error, msgspec.DecodeError) as error:
        # A RuntimeError is a password, or a method of compression that zipfile lacks.
        raise MtlktError(f"{path} is not a backup, or is damaged: {error}") from None
