"""`mtlkt`, with a sampling profiler. At each SIGUSR1 it appends its CPU seconds, and those of metrics, to a file."""

import linecache
import re
import signal
import sys
import sysconfig
import time
from pathlib import Path

from streams import cli

_LIBRARY = sysconfig.get_path("stdlib")
_MONITORING = re.compile(r"/streams/monitoring/|/prometheus_client/")
_WIRING = re.compile(r"COMMITTED|\bflow\.|[sS]topwatch|Observed\(")  # Lines of the engines that serve only metrics.


def is_for_metrics(frame):
    """The standard library and NumPy work for whoever called them."""
    while frame:
        file = frame.f_code.co_filename
        if not ("/numpy/" in file or (file.startswith(_LIBRARY) and "site-packages" not in file)):
            return bool(_MONITORING.search(file) or _WIRING.search(linecache.getline(file, frame.f_lineno or 0)))
        frame = frame.f_back
    return False


def main():
    report, spent, sampled_at = Path(sys.argv.pop(1)), 0.0, 0.0

    def sample(_, frame):
        nonlocal spent, sampled_at
        if frame.f_code.co_filename != __file__:
            spent += (time.thread_time() - sampled_at) * is_for_metrics(frame)
            sampled_at = time.thread_time()

    def tell(*_):
        with report.open("a") as file:
            print(time.process_time(), spent, file=file)

    signal.signal(signal.SIGUSR1, tell)
    signal.signal(signal.SIGPROF, sample)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    cli.main()


if __name__ == "__main__":
    main()
