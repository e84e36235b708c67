import bz2
import gzip
import json
import lzma
import zipfile

import polars as pl
import pytest

from mtlkt.errors import MtlktError
from tests.logs.reading import FIXTURES, read, utc
from trainer.logs import open_log, read_log
from trainer.logs.source import zstd

TIDY = FIXTURES / "tidy.csv"
HEADER = "student_id,question_id,skill_ids,correct,timestamp,response_ms\n"


def test_every_field_is_read_and_ids_stay_text():
    assert read(TIDY).pick("student_id", "action", "skill_ids", "correct", "timestamp", "class_id", "response_ms") == [
        ("007", "answer", ("fractions",), True, utc(2024, 3, 4, 9, 0, 0), "7B", 1520.5),
        ("7", "answer", ("fractions",), False, utc(2024, 3, 4, 9, 0, 30), "7B", 30250),
        ("7", "hint", ("fractions",), None, utc(2024, 3, 4, 9, 1, 0), "7B", None),
        ("007", "answer", ("ratios", "sums, long"), False, utc(2024, 3, 14, 13, 5, 0), "7B", 980),
        ("zoë", "answer", ("ratios",), True, utc(2024, 3, 21, 10, 15, 45), "8A", 4100.25),
    ]


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compression_is_known_by_content(save, module):
    assert read_log(save(module.compress(TIDY.read_bytes()), ".data")) == read_log(TIDY)


def test_a_zip_archive_and_a_folder_are_read_file_by_file(tmp_path):
    header, *rows = TIDY.read_bytes().splitlines(keepends=True)
    (folder := tmp_path / "logs").mkdir()
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for name, part in (("a.csv", rows[:2]), ("b.csv", rows[2:])):
            archive.writestr(name, header + b"".join(part))
            (folder / name).write_bytes(header + b"".join(part))
    (folder / ".ipynb_checkpoints").mkdir()
    (folder / ".ipynb_checkpoints/a-checkpoint.csv").write_bytes(header + rows[0])
    assert read_log(tmp_path / "logs.zip") == read_log(folder) == read_log(TIDY)


def test_parquet_with_its_own_types(tmp_path):
    columns = {"student_id": [1, 2], "question_id": [10.0, float("nan")], "skill_ids": [[3, 4], [5]]}
    columns |= {"correct": [True, False], "timestamp": [utc(2024, 1, 2), None]}
    pl.DataFrame(columns).write_parquet(tmp_path / "log.parquet")
    assert read(tmp_path / "log.parquet").pick(*columns) == [
        ("1", "10", ("3", "4"), True, utc(2024, 1, 2)),
        ("2", None, ("5",), False, None),
    ]


@pytest.mark.parametrize(
    ("row", "field", "reason"),
    [
        (",q,s,1,,", "student_id", "required"),
        ("x" * 513 + ",q,s,1,,", "student_id", "512"),
        ("a,,,1,,", "question_id", "give a question_id or skill_ids"),
        ("a,q," + "|".join(map(str, range(17))) + ",1,,", "skill_ids", "16"),
        ("a,q,s,,,", "correct", "true or false"),
        ("a,q,s,maybe,,", "correct", "'maybe'"),
        ("a,q,s,0.5,,", "correct", "--pass-mark"),
        ("a,q,s,1,yesterday,", "timestamp", "'yesterday'"),
        ("a,q,s,1,45000,", "timestamp", "not a date"),
        ("a,q,s,1,2024-02-30T00:00:00Z,", "timestamp", "not a date"),
        ("a,q,s,1,2999-01-01T00:00:00Z,", "timestamp", "ahead"),
        ("a,q,s,1,1969-01-01T00:00:00Z,", "timestamp", "1970"),
        ("a,q,s,1,,-5", "response_ms", ">= 0"),
        ("a,q,s,1,,inf", "response_ms", "not a number"),
        ("1.23457E+11,q,s,1,,", "student_id", "rounded"),
        ("a,q,s,1,,5,surplus", None, "7 cells"),
        ('a,"q,s,1,,', None, "quote"),
        pytest.param("a," + "x" * 3_000_000, None, "cell", id="huge"),
    ],
)
def test_a_bad_row_alone_is_refused_with_its_line(save, row, field, reason):
    log = read(save(f"{HEADER}a,1,s,1,2024-01-01T00:00:00Z,\n\n{row}\na,2,s,0,2024-01-02T00:00:00Z,\n"))
    assert log.pick("question_id") == ["1", "2"]
    assert log.refused == [(4, field)]
    assert reason in log.refusals[0].reason
    assert (log.summary.refused, log.summary.events, log.summary.reordered) == (1, 2, False)
    assert log.summary.latest == utc(2024, 1, 2)


@pytest.mark.parametrize("stray", ["", '5" nail'])
def test_line_numbers_count_the_lines_inside_cells_across_blocks(save, small_pieces, stray):
    small_pieces()
    rows = [f'a,{n}{stray},{"bad" if n % 70 == 69 else 1},"one\ntwo\nthree"\n' for n in range(200)]
    log = read(save("student_id,question_id,correct,answer\n" + "".join(rows)))
    assert log.refused == [(2 + 3 * 69, "correct"), (2 + 3 * 139, "correct")]
    assert log.pick("question_id", "answer") == [(f"{n}{stray}", "one\ntwo\nthree") for n in range(200) if n % 70 != 69]


def test_json_lines_are_held_to_the_rules_of_the_service(save):
    good = b'{"student_id": 7, "question_id": "q", "correct": 1}\n'
    bad = [
        b"[1]",
        b"{broken",
        b'{"student_id": "a", "question_id": "q", "correct": "yes"}',
        good.replace(b'q"', b'\xff"'),
    ]
    log = read(save(b"".join(line.strip() + b"\n" + good for line in bad), ".jsonl"))
    assert log.pick("student_id", "correct") == [("7", True)] * 4
    assert log.refused == [(1, None), (3, None), (5, "correct"), (7, None)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_in_pieces(save, small_pieces, indent):
    small_pieces()
    records = [{"student_id": "a", "question_id": f"]{n}", "correct": None if n == 50 else True} for n in range(99)]
    log = read(save(json.dumps(records, indent=indent), ".json"))
    assert log.pick("question_id") == [f"]{n}" for n in range(99) if n != 50]
    assert [refusal.place for refusal in log.refusals] == ["record 51"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(TIDY.read_bytes())[:-20], "damaged or cut short"),
        (b"PAR1 and no more", "not a readable Parquet"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b'[{"student_id": "a", "question_id": "q", "correct": true},', "ends before its list does"),
        (b"a,b\n1,2\n", "--column student_id=NAME.*The columns are: a, b"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_stops_the_log_before_its_first_event(save, content, message):
    with pytest.raises(MtlktError, match=f"log0.csv.*{message}"):
        next(iter(open_log([TIDY, save(content)])))


def test_read_log_raises_at_a_refused_row(save):
    with pytest.raises(MtlktError, match=r"log0\.csv, line 2: correct"):
        read_log(save(f"{HEADER}a,q,s,,,\n"))
