"""Runs one round again and again, each time with a real kill -9 at its next step: python -m ... FOLDER.

A step is any opening, linking or deleting of a file, and each stage of a write to the cache. Fitting writes nothing,
so it is done once, before the forks. Prints what each run left, and what a further round made of that, as JSON lines.
"""

import json
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import trainer.fitting
from tests.training.logs import EARLY, LATE, MemoryLog, new_trainer
from trainer.periodic import cache
from trainer.store import ModelStore

CHANGES = {"open", "os.mkdir", "os.link", "os.remove", "os.rmdir", "sqlite3.connect"}


def die_at(step):
    steps = count()

    def tick():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def then_tick(real):
        return lambda *arguments: (real(*arguments), tick())

    def on_event(event, arguments):
        only_reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in CHANGES and not only_reads:
            tick()

    sys.addaudithook(on_event)
    cache._drop, cache._insert, os.fsync = map(then_tick, (cache._drop, cache._insert, os.fsync))


def main(template):
    log, work, fit, fitted = MemoryLog().add(EARLY + LATE[:6000]), template.with_name("work"), trainer.fitting.fit, []

    def fit_once(*args, **options):
        fitted[:] = fitted or [fit(*args, **options)]
        return fitted[0]

    def begin():
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(template, work)
        return new_trainer(log, work, risks=False)

    trainer.fitting.fit, cache.RECORDS_A_COMMIT = fit_once, 4000
    assert begin().round().outcome == "promoted"
    for step in count():
        rounds, store = begin(), ModelStore(work / "models")
        if not (child := os.fork()):
            die_at(step)
            rounds.round()
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        left = {"status": status, "current": store.load().name, "previous": store.pointer().earlier[0]}
        store.load(max(work.glob("models/*/*/card.json")).parent.name)  # Whatever has a card is whole.
        left["next"] = rounds.round().outcome
        left["events"] = len(rounds.cache.sample(10**6).columns), store.card(store.current()).data["events"]
        print(json.dumps(left), flush=True)
        if status != -signal.SIGKILL:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
