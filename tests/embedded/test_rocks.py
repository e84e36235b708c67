import random
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from streams import frozen_folder, rocks
from streams.rocks import Family, RocksTable, StorageError
from tests.support.serving import wait_for

WRITER = """
import sys
from itertools import count
from pathlib import Path
from streams.rocks import RocksTable

table = RocksTable(Path(sys.argv[1]), durable=True, families=["other"])
for number in count(1):
    key = number.to_bytes(8, "big")
    table.write({key: b"x"}, other={key: b"y"})
    if number % 40 == 0:
        table.flush()
    if number == 1:
        Path(sys.argv[1], "ready").touch()
"""


def test_a_scan_has_its_start_and_not_its_stop(tmp_path):
    with RocksTable(tmp_path, durable=False) as table:
        table.write({b"a": b"1", b"b": b"", b"b\xff": b"3", b"bb": b"4", b"c": b"5"})
        table.write([(b"bb", None)])
        assert list(table.scan(b"b", b"c")) == [(b"b", b""), (b"b\xff", b"3")]
        assert table.get([b"c", b"bb"]) == [b"5", None]


def damage(folder):
    (file,) = folder.glob("*.sst")
    with file.open("r+b") as content:
        content.seek(200_000)
        content.write(b"damage")


def test_a_damaged_block_is_an_error_and_not_the_end_of_a_scan(tmp_path):
    with RocksTable(tmp_path, durable=False) as table:
        table.write({b"%05d" % number: b"x" * 100 for number in range(5000)})
    damage(tmp_path)
    with RocksTable(tmp_path, durable=False) as table, pytest.raises(StorageError, match="checksum"):
        list(table.scan())


def test_a_snapshot_has_every_commit_up_to_one_while_the_writer_flushes_and_compacts(tmp_path):
    writer = subprocess.Popen([sys.executable, "-c", WRITER, tmp_path])
    sizes = set()

    def look():
        with RocksTable(tmp_path, durable=False, families=["other"], read_only=True) as table:
            main, other = ([int.from_bytes(key) for key, _ in rows.scan()] for rows in (table, table.families["other"]))
        assert main == other == list(range(1, len(main) + 1))
        sizes.add(len(main))
        return len(sizes) == 25

    try:
        wait_for((tmp_path / "ready").exists)
        wait_for(look)
    finally:
        writer.kill()
        writer.wait()


@pytest.mark.parametrize(("module", "step"), [(frozen_folder, "data_files"), (rocks, "Rdict")])
def test_a_snapshot_misses_nothing_when_every_file_is_replaced_as_it_opens(tmp_path, monkeypatch, module, step):
    with RocksTable(tmp_path, durable=True) as writer:
        writer.write({b"flushed": b"1"})
        writer.flush()
        writer.write({b"logged": b"2"})
        real = getattr(module, step)

        def after_the_writer(*arguments):
            monkeypatch.undo()
            assert writer.rewrite_files()
            return real(*arguments)

        monkeypatch.setattr(module, step, after_the_writer)
        with RocksTable(tmp_path, durable=False, read_only=True) as snapshot:
            assert getattr(module, step) is real
            assert dict(snapshot.scan()) == {b"flushed": b"1", b"logged": b"2"}


def test_a_snapshot_of_a_folder_with_a_lost_file_names_it(tmp_path):
    with RocksTable(tmp_path, durable=False) as table:
        table.write({b"a": b"1"})
    (file,) = tmp_path.glob("*.sst")
    file.unlink()
    with pytest.raises(StorageError, match=f"cannot open {tmp_path}: .*{file}"):
        RocksTable(tmp_path, durable=False, read_only=True)


def test_many_keys_come_back_in_the_order_asked_and_damage_among_them_is_an_error(tmp_path):
    rows = {b"%05d" % number: b"%d" % number * 30 for number in range(0, 9000, 2)}
    asked = [b"%05d" % number for number in random.Random(1).choices(range(9000), k=5001)]
    with RocksTable(tmp_path, durable=False) as table:
        table.write(rows)
        assert table.get(asked) == list(map(rows.get, asked))
    damage(tmp_path)
    with RocksTable(tmp_path, durable=False) as table, pytest.raises(StorageError, match="checksum"):
        table.get(asked)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_no_reader_is_left_running_when_one_fails(tmp_path, error):
    running = []

    def get(keys):
        running.append(keys)
        time.sleep(0.3 if keys[0] else 0.1)
        running.remove(keys)
        raise error

    with pytest.raises((StorageError, KeyboardInterrupt)):
        Family(tmp_path, SimpleNamespace(get=get)).get([b"a" * number for number in range(1000)])
    assert running == []
