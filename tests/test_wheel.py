"""The wheel holds all that the commands need: nothing comes from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_trains_and_replays_in_an_empty_folder(tmp_path):
    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv, python = os.environ.get("UV") or shutil.which("uv"), tmp_path / "venv/bin/python"
    run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--python", python, "--no-deps", wheel)
    # Borrow the libraries, which are gigabytes. A folder named in a .pth file has its own .pth files ignored.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    mtlkt = python.with_name("mtlkt")
    run(mtlkt, "simulate", "--students", 20, "--days", 10, "--out", "log.jsonl")
    version = run(mtlkt, "train", "log.jsonl", "--models", "models").strip()
    run(mtlkt, "replay", "log.jsonl", "--models", "models", "--out", "out.jsonl")

    predictions = (tmp_path / "out.jsonl").read_text().splitlines()
    assert len(predictions) == len((tmp_path / "log.jsonl").read_text().splitlines()) > 1000
    assert f'"model":"{version}"' in predictions[-1]
    assert run(python, "-c", "import mtlkt; print(mtlkt.__file__)").startswith(str(site))
    assets = {
        path.relative_to(ROOT).as_posix()
        for suffix in ("html", "css", "js")
        for package in ("streams", "trainer")
        for path in (ROOT / package).rglob(f"*.{suffix}")
    }
    assert set() < assets <= set(zipfile.ZipFile(wheel).namelist())
