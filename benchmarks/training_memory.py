"""Peak memory and CPU time of `mtlkt train --state` on a large simulated log: a first round, then a warm one.

python -m benchmarks.training_memory [--events 10000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from mtlkt import PRIOR, Prediction
from streams.embedded.state import State
from streams.identity import Identity
from streams.log_records import log_rows
from tests.support.serving import MTLKT
from trainer.simulator import School, simulate_chunks
from trainer.store import ModelStore


def append(folder, chunks, sequences, wanted):
    """Write the log alone, as an engine would: the trainer reads neither the state nor the predictions."""
    with State.open(folder / "state", durable=False) as state:
        if not state.log.end:
            state.begin(Identity.new(ModelStore(folder / "models"), PRIOR))
        while state.log.end < wanted:
            events, said = next(chunks).events, []
            for each in events:
                sequences[each.student_id] += 1
                copied = each.event_id, each.student_id, each.action, each.question_id, each.correct, each.timestamp
                mastery = dict.fromkeys(each.skill_ids, 0.5)
                said.append(Prediction(*copied, sequences[each.student_id], 0.5, mastery, None, None, PRIOR.name))
            state.log.append(log_rows(SimpleNamespace(events=events, predictions=said, alerts=()), time.time()), {})
        return state.log.end


def measure(folder, events):
    process = subprocess.Popen([MTLKT, "train", "--state", "state", "--models", "models"], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the round failed")
    cache = (folder / "state" / "trainer" / "log.sqlite").stat().st_size
    print(
        f"{events:,} events in the log: peak memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU s, cache {cache / 1e9:.2f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=10_000_000)
    events = parser.parse_args().events
    school = School(students=events // 240, days=45, skills=480, questions=48_000)
    chunks, sequences = simulate_chunks(school), Counter()
    with tempfile.TemporaryDirectory() as work:
        for wanted in events, events * 1.02:
            measure(Path(work), append(Path(work), chunks, sequences, wanted))


if __name__ == "__main__":
    main()
