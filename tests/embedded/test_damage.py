"""A state folder that has lost something is refused, every time, and keeps what it has left."""

import shutil
from pathlib import Path

import pytest

from mtlkt import Event
from streams.embedded.engine import EmbeddedEngine, open_tracker
from streams.embedded.state import State
from streams.rocks import Damaged
from trainer.store import ModelStore


@pytest.fixture
def killed(tmp_path):
    """As kill -9 leaves it: 10 events in table files, and 30 more only in the write-ahead log."""
    store = ModelStore(tmp_path / "models")
    with State.open(tmp_path / "live") as state:
        engine = EmbeddedEngine(open_tracker(state, store, store.load()), state)
        for number in range(40):
            engine.track([Event("ada", question_id=f"q{number}", correct=True)], 1.8e9)
            if number == 9:
                state.table.flush()
        return shutil.copytree(state.folder, tmp_path / "killed")


def files(folder, pattern):
    return sorted((folder / "embedded").glob(pattern))


def overwrite_the_middle(file):
    with file.open("r+b") as content:
        content.seek(file.stat().st_size // 2)
        content.write(b"damage")


def test_a_whole_one_opens(killed):
    with State.open(killed) as state:
        assert state.log.events == 40


@pytest.mark.parametrize(
    ("pattern", "harm", "cause"),
    [
        ("CURRENT", Path.unlink, "lost its file CURRENT"),
        ("*.log", Path.unlink, "lost the last 30 of its log's 40 records"),
        ("*.log", overwrite_the_middle, r"lost the last \d+ of its log's 40 records"),
        ("*.sst", Path.unlink, r"killed/embedded/\d+.sst"),
    ],
)
def test_a_damaged_one_is_refused_at_each_start(killed, pattern, harm, cause):
    harm(files(killed, pattern)[-1])
    tables = files(killed, "*.sst")
    for opening in State.snapshot, State.open, State.open, State.snapshot:
        with pytest.raises(Damaged, match=f"{cause}.* restore a backup"):
            opening(killed)
    assert all(table.exists() for table in tables)


def test_it_opens_as_far_as_it_goes_once_the_loss_is_accepted(killed):
    for file in *files(killed, "*.log"), *files(killed, "COMMITTED"):
        file.unlink()
    with State.open(killed) as state:
        assert state.log.events == 10
