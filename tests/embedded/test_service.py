import asyncio
import shutil
import signal
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from streams.embedded import service as service_module
from streams.embedded.service import Service
from streams.engine import Overloaded, Unavailable
from streams.model_watch import ModelWatch
from streams.rocks import StorageError
from tests.embedded.shared import NOW, START, answer, engine_in, logged, school
from tests.support.serving import post, run_mtlkt, serving
from trainer.store import ModelStore

HOUR, DAY = 3600, 86_400


@pytest.fixture(autouse=True)
def quick_timer(monkeypatch):
    monkeypatch.setattr(service_module, "ABSENCE_CHECK_SECONDS", 0.001)


class Clock:
    def __init__(self, now):
        self.now, self.readings = now, 0

    def __call__(self):
        self.readings += 1
        return self.now

    async def move_to(self, now):
        """Returns once the service has looked for absence at that time."""
        self.now, seen = now, self.readings
        while self.readings < seen + 3:
            await asyncio.sleep(0.001)


@asynccontextmanager
async def running(folder, clock=lambda: NOW):
    with engine_in(folder) as engine:
        service = Service(engine, ModelWatch(ModelStore(folder / "models")), clock)
        task = asyncio.ensure_future(service.run())
        try:
            yield service, task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


def outcomes(folder):
    return [(alert.student_id, alert.outcome) for record in logged(folder) for alert in record.alerts]


def test_requests_that_wait_together_share_a_commit_and_each_gets_its_own_answers(tmp_path):
    requests = [[answer(f"s{size}", number) for number in range(size)] for size in (1, 3, 2)]
    ticking = iter(range(int(NOW), int(NOW) + 10**6))

    async def scenario():
        async with running(tmp_path, lambda: next(ticking)) as (service, _):
            return await asyncio.gather(*map(service.submit, requests))

    replies = asyncio.run(scenario())
    assert len({record.arrived for record in logged(tmp_path)}) == 1
    assert [[one.student_id for one in reply.predictions] for reply in replies] == [["s1"], ["s3"] * 3, ["s2"] * 2]
    assert [[alert.outcome for alert in reply.alerts] for reply in replies] == [[], ["mastered"], []]


def test_absence_ends_an_episode_once_with_no_further_event_and_after_a_restart(tmp_path):
    clock = Clock(START.timestamp())

    async def scenario():
        async with running(tmp_path, clock) as (service, _):
            await service.submit([answer("ada", 0, correct=False)])
            await clock.move_to(START.timestamp() + 7 * DAY - 60)
        assert outcomes(tmp_path) == []
        for late in (60, DAY):
            async with running(tmp_path, clock):
                await clock.move_to(START.timestamp() + 7 * DAY + late)
            assert outcomes(tmp_path) == [("ada", "stopout")]

    asyncio.run(scenario())
    assert [record.event.action for record in logged(tmp_path)] == ["answer", "close"]


def test_a_backfill_is_not_closed_until_it_has_been_quiet_for_an_hour(tmp_path):
    clock = Clock(NOW)

    async def scenario():
        async with running(tmp_path, clock) as (service, _):
            await service.submit([answer("ada", 0), answer("bo", 0)])
            await clock.move_to(NOW + HOUR - 60)
            await service.submit([answer("ada", 1), answer("ada", 2)])
            await clock.move_to(NOW + 3 * HOUR)

    asyncio.run(scenario())
    assert outcomes(tmp_path) == [("ada", "mastered"), ("bo", "stopout")]


def test_past_the_limit_a_request_is_turned_away_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(service_module, "MAX_WAITING_EVENTS", 100)
    events = school()

    async def scenario():
        async with running(tmp_path) as (service, _):
            both = service.submit(events[:60]), service.submit(events[60:120])
            _, refused = await asyncio.gather(*both, return_exceptions=True)
            assert isinstance(refused, Overloaded)
            assert len(logged(tmp_path)) == 60
            await service.submit(events[60:120])

    asyncio.run(scenario())
    assert [record.event for record in logged(tmp_path)] == events[:120]


def test_a_failed_commit_stops_the_service_and_tells_all_who_wait(tmp_path):
    def fail(*_, **__):
        raise StorageError("no space")

    async def scenario():
        async with running(tmp_path) as (service, task):
            service.engine.storage.table.write = fail
            both = service.submit([answer("ada", 0)]), service.submit([answer("bo", 0)])
            assert list(map(type, await asyncio.gather(*both, return_exceptions=True))) == [Unavailable] * 2
            with pytest.raises(StorageError):
                await task
            with pytest.raises(Unavailable):
                await service.submit([answer("cy", 0)])

    asyncio.run(scenario())
    assert logged(tmp_path) == []


def test_a_deleted_state_folder_stops_the_service_and_spoils_no_restore(tmp_path):
    event = {"student_id": "s", "question_id": "q", "correct": True}
    with serving(tmp_path, "--train-every", "off") as served:
        post(served.client, [event])
        assert run_mtlkt(tmp_path, "backup", "backup.zip", "--state", "state").returncode == 0
        served.process.send_signal(signal.SIGSTOP)  # So that it notices only after the restore.
        shutil.rmtree(tmp_path / "state")
        assert run_mtlkt(tmp_path, "restore", "backup.zip", "--state", "state").returncode == 0
        restored = {path: path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()}
        served.process.send_signal(signal.SIGCONT)
        with suppress(httpx.TransportError):
            assert post(served.client, [event]).status_code == 503
        assert served.process.wait(60) == 1
    assert "deleted or replaced while in use" in served.output.read_text()
    assert {path: path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()} == restored
