"""A RocksDB folder as it was at one moment, while another process goes on writing to it.

A read-only open holds on to nothing. It reads the manifest, and later the write-ahead logs that are left, so it misses
in silence the commits of a log that the writer has flushed and deleted in between.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_ATTEMPTS = 200


@contextmanager
def frozen(folder: Path) -> Iterator[Path]:
    """A folder that RocksDB can open at leisure. It links to open files, so it copies no row and leaves none behind."""
    with ExitStack() as stack:
        held: dict[str, int] = {}
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                manifest, names = _manifest(folder), data_files(folder)
                for name in names - held.keys():  # Only the first attempt has many to open.
                    held[name] = os.open(folder / name, os.O_RDONLY)
                    stack.callback(os.close, held[name])
                # A file is deleted only after the manifest says that it is spare, so none that it needs has gone.
                if data_files(folder) == names and _manifest(folder) == manifest:
                    break
            except FileNotFoundError:
                if not attempts_left:
                    raise
        else:
            raise BlockingIOError("its files keep changing: try again when the engine is less busy")
        view = Path(stack.enter_context(TemporaryDirectory(prefix="mtlkt-snapshot-")))
        for name, content in manifest.items():
            (view / name).write_bytes(content)
        for name in names:
            (view / name).symlink_to(f"/dev/fd/{held[name]}")
        try:
            yield view
        except Exception as error:
            error.args = (str(error).replace(str(view), str(folder)),)
            raise


def data_files(folder: Path) -> set[str]:
    return {file.name for file in folder.iterdir() if file.suffix in (".sst", ".log")}


def _manifest(folder: Path) -> dict[str, bytes]:
    current = (folder / "CURRENT").read_bytes()
    name = os.fsdecode(current.strip())
    return {"CURRENT": current, name: (folder / name).read_bytes()}
