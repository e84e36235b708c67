"""Time mtlkt and its peers on the same simulated events, in one run, on a real broker."""

import argparse

from rich.console import Console
from rich.table import Column, Table

from benchmarks import commands, workers
from benchmarks.bench import Bench

# A line takes a `Bench` and returns a `Cost`. Its docstring is its label.
KAFKA_TO_KAFKA = (workers.worker, workers.prior, workers.faust)
LINES = {line.__name__: line for line in (*KAFKA_TO_KAFKA, commands.replay, commands.send)}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help=f"only these, of: {', '.join(LINES)}")
    parser.add_argument("--students", type=int, default=20_000)
    parser.add_argument("--seed", type=int, help="by default, a new one")
    options = parser.parse_args()
    if unknown := set(options.lines) - LINES.keys():
        parser.error(f"there is no line {min(unknown)}")
    with Bench(options.seed, options.students) as bench:
        costs = {LINES[name]: LINES[name](bench) for name in options.lines or LINES}

    headers = ("Events", "CPU µs an event", "Events a CPU second", "Events a second", "Times Faust")
    columns = (Column(header, justify="right") for header in headers)
    table = Table("Work", *columns, title=f"{options.students:,} students, seed {bench.seed}")
    for line, cost in costs.items():
        peer = costs.get(workers.faust) if line in KAFKA_TO_KAFKA else None
        table.add_row(
            line.__doc__,
            f"{cost.events:,}",
            f"{cost.microseconds:.1f}",
            f"{cost.events / cost.cpu_seconds:,.0f}",
            f"{cost.events / cost.seconds:,.0f}",
            f"{peer.microseconds / cost.microseconds:.1f}" if peer else "",
        )
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
