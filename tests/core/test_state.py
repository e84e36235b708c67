"""Ratings, statistics, the seed, and what one event reads and writes."""

import random
from math import exp, pi, sqrt

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from mtlkt import PRIOR, BadModel, Seed, Tracker, keys
from mtlkt.fold.layout import SUMS
from mtlkt.keys import Kind, hash_id
from mtlkt.shares import Shares
from mtlkt.table import MemoryTable
from tests.core.logs import cut, event, messy_log, numbers, run


def sums_of(tracker, kind, name):
    (slot,) = tracker.statistics.slots(np.array([hash_id(kind, name)], np.uint64))
    return tracker.statistics.sums[slot].view(SUMS)[0]


def test_the_first_prediction_and_mastery_by_hand():
    def chance(log_odds, variance):
        return 1 / (1 + exp(-log_odds / sqrt(1 + pi * variance / 8)))

    p = chance(0.5, 0.9 + 0.55 + 1.0)  # The starting easiness; the variances of ability, skill and question.
    damping = 1 / (1 + p * (1 - p) * 2.45)
    level, variance = (0.9 + 0.55) * (1 - p) * damping + 0.4, 2.45 - (0.9**2 + 0.55**2) * p * (1 - p) * damping
    prediction = Tracker().track(student_id="s", question_id="q", skill_ids=["k"], correct=True)

    assert prediction.p_correct == pytest.approx(p, abs=1e-6)
    assert prediction.mastery == {"k": pytest.approx(chance(0.5 + level, variance), abs=1e-6)}


def test_only_a_problems_first_action_moves_mastery_and_difficulty():
    on = {"question_id": "q", "skill_ids": ["k"]}
    log = [
        event(action="hint", **on),
        event(correct=False, **on),
        event(correct=True, **on),
        event("t", correct=True, **on),
    ]
    predictions, tracker = run(PRIOR, [log])
    wrong = Tracker().track(event(correct=False, **on))

    assert [p.mastery for p in predictions[:3]] == [wrong.mastery] * 3
    assert predictions[0].p_correct is None
    for kind, name in (Kind.QUESTION, "q"), (Kind.SKILL, "k"):
        sums = sums_of(tracker, kind, name)
        assert (sums["problems"], sums["right"], sums["hints"], sums["attempts"]) == (2, 1, 1, 3)
        assert (sums["tries"].sum(), sums["tries_right"].sum()) == (2, 1)


def test_a_new_tracker_goes_on_from_the_stored_rows():
    log = messy_log(1)
    table, restarted = run(PRIOR, cut(log[:400], 1))[1].table, Tracker()
    restarted.statistics.add(table.scan(*keys.span(keys.SUMS)))
    assert_allclose(
        numbers(restarted.process(log[400:], table, 0).predictions), numbers(run(PRIOR, [log])[0][400:]), atol=1e-6
    )


def test_the_sums_of_partitions_add_up_to_the_totals():
    tracker, tables, added = Tracker(), [MemoryTable(), MemoryTable()], Tracker()
    for batch in cut(messy_log(2), 2):
        for number, table in enumerate(tables):
            table.write(tracker.process([e for e in batch if int(e.student_id[1:]) % 2 == number], table, 0).rows)
    for table in tables:
        added.statistics.add(table.scan(*keys.span(keys.SUMS)))

    slots = added.statistics.slots(tracker.statistics.index.hashes)
    assert_allclose(added.statistics.sums[slots], tracker.statistics.sums[: len(slots)], atol=1e-9)


def test_backfilling_the_training_log_counts_nothing_twice(fitted, training_log):
    seed = Seed.from_bytes(fitted["default"].seed.to_bytes())
    before = sums_of(Tracker(seed=seed), Kind.QUESTION, "q1")["problems"]
    _, tracker = run(PRIOR, [[e for e in training_log if e.event_id]], seed)
    assert sums_of(tracker, Kind.QUESTION, "q1")["problems"] == before > 100

    tracker.track(event("new", question_id="q1", correct=True, event_id=training_log[0].event_id))
    assert sums_of(tracker, Kind.QUESTION, "q1")["problems"] == before + 1


def test_a_damaged_seed_is_refused(fitted):
    with pytest.raises(BadModel, match="damaged"):
        Seed.from_bytes(fitted["default"].seed.to_bytes()[:-9])


class CountingTable(MemoryTable):
    read, asked = 0, ()

    def get(self, wanted):
        self.asked = [*self.asked[-100:], *wanted]
        rows = super().get(wanted)
        self.read += sum(len(row or b"") for row in rows)
        return rows


def test_what_an_event_reads_and_writes_does_not_grow_and_every_old_id_is_known():
    log = [
        event(at=i, event_id=f"e{i}", question_id=f"q{i % 9}", skill_ids=[f"k{i % 5}"], correct=True)
        for i in range(20_001)
    ]
    tracker, table, costs = Tracker(), CountingTable(), []
    for part in log[:200], log[201:20_000]:
        for batch in cut(part, 3):
            table.write(tracker.process(batch, table, 0).rows)
        table.read = 0
        rows = tracker.process([log[log.index(part[-1]) + 1]], table, 0).rows
        costs.append(table.read + sum(len(row or b"") for key, row in rows.items() if key[17:18] != keys.PAGE))
        table.write(rows)

    assert costs[1] < 1.2 * costs[0]
    again = tracker.process(log, table, 0)
    assert (again.rows, again.repeats) == ({}, {i: i + 1 for i in range(len(log))})


@pytest.mark.parametrize("few", [5, 1000])
def test_a_table_in_memory_scans_in_order_between_writes(monkeypatch, few):
    monkeypatch.setattr("mtlkt.table._FEW", few)
    draw, table, expected = random.Random(1), MemoryTable(), {}
    for step in range(100):
        rows = {b"%02d" % draw.randrange(40): draw.choice([None, b"", b"%d" % step]) for _ in range(4)}
        table.write(rows)
        expected = {key: row for key, row in (expected | rows).items() if row is not None}
        if draw.random() < 0.5:
            assert list(table.scan(b"10", b"30")) == sorted(row for row in expected.items() if b"10" <= row[0] < b"30")


def shared_out(log, count):
    """The rows of so many tables, after one tracker has taken them in turns."""
    tracker, tables = Tracker(), [MemoryTable() for _ in range(count)]
    for batch in cut(log, 4):
        for number, table in enumerate(tables):
            table.write(tracker.process([e for e in batch if int(e.student_id[1:]) % count == number], table, 0).rows)
    return [table.rows for table in tables]


@pytest.mark.parametrize("slots", [30, 10_000])
def test_what_is_kept_in_memory_of_the_question_bank_changes_no_row(monkeypatch, slots):
    chance = random.Random(5)
    log = [  # Questions change their skills and templates, and change them back.
        replace(each, skill_ids=each.skill_ids[::-1][:2], template_id=chance.choice([None, "t9"]))
        if chance.random() < 0.2
        else each
        for each in messy_log(5, size=2000, students=9, questions=40)
    ]

    def rows(slots):
        monkeypatch.setattr("mtlkt.shares.SUMS_BYTES", 3 * slots * 128)
        monkeypatch.setattr("mtlkt.shares.TAGS_BYTES", 3 * slots * 8)
        return shared_out(log, 3)

    assert rows(slots) == rows(0)


def test_a_question_that_a_table_has_met_is_not_read_again_unless_the_event_tells_of_it():
    tracker, table = Tracker(), CountingTable()

    def tables_read(**fields):
        table.asked = []
        table.write(tracker.process([event(question_id="q", correct=False, **fields)], table, 0).rows)
        return {key[:1] for key in table.asked} - {keys.STUDENTS}

    assert tables_read(skill_ids=["k"]) == {keys.SUMS, keys.QUESTIONS}
    assert tables_read(skill_ids=["k"]) == set()
    assert tables_read(skill_ids=["k"], answer="7") == {keys.QUESTIONS}
    assert tables_read(skill_ids=["other"]) == {keys.SUMS, keys.QUESTIONS}


def test_a_notebook_that_is_interrupted_counts_the_batch_once_when_it_is_sent_again(monkeypatch):
    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    log = messy_log(7)
    expected, clean = run(PRIOR, [log[:5], log[5:]])
    tracker = run(PRIOR, [log[:5]])[1]
    monkeypatch.setattr(tracker.table, "write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tracker.track_many(log[5:])
    assert tracker.track_many(log[5:]) == expected[5:]
    assert tracker.table.rows == clean.table.rows


def test_a_count_goes_on_past_what_fits_in_memory():
    tracker = Tracker()
    for start in range(0, 70_000, 3500):
        tracker.track_many(event(str(n % 50), skill_ids=["k"], correct=True) for n in range(start, start + 3500))
    (row,) = tracker.table.get([keys.SUMS + keys.packed(hash_id(Kind.SKILL, "k"))])
    assert np.frombuffer(row, SUMS)[["problems", "right"]].item() == (70_000, 70_000)


def test_the_memory_for_the_question_bank_is_shared_out_among_the_tables(monkeypatch):
    monkeypatch.setattr("mtlkt.shares.TAGS_BYTES", 800)
    shares, first, second = Shares(), MemoryTable(), MemoryTable()
    shares.of(first, 1000).tags[:] = np.arange(100)
    assert shares.of(second, 1000).tags.tolist() == [0] * 50
    assert shares.of(first, 1000).tags.tolist() == list(range(50))
    shares.forget(second)
    assert shares.of(first, 1000).tags.tolist() == list(range(50)) + [0] * 50
