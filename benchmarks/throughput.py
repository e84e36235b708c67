"""Kafka to Kafka: the CPU that our worker and its peers spend on the same backlogs, and on nothing."""

import time
from functools import cache

from benchmarks import contenders
from benchmarks.bench import step
from benchmarks.figures import SIZES, Figure, Work
from benchmarks.workers import PARTITIONS, cpu_seconds, drain, wait_until_idle
from tests.support.topics import read

IDLE_SECONDS = 6
# What each is called, and how it starts.
CONTENDERS = {
    "trained": ("Worker, trained models, exactly once", contenders.trained),
    "prior": ("Worker, `prior`, exactly once", lambda bench: contenders.ours(bench, None)),
    "two": ("Two workers, trained models", lambda bench: contenders.ours(bench, bench.models, count=2)),
    "quix": ("Quix Streams counter, 2.5 KB of state, exactly once, 0.1 s commits", contenders.quix),
    "faust": ("Stock Faust table counter, at least once, the start of each backlog", contenders.faust),
}


def faust(bench):
    work = Work("Worker against Faust, events a CPU second", " times", 4, 8, rate=True)
    yield from _compare(bench, work, "trained", "faust", lambda ours, peer: peer / ours)


def quix(bench):
    work = Work("Worker against Quix, events a CPU second", " times", 0.5, 1, rate=True)
    yield from _compare(bench, work, "trained", "quix", lambda ours, peer: peer / ours)


def prior(bench):
    work = Work("Worker with `prior` against Quix, events a CPU second", " times", 1, 2, rate=True)
    yield from _compare(bench, work, "prior", "quix", lambda ours, peer: peer / ours)


def workers(bench):
    work = Work("Two workers against one, more CPU an event", "%", 15, 15)
    yield from _compare(bench, work, "two", "trained", lambda two, one: 100 * (two / one - 1))


def idle(bench):
    work, full = Work("Idle worker, share of a core", "%", 2), contenders.trained(bench)
    with step("Watching idle workers"):
        empty = bench.new_worker(bench.new_topics(PARTITIONS), bench.models).start()
        wait_until_idle(empty.wait_to_say("serving partitions", 180))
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


def _compare(bench, work, name, other, compare):
    for each in name, other:
        for size, cost in _costs(bench, each).items():
            label = f"{CONTENDERS[each][0]}: CPU an event"
            yield Figure(Work(label, " µs"), size, f"{cost.events:,} events", cost.microseconds)
    for size, cost in _costs(bench, name).items():
        value = compare(cost.microseconds, _costs(bench, other)[size].microseconds)
        yield Figure(work, size, f"{cost.events:,} events", value)


@cache
def _costs(bench, name):
    """Of a tenth of the load's events, and then of the rest."""
    contender, events, costs = CONTENDERS[name][1](bench), bench.load.timed, {}
    tenth, (first, *others) = len(events) // 10, contender.processes
    with step(f"Timing {name}"):
        for size, backlog in zip(SIZES, (events[:tenth], events[tenth:]), strict=True):
            timed = backlog[: max(tenth // 2, len(backlog) // 5)] if name == "faust" else backlog
            contender.sent += len(timed)
            costs[size] = drain(first, contender.kafka, timed, contender.wait_until_done, others)
        if name not in ("trained", "quix"):  # Later lines use these two again.
            contender.stop()
        answered = len(read(contender.kafka, "predictions"))
    assert answered == contender.sent, f"{name} answered {answered:,} of {contender.sent:,} events"
    return costs
