"""How far the log had got, noted outside RocksDB, which takes a lost or damaged write-ahead log for a short one."""

import os
from contextlib import suppress
from pathlib import Path

_NAME = "COMMITTED"


def read(database: Path) -> int:
    with suppress(FileNotFoundError):
        return int.from_bytes((database / _NAME).read_bytes(), "little")
    return 0


def write(database: Path, position: int) -> None:
    """Only once the position is durable. A crash or a full disk may leave the note behind the log, but never ahead."""
    with suppress(OSError), os.fdopen(os.open(database / _NAME, os.O_WRONLY | os.O_CREAT, 0o644), "wb", 0) as file:
        file.write(position.to_bytes(8, "little"))
