"""Kafka to Kafka: the CPU that our worker and its peers spend on the same backlogs, and on nothing."""

import sys
import time
from collections import defaultdict
from functools import cache
from itertools import islice
from statistics import median

from benchmarks import contenders
from benchmarks.bench import step
from benchmarks.figures import SIZES, Figure, Work
from benchmarks.workers import PARTITIONS, cpu_seconds, drain, wait_until_idle
from tests.support.topics import read

IDLE_SECONDS = 10
TRIALS = 3
# What each is called, and how it starts.
CONTENDERS = {
    "two": ("Two workers, trained models", lambda bench: contenders.ours(bench, bench.models, count=2)),
    "trained": ("Worker, trained models, exactly once", contenders.trained),
    "prior": ("Worker, `prior`, exactly once", lambda bench: contenders.ours(bench, None)),
    "quix": ("Quix Streams counter, 2.5 KB of state, exactly once, 0.1 s commits", contenders.quix),
    "faust": ("Stock Faust table counter, at least once, the start of each backlog", contenders.faust),
}


def faust(bench):
    work = Work("Worker against Faust, events a CPU second", " times", 4, 8, rate=True)
    yield from _compare(bench, work, faust, lambda ours, peer: peer / ours)


def quix(bench):
    work = Work("Worker against Quix, events a CPU second", " times", 0.5, 1, rate=True)
    yield from _compare(bench, work, quix, lambda ours, peer: peer / ours)


def prior(bench):
    work = Work("Worker with `prior` against Quix, events a CPU second", " times", 1, 2, rate=True)
    yield from _compare(bench, work, prior, lambda ours, peer: peer / ours)


def workers(bench):
    work = Work("Two workers against one, more CPU an event", "%", 15, 15)
    yield from _compare(bench, work, workers, lambda two, one: 100 * (two / one - 1))


def idle(bench):
    work, full = Work("Idle worker, share of a core", "%", 2), contenders.trained(bench)
    with step("Watching idle workers"):
        empty = bench.new_worker(bench.new_topics(PARTITIONS), bench.models).start()
        wait_until_idle(empty.wait_to_say("serving partitions", 180).process)
        processes = (empty.process, *full.processes)
        before, began = [cpu_seconds(process) for process in processes], time.monotonic()
        time.sleep(IDLE_SECONDS)
        spent = [cpu_seconds(process) - was for process, was in zip(processes, before, strict=True)]
        seconds = time.monotonic() - began
        full.require_running()
        assert empty.is_running, empty.log
        empty.kill()
    for size, given, cpu in zip(SIZES, ("no students", f"{bench.students:,} students"), spent, strict=True):
        yield Figure(work, size, given, 100 * cpu / seconds)


PAIRS = {faust: ("trained", "faust"), quix: ("trained", "quix"), prior: ("prior", "quix"), workers: ("two", "trained")}


def _compare(bench, work, line, compare):
    costs = _costs(bench)
    for size in SIZES:
        trials = [[cost.microseconds for cost in costs[name, size]] for name in PAIRS[line]]
        givens = [f"{TRIALS} times {costs[name, size][0].events:,} events" for name in PAIRS[line]]
        for name, given, spent in zip(PAIRS[line], givens, trials, strict=True):
            yield Figure(Work(f"{CONTENDERS[name][0]}: CPU an event", " µs"), size, given, median(spent))
        yield Figure(work, size, givens[0], median(map(compare, *trials)))


@cache
def _costs(bench):
    """The contenders take turns at each backlog: a shared machine's speed drifts by more than they differ."""
    wanted = {name for line, pair in PAIRS.items() if line in bench.lines for name in pair}
    running = {name: start(bench) for name, (_, start) in CONTENDERS.items() if name in wanted}
    events, costs, tenth = iter(bench.load.timed), defaultdict(list), len(bench.load.timed) // TRIALS // 10
    for size, count in [*zip(SIZES, (tenth, 9 * tenth), strict=True)] * TRIALS:
        backlog = list(islice(events, count))
        for name, contender in running.items():
            timed = backlog[: max(tenth // 2, count // 5)] if name == "faust" else backlog
            first, *others = contender.processes
            contender.sent += len(timed)
            costs[name, size].append(drain(first, contender.kafka, timed, contender.wait_until_done, others))
        spent = ", ".join(f"{name} {costs[name, size][-1].microseconds:.0f}" for name in running)
        print(f"{count:,} events, in µs each: {spent}", file=sys.stderr)
    for name, contender in running.items():
        if name not in ("trained", "quix"):  # Later lines use these two again.
            contender.stop()
        answered = len(read(contender.kafka, "predictions"))
        assert answered == contender.sent, f"{name} answered {answered:,} of {contender.sent:,} events"
    return costs
