"""`python -m tests.embedded.interrupting METHOD N ARGUMENTS...` is `mtlkt`, killed after the Nth call of a method."""

import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from streams.cli import main


def interrupted(method, call, *arguments):
    line = [sys.executable, "-m", __name__, method, *map(str, (call, *arguments))]
    with TemporaryDirectory() as leftovers:
        place = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "TMPDIR": leftovers}}
        done = subprocess.run(line, **place, capture_output=True, text=True, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr


def _arm(method, call):
    owner, _, name = method.rpartition(".")
    owner = resolve_name(owner)
    real, calls = getattr(owner, name), count(1)

    def dying(*arguments):
        result = real(*arguments)
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, dying)


if __name__ == "__main__":
    _arm(sys.argv.pop(1), int(sys.argv.pop(1)))
    main()
