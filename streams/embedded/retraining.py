"""The embedded engine's own trainer: a process of low priority that never outlives the server."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.prom"  # In the cache's folder.

_FIRST_ROUND_SECONDS = 30  # The engine has the machine to itself while it starts.


def cache_folder(state: Path) -> Path:
    return state / "trainer"


@contextmanager
def background_trainer(state: Path, models: str, every_seconds: float) -> Iterator[None]:
    """Run `mtlkt train --every` on this state's log, and start it again if it dies. With 0 seconds, do nothing."""
    if not every_seconds:
        yield
        return
    delay = min(every_seconds, _FIRST_ROUND_SECONDS)
    arguments = [f"{delay}", "train", f"--state={state}", f"--every={every_seconds:f}s"]
    environment = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // 2)), **os.environ}
    environment["MTLKT_MODELS"] = models  # A URL may hold a password, and anyone can read a command line.
    environment.pop("MTLKT_METRICS_PORT", None)  # The server passes its metrics on.
    lifeline, held = os.pipe()  # However this process ends, the kernel closes `held`, and the trainer sees that.
    stopping, running = threading.Event(), list[subprocess.Popen[bytes]]()

    def supervise() -> None:
        while True:
            # In a group of its own, Ctrl-C reaches only the server.
            command = [sys.executable, "-P", "-m", __name__, *arguments]
            running[:] = [subprocess.Popen(command, stdin=lifeline, stdout=2, env=environment, process_group=0)]
            status = running[0].wait()
            if not stopping.is_set():
                log.error("the trainer ended with status %s, and starts again in %g seconds", status, every_seconds)
            if stopping.wait(every_seconds):
                return

    supervisor = threading.Thread(target=supervise, name="trainer", daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(held)
        for process in running:
            process.kill()  # Safe at any step.
        supervisor.join()
        os.close(lifeline)


def _be_the_trainer() -> None:
    from streams.cli import main

    def follow_the_server() -> None:
        os.read(0, 1)
        os._exit(0)

    os.nice(10)  # First: on Linux it is for this thread and those that it starts.
    threading.Thread(target=follow_the_server, daemon=True).start()
    with suppress(OSError):  # When memory runs out, Linux is to end this process and not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    time.sleep(float(sys.argv.pop(1)))
    main()


if __name__ == "__main__":
    _be_the_trainer()
