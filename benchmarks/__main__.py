"""Time every interface of mtlkt, and its peers on the same events, in one run. Prints one table."""

import argparse
import signal
import sys
import time
import traceback
from pathlib import Path

from rich.console import Console

from benchmarks import commands, embedded, latency, notebook, throughput
from benchmarks.bench import Bench
from benchmarks.figures import Results

# A line takes a `Bench` and yields figures. These share running workers, so they come together.
ON_KAFKA = (throughput.faust, throughput.quix, throughput.prior, throughput.workers, latency.latency, throughput.idle)
OTHERS = (embedded.post, notebook.tracker, commands.replay, commands.send, commands.train, commands.start)
ON_REQUEST = (commands.paper, commands.evaluate, embedded.backup, embedded.restore, embedded.rebuild)
LINES = {line.__name__: line for line in (*ON_KAFKA, *OTHERS, *ON_REQUEST)}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help=f"only these, of: {', '.join(LINES)}")
    parser.add_argument("--all", action="store_true", help=f"also {', '.join(line.__name__ for line in ON_REQUEST)}")
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="holds assist2009/ and assist2012/; by default, logs are simulated"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every simulated input; 0.02 tries a line")
    parser.add_argument("--seed", type=int, help="by default, a new one")
    options = parser.parse_args()
    if unknown := set(options.lines) - LINES.keys():
        parser.error(f"there is no line {min(unknown)}")
    if not 0.01 <= options.scale <= 100:
        parser.error("--scale takes a number from 0.01 to 100")
    for name in commands.LOGS if options.data else ():
        for file in commands.FILES.values():
            if not (path := options.data / name / file).is_file():
                parser.error(f"there is no file {path}")
    return options


def run(line, bench, results):
    began = time.monotonic()
    if line not in ON_KAFKA:
        bench.contenders.close()
    try:
        for figure in line(bench):
            results.add(figure)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        results.failures[line.__name__] = f"{type(error).__name__}: {error}".splitlines()[0][:60]
    print(f"The line `{line.__name__}` took {time.monotonic() - began:.0f} s", file=sys.stderr)


def main():
    options, results = parse_options(), Results()
    wanted = {LINES[name] for name in options.lines} or {*ON_KAFKA, *OTHERS}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Bench(options.seed, round(20_000 * options.scale), options.scale, options.data, wanted) as bench:
        title = f"Seed {bench.seed}, scale {options.scale:g}"
        print(title, file=sys.stderr)
        try:
            for line in LINES.values():
                if line in wanted or (options.all and line in ON_REQUEST):
                    run(line, bench, results)
        finally:  # Also after Ctrl-C.
            Console(width=None if sys.stdout.isatty() else 240, markup=False).print(results.table(title))
    sys.exit(bool(results.failures))


if __name__ == "__main__":
    main()
