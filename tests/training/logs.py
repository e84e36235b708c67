"""A log in memory, with the keys and records that the engines write."""

from collections import Counter
from types import SimpleNamespace

from mtlkt.events import encode_json
from mtlkt.keys import log_key
from mtlkt.rules import EpisodeRules
from trainer.periodic.cache import LogCache
from trainer.periodic.rounds import Limits, PeriodicTrainer
from trainer.simulator import School, simulate
from trainer.store import ModelStore

_EVENTS = simulate(School(students=300, days=24, questions=240)).events
EARLY, LATE = _EVENTS[: len(_EVENTS) // 3], _EVENTS[len(_EVENTS) // 3 :]


class MemoryLog:
    def __init__(self, name="one", seed=None):
        self.name, self.records, self.sequences, self.served = name, [], Counter(), 0
        self._identity = SimpleNamespace(rules=EpisodeRules(), seed=seed)

    def add(self, events):
        for event in events:
            self.sequences[event.student_id] += 1
            arrived = event.timestamp.timestamp() if event.timestamp else 1000.0 + len(self.records)
            record = encode_json({"event": event, "prediction": {}, "arrived": arrived})
            self.records.append((log_key(event.student_id, self.sequences[event.student_id]), record))
        return self

    def erase(self, student_id):
        self.records += [(log_key(student_id, n + 1), None) for n in range(self.sequences.pop(student_id))]

    def origin(self):
        return self.name

    def identity(self):
        return self._identity

    def read(self, position):
        for start in range(int(position or 0), len(self.records), 50):
            chunk = self.records[start : start + 50]
            self.served += len(chunk)
            yield chunk, b"%d" % (start + len(chunk))


def new_trainer(log, folder, cache="cache", limits=None, **settings):
    return PeriodicTrainer(log, ModelStore(folder / "models"), LogCache(folder / cache), limits or Limits(), settings)
