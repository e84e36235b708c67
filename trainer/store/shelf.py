"""Files that appear whole or not at all, and are never overwritten."""

import errno
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from mtlkt.errors import MtlktError


class Shelf:
    """Paths are relative to the root. A missing or an existing file raises as usual; all else is a `MtlktError`."""

    def __init__(self, location: str) -> None:
        if not location:  # As an unset shell variable gives. fsspec would take it for the working folder.
            raise MtlktError("the model store's name is empty: check --models")
        self.name = re.sub(r"(?<=://)[^/]*@", "", location)  # For messages: no password.
        with self._reporting():
            # Other processes write here too, so no listing may be remembered.
            self._fs, self._root = fsspec.url_to_fs(location, use_listings_cache=False)

    def exists(self) -> bool:
        with self._reporting():
            return self._fs.exists(self._root)

    def read(self, path: str) -> bytes:
        with self._reporting():
            return self._fs.cat_file(f"{self._root}/{path}")

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError), self._reporting():
            paths = self._fs.ls(f"{self._root}/{folder}", detail=False)
            return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)
        return []

    def create(self, path: str, content: bytes) -> None:
        target = f"{self._root}/{path}"
        with self._reporting():
            if isinstance(self._fs, LocalFileSystem):
                _create_durably(Path(target), content)
            else:
                self._create_remotely(target, content)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._reporting():
            self._fs.rm(f"{self._root}/{path}", recursive=True)

    def _create_remotely(self, target: str, content: bytes) -> None:
        self._fs.makedirs(target.rpartition("/")[0], exist_ok=True)
        try:
            self._fs.pipe_file(target, content, mode="create")
        except OSError:
            # Servers word the refusal differently, and a write that is sent again is refused by its own first copy.
            if not self._fs.exists(target):
                raise
            if self._fs.cat_file(target) != content:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target) from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError):
            raise
        except Exception as error:  # Each of fsspec's back ends has its own exceptions.
            raise MtlktError(f"cannot use the model store {self.name}: {error}") from error


def _create_durably(target: Path, content: bytes) -> None:
    _make_folder(target.parent)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.link(partial, target)  # Unlike a rename, this fails if the target exists.
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
