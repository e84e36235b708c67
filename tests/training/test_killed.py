import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.training.logs import EARLY
from trainer.store import ModelStore
from trainer.store.store import KEEP


def test_kill_9_at_any_step_leaves_the_store_whole_and_the_next_round_finishes_the_work(first_round, tmp_path):
    template = shutil.copytree(first_round[0], tmp_path / "template")
    store = ModelStore(template / "models")
    old, model = store.current(), store.load()
    for _ in range(KEEP):  # So that the round has something to prune.
        store.add(model)

    command = [sys.executable, "-m", "tests.training.killing", template]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout

    runs = [json.loads(line) for line in output.splitlines()]
    assert [run["status"] for run in runs] == [-signal.SIGKILL] * (len(runs) - 1) + [0]
    before = [run for run in runs if run["current"] == old]
    after = runs[len(before) :]
    assert len(before) > 20
    assert len(after) > 5
    assert {run["next"] for run in before} == {"promoted"}
    assert {(run["previous"], run["next"]) for run in after} == {(old, "skipped")}
    assert {tuple(run["events"]) for run in runs} == {(len(EARLY) + 6000,) * 2}
