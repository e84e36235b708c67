"""Programs from conda-forge, kept in .cache."""

import shutil
import subprocess

import pytest

from tests.support.broker import CACHE
from tests.support.packages import one_at_a_time


@one_at_a_time()
def from_conda_forge(name, *packages):
    """The folder of their programs."""
    prefix = CACHE / name
    if not (prefix / "bin").exists():
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if installer is None:
            pytest.skip(f"micromamba, mamba or conda is needed, to install {' '.join(packages)} from conda-forge")
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge", f"--prefix={prefix}"]
        subprocess.run([installer, "create", *options, *packages], check=True)
    return prefix / "bin"
