"""Erasure on the embedded engine, through backups, rebuilds and the trainer's cache."""

import os
import shutil
import threading
import time

import pytest
from typer.testing import CliRunner

from mtlkt import MtlktError, keys
from mtlkt.events import to_event
from streams.cli import build
from streams.embedded.erasing import erase_from_folder
from streams.embedded.log_source import EmbeddedLog
from streams.embedded.replay import open_replay
from streams.embedded.retraining import cache_folder
from streams.embedded.state import State
from streams.erasure import ERASED, Ledger
from streams.log_records import decode_log_record
from streams.purging import Purger
from streams.rocks import RocksTable
from tests.api.services import answer, path, secret
from tests.api.traces import GONE, KEPT, files_with, lessons_of
from tests.support.serving import wait_for
from trainer.periodic.cache import LogCache
from trainer.store import ModelStore


def mtlkt(*arguments):
    done = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def track(state, events, models="models"):
    with open_replay(ModelStore(models), state) as replay:
        return replay.track(list(map(to_event, events))).predictions


def contents(folder):
    """Its students by the log, and the rows that are theirs or their classes'."""
    with State.snapshot(folder) as state:
        logged = [decode_log_record(entry.record).event.student_id for entry in state.log.after()]
        assert state.log.events == len(logged)
        own = (keys.STUDENTS, keys.TIMERS, keys.CLASSES, keys.MEMBERS, keys.AT_RISK)
        return set(logged), {
            key: len(row) if key[:1] == keys.STUDENTS else row
            for key, row in state.tracker_rows()
            if key.startswith(own)
        }


@pytest.fixture
def state(tmp_path, monkeypatch):
    """Two students, a backup of both, and a trainer's cache."""
    monkeypatch.chdir(tmp_path)
    track(tmp_path / "state", lessons_of(GONE) + lessons_of(KEPT))
    mtlkt("backup", "backups/older.zip")
    LogCache(cache_folder(tmp_path / "state")).catch_up(EmbeddedLog(tmp_path / "state"))
    return tmp_path / "state"


def test_after_erase_no_stored_file_has_a_trace_of_the_id(state):
    assert files_with(GONE, state)
    assert f"erased, with {len(lessons_of(GONE))} events" in mtlkt("erase", GONE)
    assert not files_with(GONE, state, state.parent / "models")
    assert not files_with(keys.student_digest(GONE), cache_folder(state))
    assert files_with(KEPT, state)
    students, rows = contents(state)
    assert students == {KEPT}
    assert not [key for key in rows if keys.student_digest(GONE) in key]
    assert "not known here" in mtlkt("erase", GONE)


def test_a_training_round_that_was_reading_meanwhile_loses_the_student_too(state):
    elsewhere = LogCache(state.parent / "another cache")
    elsewhere.catch_up(EmbeddedLog(state))
    mtlkt("erase", GONE)
    elsewhere.catch_up(EmbeddedLog(state))
    assert elsewhere.sample(10**6).students == 1


@pytest.mark.parametrize(
    "command",
    [
        "restore backups/older.zip --state new",
        "rebuild --from-backup backups/older.zip --to-state new",
        "rebuild --from-state state --to-state new",
    ],
)
def test_neither_an_older_backup_nor_a_rebuild_brings_the_student_back(state, command):
    mtlkt("erase", GONE)
    expected = contents(state)
    if "backup" in command:
        shutil.rmtree(state)
    assert f"{len(lessons_of(KEPT))} events" in mtlkt(*command.split())
    assert contents(state.parent / "new") == expected
    assert not files_with(GONE, state.parent / "new")


@pytest.mark.parametrize(
    "command",
    [
        ("erase", GONE),
        ("restore", "backups/older.zip", "--state", "new"),
        ("rebuild", "--from-state", "state", "--to-state", "new"),
    ],
)
def test_a_mistyped_store_is_refused_before_anything_is_done(state, command):
    with pytest.raises(MtlktError, match="there is no model store at"):
        mtlkt(*command, "--models", "modles")
    assert contents(state)[0] == {GONE, KEPT}
    assert not {"modles", "new"} & {path.name for path in state.parent.iterdir()}


def test_an_engine_erases_what_a_restore_without_the_ledger_let_through(state):
    mtlkt("erase", GONE)
    (state.parent / "another").mkdir()
    mtlkt("restore", "backups/older.zip", "--state", "new", "--models", "another")
    assert contents(state.parent / "new")[0] == {GONE, KEPT}
    track(state.parent / "new", [])
    assert contents(state.parent / "new") == contents(state)


def test_an_erasure_that_missed_the_ledger_is_added_at_the_next_start(state):
    (state.parent / "unmounted").symlink_to("nowhere")
    (receipt,) = erase_from_folder(state, ModelStore("unmounted"), [GONE])
    assert (receipt.in_ledger, contents(state)[0]) == (False, {KEPT})
    track(state, [])
    with State.snapshot(state) as snapshot:
        assert list(Ledger(ModelStore("models"), snapshot.identity().lineage).times) == [keys.student_digest(GONE)]


def test_a_student_who_comes_back_starts_anew_and_is_kept(state):
    mtlkt("erase", GONE)
    time.sleep(0.002)
    assert track(state, lessons_of(GONE)[:1])[0].sequence == 1
    mtlkt("backup", "backups/newer.zip")
    mtlkt("restore", "backups/newer.zip", "--state", "new")
    assert track(state.parent / "new", [answer(GONE)])[0].sequence == 2


def test_another_state_on_the_same_model_store_keeps_its_own_student_of_that_id(state):
    track(state.parent / "other school", [answer(GONE)])
    mtlkt("erase", GONE)
    assert track(state.parent / "other school", [answer(GONE)])[0].sequence == 2


def test_a_purge_that_is_cut_short_by_closing_is_still_due(tmp_path):
    with RocksTable(tmp_path, durable=False) as table:
        for _ in range(3):
            table.write({os.urandom(8): os.urandom(2000) for _ in range(5000)} | {b"row": GONE.encode()})
            table.flush()
        table.write({b"row": None, ERASED: b"an erasure"})
        Purger(table).tick()
        time.sleep(0.01)
    wait_for(lambda: "purge" not in {thread.name for thread in threading.enumerate()})
    with RocksTable(tmp_path, durable=False) as table:
        assert table.get([b"row", ERASED]) == [None, b"an erasure"]
        Purger(table).purge_now()
    assert not files_with(GONE, tmp_path)


def test_a_running_service_erases_at_once_and_purges_by_itself(embedded, models, monkeypatch):
    odd, folder = f"{GONE}/..", embedded.folder / "state"
    embedded.send(lessons_of(odd))
    LogCache(cache_folder(folder)).catch_up(EmbeddedLog(folder))
    assert odd in embedded.client.get("/v1/at-risk", params={"class_id": "leavers"}).text

    with pytest.raises(MtlktError, match=r"is being served.*--url"):
        mtlkt("erase", odd, "--state", folder, "--models", models)
    monkeypatch.setenv("MTLKT_TOKEN", secret("write"))
    with pytest.raises(MtlktError, match="lacks the scope admin"):
        mtlkt("erase", odd, "--url", embedded.client.base_url)
    monkeypatch.setenv("MTLKT_TOKEN", secret("admin"))
    assert "erased, with" in mtlkt("erase", odd, "--url", embedded.client.base_url)

    assert embedded.client.get(path("students", odd)).status_code == 404
    assert embedded.client.get("/v1/classes/leavers").status_code == 404
    assert odd not in embedded.client.get("/v1/at-risk", params={"limit": 1000}).text
    assert not files_with(keys.student_digest(odd), cache_folder(folder))
    wait_for(lambda: not files_with(GONE, embedded.folder, models), 120)
