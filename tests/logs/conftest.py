from itertools import count

import pytest

from trainer.logs import checking, delimited, detect, json_records, spool


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a new file, exactly."""
    numbers = count()

    def save(content, suffix=".csv"):
        path = tmp_path / f"log{next(numbers)}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_pieces(monkeypatch):
    """Call it, and a file of a few hundred rows goes the way of a huge one: many blocks, on disk, sorted in ranges."""

    def shrink():
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1000)
        monkeypatch.setattr(json_records, "_BLOCK", 700)
        monkeypatch.setattr(detect, "_BATCH_BYTES", 3000)
        monkeypatch.setattr(checking, "CHUNK_EVENTS", 16)
        monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
        monkeypatch.setattr(spool, "SORTED_ROWS", 40)
        monkeypatch.setattr(spool, "SAMPLE_EVERY", 5)

    return shrink
