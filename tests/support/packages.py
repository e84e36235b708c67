"""Debian's packages, for the tests that need a program."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path


class MissingPackages(Exception):
    pass


@contextmanager
def one_at_a_time():
    """Around looking for a program and installing it: tests run in two processes."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(packages, need):
    """As root on a system with apt. Anywhere else, raises with the `need` and the command that would meet it."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise MissingPackages(f"{need}: apt-get install {' '.join(packages)}")
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(["apt-get", "install", "-qqy", "--no-install-recommends", *packages], check=True)
