import shutil

import pytest

from tests.training.logs import EARLY, MemoryLog, new_trainer
from trainer.store import ModelStore


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Networks this small gain nothing from more, and lose much on a busy machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def first_round(tmp_path_factory):
    """From an empty store, on the school's early weeks."""
    folder = tmp_path_factory.mktemp("first-round")
    result = new_trainer(MemoryLog().add(EARLY), folder).round()
    assert result.outcome == "promoted", result
    return folder, result


@pytest.fixture
def store(first_round, tmp_path):
    """A copy of that round's store. Its cache is beside it."""
    shutil.copytree(first_round[0], tmp_path, dirs_exist_ok=True)
    return ModelStore(tmp_path / "models")
