"""The rows in front of RocksDB, against a plain dictionary."""

import random

import pytest

from streams import buffer
from streams.buffer import BufferedTable
from streams.rocks import RocksTable, StorageError

KEYS = [b"%03d" % number for number in range(120)]


@pytest.mark.parametrize(("memory_bytes", "most_waiting"), [(10**9, 10**9), (10**9, 25), (8_000, 10**9), (0, 0)])
@pytest.mark.parametrize("at_first", [{}, dict.fromkeys(KEYS[::3], b"old")], ids=["empty", "filled"])
def test_it_reads_as_a_dictionary_and_the_disk_holds_the_rows_after_some_whole_write(
    tmp_path, monkeypatch, memory_bytes, most_waiting, at_first
):
    draw, histories = random.Random(1), [at_first]
    with RocksTable(tmp_path, durable=False) as disk:
        disk.write(at_first)
        monkeypatch.setattr(buffer, "MOST_WAITING", most_waiting)
        table = BufferedTable(disk, memory_bytes)
        for step in range(200):
            rows = {key: draw.choice([None, b"", draw.randbytes(90)]) for key in draw.sample(KEYS, 6)}
            table.write(rows)
            histories.append({key: row for key, row in (histories[-1] | rows).items() if row is not None})
            asked = draw.choices(KEYS, k=10)
            assert table.get(asked) == [histories[-1].get(key) for key in asked]
            assert dict(disk.scan()) in histories
            if step % 40 == 39:
                assert list(table.scan(b"", b"\xff")) == sorted(histories[-1].items())


def test_no_more_than_its_limits_wait_for_the_disk(tmp_path, monkeypatch):
    for name, (memory_bytes, most_waiting) in {"rows": (10**9, 10), "bytes": (11_000, 10**9)}.items():
        with RocksTable(tmp_path / name, durable=False) as disk:
            monkeypatch.setattr(buffer, "MOST_WAITING", most_waiting)
            table = BufferedTable(disk, memory_bytes)
            table.write({KEYS[0]: bytes(1000)})
            assert not list(disk.scan())
            for written, key in enumerate(KEYS, 1):
                table.write({key: bytes(1000)})
                assert written - len(list(disk.scan())) <= 10


def test_rows_still_wait_after_the_disk_refused_them(tmp_path):
    with RocksTable(tmp_path / "table", durable=False) as disk:
        table = BufferedTable(disk, 10**9)
        table.write({b"row": b"1"})
        (tmp_path / "table").rename(tmp_path / "away")
        with pytest.raises(StorageError):
            table.scan(b"", b"\xff")
        (tmp_path / "away").rename(tmp_path / "table")
        assert list(table.scan(b"", b"\xff")) == [(b"row", b"1")]
