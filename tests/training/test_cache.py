import time
from collections import Counter

import pytest

from mtlkt.columns import Columns
from mtlkt.events import Event
from mtlkt.keys import student_digest
from tests.training.logs import MemoryLog
from trainer.periodic import cache as module
from trainer.periodic.cache import DamagedCache, LogCache
from trainer.simulator import School, simulate

EVENTS = simulate(School(students=20, days=5)).events
VICTIM = "student-0007"
OTHERS = [event for event in EVENTS if event.student_id != VICTIM]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "RECORDS_A_COMMIT", 200)
    return LogCache(tmp_path / "cache")


def histories(columns):
    found = {}
    for index, row in enumerate(columns.rows):
        skills = columns.skills[columns.skill_at[index] : columns.skill_at[index + 1]]
        found.setdefault(row.tobytes()[:16], []).append((row.tobytes(), skills.tolist()))
    return found


def holds(cache, events):
    return histories(cache.sample(10**6).columns) == histories(Columns.of(events))


def stored_bytes(cache):
    return b"".join(path.read_bytes() for path in cache.folder.iterdir())


def answers(student, count):
    return [Event(student, question_id=f"q{n}", correct=True) for n in range(count)]


def test_each_record_is_read_once_and_each_student_comes_out_whole_and_in_order(cache):
    log = MemoryLog().add(EVENTS[:333])
    assert cache.catch_up(log) == 333
    assert LogCache(cache.folder).catch_up(log.add(EVENTS[333:])) == len(EVENTS) - 333
    assert cache.catch_up(log) == 0

    assert log.served == len(EVENTS)
    assert holds(cache, EVENTS)
    sample = cache.sample(10**6)
    assert sample.arrived.tolist() == sample.columns.rows["time"].tolist()


def test_a_read_that_breaks_off_goes_on_from_its_last_commit(cache):
    log = MemoryLog().add(EVENTS)
    key, record = log.records[450]
    log.records[450] = key, b"{"
    with pytest.raises(Exception, match="no engine wrote"):
        cache.catch_up(log)

    log.records[450] = key, record
    assert cache.catch_up(log) == len(EVENTS) - 400
    assert holds(cache, EVENTS)


@pytest.mark.parametrize("read_before", [True, False])
def test_tombstones_leave_no_byte_of_the_student(cache, read_before):
    log = MemoryLog().add(EVENTS)
    if read_before:
        cache.catch_up(log)
        assert student_digest(VICTIM) in stored_bytes(cache)

    log.erase(VICTIM)
    cache.catch_up(log)

    assert holds(cache, OTHERS)
    assert student_digest(VICTIM) not in stored_bytes(cache)


def test_another_process_can_erase_a_student_at_once(cache):
    cache.catch_up(MemoryLog().add(EVENTS))
    LogCache(cache.folder).forget(VICTIM)
    assert holds(cache, OTHERS)
    assert student_digest(VICTIM) not in stored_bytes(cache)


@pytest.mark.parametrize("compacted", [True, False])
def test_a_student_who_returns_after_erasure_has_only_the_new_events(cache, compacted):
    log = MemoryLog().add(answers("a", 3))
    cache.catch_up(log)
    log.erase("a")
    if compacted:
        del log.records[3:]
    again = [Event("a", question_id="new", correct=False)] * 3

    cache.catch_up(log.add(again))

    assert holds(cache, again)


def test_a_cache_that_may_have_missed_tombstones_starts_again(tmp_path, monkeypatch):
    cache, log = LogCache(tmp_path, lifetime=100), MemoryLog().add(EVENTS)
    cache.catch_up(log)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 99)
    assert cache.catch_up(log) == 0

    monkeypatch.setattr(time, "time", lambda: now + 200)
    cache.catch_up(MemoryLog().add(OTHERS))
    assert holds(cache, OTHERS)


def test_another_log_replaces_the_cache(cache):
    cache.catch_up(MemoryLog().add(EVENTS))
    cache.catch_up(MemoryLog("rebuilt").add(EVENTS[:100]))
    assert holds(cache, EVENTS[:100])


@pytest.mark.parametrize("where", ["header", "events"])
def test_a_damaged_cache_is_noticed_and_made_again(cache, where):
    log = MemoryLog().add(EVENTS)
    cache.catch_up(log)
    (file,) = cache.folder.iterdir()
    content = file.read_bytes()
    target = b"SQLite" if where == "header" else Columns.of(EVENTS[:1]).rows["id"].tobytes()
    file.write_bytes(content.replace(target, target[::-1]))

    with pytest.raises(DamagedCache):
        cache.sample(10**6)

    cache.catch_up(log)
    assert holds(cache, EVENTS)


def test_a_sample_takes_whole_students_the_recently_active_first(cache):
    names = [f"s{n}" for n in range(30)]
    log = MemoryLog().add([event for name in names for event in answers(name, 9)])
    log.add([*answers("s0", 1), Event("s1", "close", assignment_id="left"), *answers("robot", 11)])
    cache.catch_up(log)

    sample = cache.sample(100)

    sizes = Counter({student: len(events) for student, events in histories(sample.columns).items()})
    assert sizes == {student_digest("s0"): 10} | {student_digest(name): 9 for name in names[20:]}
    assert (sample.students, sample.log_events) == (11, 283)
