"""How fast each format is read, from bytes on disk to checked events with ids, and how much memory a large log takes.

python -m benchmarks.readers speed [NAME...]
python -m benchmarks.readers memory [--gigabytes 2] [--log NAME] -- COMMAND [OPTION...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.readers_logs import NAMES, write_log
from trainer.logs import open_log

_ROWS = {".xlsx": 100_000, ".json": 50_000, "caliper.jsonl": 50_000}


def seconds_to_read(path: Path, rows: int) -> tuple[float, float]:
    """By the clock and of CPU: the better of two runs."""
    write_log(path, rows)
    runs = []
    for _ in range(2):
        began, cpu = time.perf_counter(), time.process_time()
        log = open_log(path)
        events = sum(map(len, log))
        runs.append((time.perf_counter() - began, time.process_time() - cpu))
        if events + log.summary.skipped.total() != rows:
            sys.exit(f"{path.name}: {rows:,} rows gave {events:,} events")
    path.unlink()
    return min(runs)


def speed(folder: Path, names: list[str]) -> None:
    print(f"{'log':28}{'rows':>10}{'rows a second':>16}{'a CPU second':>16}{'time for 10 times the rows':>29}")
    for path in (folder / name for name in names or NAMES):
        rows = _ROWS.get(path.name) or _ROWS.get(path.suffix, 1_000_000)
        (tenth, _), (whole, cpu) = seconds_to_read(path, rows // 10), seconds_to_read(path, rows)
        print(f"{path.name:28}{rows:10,}{rows / whole:16,.0f}{rows / cpu:16,.0f}{whole / tenth:28.1f}x", flush=True)


def memory(path: Path, gigabytes: float, command: list[str]) -> None:
    write_log(path, 100_000)
    rows = int(100_000 * gigabytes * 1e9 / path.stat().st_size)
    write_log(path, rows)
    began = time.perf_counter()
    mtlkt = Path(sys.executable).with_name("mtlkt")
    child = subprocess.Popen([mtlkt, command[0], path, *command[1:]], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"mtlkt {command[0]} failed")
    size, took = path.stat().st_size / 1e9, time.perf_counter() - began
    print(f"{command[0]} of {size:.2f} GB ({rows:,} rows): {usage.ru_maxrss / 1024:,.0f} MB at most, {took:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    kinds = parser.add_subparsers(dest="kind", required=True)
    kinds.add_parser("speed").add_argument("names", nargs="*", help=", ".join(NAMES))
    large = kinds.add_parser("memory")
    large.add_argument("--gigabytes", type=float, default=2)
    large.add_argument("--log", choices=NAMES, default="tidy.csv")
    large.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.kind == "speed":
            speed(Path(folder), arguments.names)
        else:
            memory(Path(folder, arguments.log), arguments.gigabytes, arguments.command)


if __name__ == "__main__":
    main()
