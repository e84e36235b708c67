"""A large school's state, for either engine."""

import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import islice

from benchmarks.load import owner_of
from mtlkt import Tracker, keys
from streams.buffer import BufferedTable
from streams.embedded.state import State
from streams.identity import Identity
from streams.kafka.homes import homes
from trainer.simulator import School, simulate_chunks
from trainer.store import ModelStore

CLASS_SIZE = 30
_DAYS = 21  # About a hundred answers each: a full window.


def fill_folder(folder, models, students, seed):
    """Three weeks of lessons, without their log. Returns each student's latest answer."""
    store, latest = ModelStore(models), {}
    school = School(students, _DAYS, 100, 10_000, class_size=CLASS_SIZE, seed=seed, end=datetime.now(UTC))
    with State.open(folder, durable=False) as state:
        state.begin(Identity.new(store, store.load()))
        tracker, table = Tracker(), BufferedTable(state.table, 2 << 30, kept=False)
        for chunk in simulate_chunks(school):
            table.write(tracker.process(chunk.events, table, time.time()).rows)
            latest.update({event.student_id: event for event in chunk.events if event.action == "answer"})
        table.spill()
        while batch := tracker.close_absent(state.table, time.time(), until=time.time()):
            state.table.write(batch.rows)
        state.table.rewrite_files()
    return list(latest.values())


def by_partition(folder, student_ids, partitions):
    """The folder's rows as a cluster would hold them, some at a time. The first partition has the sums and the bank."""
    numbers = homes([student.encode() for student in student_ids], partitions).tolist()
    home = dict(zip(map(keys.student_digest, student_ids), numbers, strict=True))
    sizes, class_ids = Counter(), {}
    with State.snapshot(folder) as state:
        rows = state.tracker_rows()
        while chunk := list(islice(rows, 200_000)):
            split = defaultdict(list)
            for key, row in chunk:
                if key.startswith(keys.CLASSES):
                    class_ids[key] = row[4:]
                    continue
                number = home.get(owner_of(key), 0)
                for each in range(partitions) if key.startswith(keys.NAMES) else [number]:
                    split[each].append((key, row))
                if key.startswith(keys.MEMBERS):
                    sizes[number, keys.CLASSES + key[1:9]] += 1
            yield from split.items()
    for number in range(partitions):
        yield (
            number,
            [(key, n.to_bytes(4, "little") + class_ids[key]) for (at, key), n in sizes.items() if at == number],
        )
