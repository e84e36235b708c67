from types import SimpleNamespace

import pytest
import typer

from mtlkt.errors import MtlktError
from streams.commands._options import parse_interval
from trainer.periodic import schedule
from trainer.periodic.rounds import Round


class Stop(BaseException):
    pass


def timeline(monkeypatch, outcomes, trained, until=1000, lasts=0):
    """When each round and each look began, with rounds every 300 seconds and looks every 100."""
    clock, seen, outcomes = SimpleNamespace(now=0), {}, iter(outcomes)

    def sleep(seconds):
        clock.now += seconds
        if clock.now >= until:
            raise Stop

    def one_round():
        seen[clock.now] = "round"
        clock.now += lasts
        if isinstance(outcome := next(outcomes, "refused"), Exception):
            raise outcome
        return Round(outcome, "")

    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    trainer = SimpleNamespace(
        round=one_round,
        catch_up=lambda: seen.update({clock.now: "look"}),
        store=SimpleNamespace(current=lambda: trained),
    )
    with pytest.raises(Stop):
        schedule.train_every(trainer, 300, 100, lambda result: None)
    return [[at for at, what in seen.items() if what == kind] for kind in ("round", "look")]


def test_rounds_keep_their_pace_with_looks_between(monkeypatch):
    assert timeline(monkeypatch, ["skipped", "promoted"], "v", 700, lasts=50) == [[0, 300, 600], [150, 250, 450, 550]]


def test_a_slow_round_delays_the_next_and_none_is_made_up(monkeypatch):
    assert timeline(monkeypatch, [], "v", lasts=400) == [[0, 400, 800], []]


def test_the_first_version_does_not_wait_a_whole_interval(monkeypatch):
    assert timeline(monkeypatch, ["skipped", "skipped", "refused"], None)[0] == [0, 100, 200, 500, 800]


def test_a_failure_is_logged_and_the_rounds_go_on(monkeypatch, caplog):
    rounds, _ = timeline(monkeypatch, [MtlktError("Kafka is away"), MemoryError()], "v")
    assert rounds == [0, 100, 400, 700]
    assert [bool(record.exc_info) for record in caplog.records] == [False, True]


def test_intervals():
    assert [parse_interval(text) for text in ("90s", "30m", "1.5h", "7d", "off")] == [90, 1800, 5400, 604_800, 0]
    for wrong in "5", "-1h", "0s", "1 week", "nanh", "9999d":
        with pytest.raises(typer.BadParameter):
            parse_interval(wrong)
