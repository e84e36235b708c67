"""Debian's packages, for the tests that need a program."""

import os
import shutil
import subprocess


class MissingPackages(Exception):
    pass


def install(packages, need):
    """As root on a system with apt. Anywhere else, raises with the `need` and the command that would meet it."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise MissingPackages(f"{need}: apt-get install {' '.join(packages)}")
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(["apt-get", "install", "-qqy", "--no-install-recommends", *packages], check=True)
