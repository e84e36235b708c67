import shutil
import stat
import threading
from zipfile import ZipFile

import pytest
from msgspec.structs import replace

from mtlkt import MtlktError, keys
from mtlkt.events import BATCH_EVENTS
from streams.embedded.log_source import EmbeddedLog
from streams.embedded.state import State
from streams.identity import UNFINISHED
from tests.embedded.interrupting import interrupted
from tests.embedded.shared import NOW, answer, engine_in, in_parts, logged, mtlkt, school, uninterrupted
from tests.support.serving import post, serving, wait_for

EVENTS = school(students=40)


@pytest.fixture
def old(tmp_path):
    """Cut into batches as a rebuild cuts it, so that even the pages of ids and the last bits of the sums agree."""
    with engine_in(tmp_path / "old") as engine:
        for second, part in enumerate(in_parts(EVENTS, BATCH_EVENTS)):
            engine.track(part, NOW + second)
    return tmp_path / "old"


def contents(folder):
    with State.snapshot(folder) as state:
        return state.identity(), list(state.tracker_rows()), list(state.log.after())


def test_a_restore_and_a_rebuild_give_the_same_bytes(old, tmp_path):
    file = tmp_path / "backups/one.zip"
    mtlkt("backup", file, "--state", old)
    mtlkt("restore", file, "--state", tmp_path / "restored")
    mtlkt("rebuild", "--from-state", old, "--to-state", tmp_path / "rebuilt")
    mtlkt("rebuild", "--from-backup", file, "--to-state", tmp_path / "both")
    for name in ("restored", "rebuilt", "both"):
        assert contents(tmp_path / name) == contents(old)
        assert EmbeddedLog(tmp_path / name).origin() != EmbeddedLog(old).origin()
        with engine_in(tmp_path / name) as engine:
            assert engine.track(EVENTS[:50], NOW).predictions == uninterrupted(EVENTS[:50])  # Repeats.
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_rebuild_closes_no_episode_twice(old, tmp_path):
    def close_all(folder):
        with engine_in(folder) as engine:
            while engine.close_absent(NOW + 86_400) is not None:
                pass

    close_all(old)
    assert len(logged(old)) > len(EVENTS)
    mtlkt("rebuild", "--from-state", old, "--to-state", tmp_path / "new")
    close_all(tmp_path / "new")
    assert logged(tmp_path / "new") == logged(old)


def test_a_rebuilt_state_goes_on_as_the_old_would_have_however_that_was_cut(tmp_path):
    with engine_in(tmp_path / "old") as engine:
        for part in in_parts(EVENTS[:3000], 70):
            engine.track(part, NOW)
    mtlkt("rebuild", "--from-state", tmp_path / "old", "--to-state", tmp_path / "new")
    with engine_in(tmp_path / "old") as before, engine_in(tmp_path / "new") as after:
        assert after.track(EVENTS, NOW) == before.track(EVENTS, NOW)


def test_a_backup_taken_while_events_arrive_is_the_state_after_one_request(tmp_path):
    answered, enough = [], threading.Event()

    def send():
        for request in in_parts(EVENTS, 7):
            answered.append(post(service.client, request).raise_for_status())
            if enough.wait(0.01):
                return

    with serving(tmp_path) as service:
        sender = threading.Thread(target=send)
        sender.start()
        before = 7 * wait_for(lambda: len(answered) > 20 and len(answered))
        mtlkt("backup", tmp_path / "one.zip", "--state", tmp_path / "state")
        enough.set()
        sender.join()
        with pytest.raises(MtlktError, match="in use"):
            mtlkt("rebuild", "--from-state", tmp_path / "state", "--to-state", tmp_path / "new")
    mtlkt("restore", tmp_path / "one.zip", "--state", tmp_path / "new")
    kept = len(logged(tmp_path / "new"))
    assert (kept >= before, kept % 7) == (True, 0)
    with engine_in(tmp_path / "new") as engine:
        assert engine.track(EVENTS, NOW).predictions == uninterrupted(EVENTS)


@pytest.mark.parametrize(("command", "step"), [("restore", "begin"), ("restore", "add_rows"), ("rebuild", "add_log")])
def test_an_interrupted_target_is_not_served_and_a_second_run_completes_it(old, tmp_path, command, step):
    file, new = tmp_path / "one.zip", tmp_path / "new"
    mtlkt("backup", file, "--state", old)
    arguments = (file, "--state", new) if command == "restore" else ("--from-state", old, "--to-state", new)
    interrupted(f"streams.recovery.folder.FolderTarget.{step}", 1, command, *arguments)
    with pytest.raises(MtlktError, match="has not finished"), engine_in(new):
        pass
    with pytest.raises(MtlktError, match="has not finished"):
        mtlkt("backup", file, "--state", new)
    mtlkt(command, *arguments)
    assert contents(new) == contents(old)


def test_a_second_run_keeps_nothing_of_the_first(old, tmp_path):
    with engine_in(old) as engine:
        engine.storage.table.write(
            {UNFINISHED: b"1"}
        )  # As if it were the target of a restore that died at its very end.
    with engine_in(tmp_path / "small") as engine:
        engine.track([answer("ada", 0)], NOW)
    mtlkt("rebuild", "--from-state", tmp_path / "small", "--to-state", old)
    assert contents(old) == contents(tmp_path / "small")


def test_an_interrupted_backup_leaves_the_last_one_whole(old, tmp_path):
    file = tmp_path / "one.zip"
    mtlkt("backup", file, "--state", old)
    before = file.read_bytes()
    interrupted("streams.recovery.archive.ArchiveTarget.add_log", 1, "backup", file, "--state", old)
    assert file.read_bytes() == before


@pytest.mark.parametrize("damage", ["cut short", "changed", "a part missing", "text", "a password"])
def test_a_damaged_backup_is_refused_before_anything_is_written(old, tmp_path, damage):
    file = tmp_path / "one.zip"
    mtlkt("backup", file, "--state", old)
    whole = file.read_bytes()
    if damage == "a part missing":
        with ZipFile(file) as archive:
            members = {name: archive.read(name) for name in archive.namelist() if not name.startswith("state/")}
        with ZipFile(file, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    elif damage == "a password":
        flags = whole.rindex(b"PK\x01\x02") + 8  # Of the last member, in the directory.
        file.write_bytes(whole[:flags] + b"\x01" + whole[flags + 1 :])
    else:
        changed = whole[:50_000] + b"damage" + whole[50_006:]
        file.write_bytes({"cut short": whole[:-100], "changed": changed, "text": b"a,b\n"}[damage])
    with pytest.raises(MtlktError, match="not a backup, or is damaged"):
        mtlkt("restore", file, "--state", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_backup_that_was_unzipped_and_zipped_again_is_restored(old, tmp_path):
    mtlkt("backup", tmp_path / "one.zip", "--state", old)
    shutil.unpack_archive(tmp_path / "one.zip", tmp_path / "files")
    mtlkt("restore", shutil.make_archive(tmp_path / "two", "zip", tmp_path / "files"), "--state", tmp_path / "new")
    assert contents(tmp_path / "new") == contents(old)


@pytest.mark.parametrize("command", ["restore one.zip --state new", "rebuild --from-backup one.zip --to-state new"])
def test_a_store_that_is_empty_is_pointed_out(old, tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    mtlkt("backup", "one.zip", "--state", old)
    (tmp_path / "typo").mkdir()
    mtlkt(*command.split(), "--models", "typo")
    warning = "typo has no model in use. If it is not the service's --models, erased students may be back"
    assert warning in capsys.readouterr().err


def test_nothing_is_written_over_a_state_or_another_file(old, tmp_path):
    before, notes = contents(old), tmp_path / "notes.txt"
    notes.write_text("mine")
    mtlkt("backup", tmp_path / "one.zip", "--state", old)
    for words, *arguments in (
        ("already holds", "restore", tmp_path / "one.zip", "--state", old),
        ("give a new", "rebuild", "--from-state", old, "--to-state", old),
        ("is not replaced", "backup", notes, "--state", old),
        ("holds no state", "backup", tmp_path / "one.zip", "--state", tmp_path / "mistyped"),
    ):
        with pytest.raises(MtlktError, match=words):
            mtlkt(*arguments)
    assert (contents(old), notes.read_text()) == (before, "mine")
    assert {path.name for path in tmp_path.iterdir()} == {"old", "one.zip", "notes.txt"}


def test_a_state_of_another_format_can_be_rebuilt_but_not_restored(old, tmp_path):
    before = contents(old)
    with State.open(old) as state:
        rows = replace(state.identity(), format=keys.STATE_FORMAT - 1).rows()
        state.table.write({key: b"unreadable" for key, _ in state.tracker_rows()} | rows)
    mtlkt("backup", tmp_path / "one.zip", "--state", old)
    with pytest.raises(MtlktError, match="`mtlkt rebuild`"):
        mtlkt("restore", tmp_path / "one.zip", "--state", tmp_path / "new")
    mtlkt("rebuild", "--from-backup", tmp_path / "one.zip", "--to-state", tmp_path / "new")
    assert contents(tmp_path / "new") == before


def test_a_log_with_a_gap_is_not_rebuilt(old, tmp_path):
    with State.open(old) as state:
        state.table.write({}, log={(1).to_bytes(8): None})
    with pytest.raises(MtlktError, match="gap"):
        mtlkt("rebuild", "--from-state", old, "--to-state", tmp_path / "new")
