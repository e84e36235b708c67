import csv
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtlkt.errors import MtlktError
from mtlkt.events import Event, to_event
from mtlkt.records import Prediction
from tests.logs.reading import FIXTURES, utc
from trainer.logs import read_log, write_records

AWKWARD = [
    "=1+1",
    "+1",
    "-1",
    "@A1",
    "\tx",
    "'=1",
    "''",
    "007",
    "1.0",
    "1.5E+11",
    " a ",
    "a\nb",
    'a"b',
    "a|b",
    "[1]",
    "NA",
]
IDS = st.sampled_from(AWKWARD) | st.text("=+-'\" \t\n,;|[]01.Eaé\\", min_size=1, max_size=5)


def event(text):
    fields = dict.fromkeys(("student_id", "question_id", "class_id", "answer"), text)
    return to_event(fields | {"skill_ids": [text, "z"], "correct": True, "event_id": f"{text}!"})


def write(path, events):
    with write_records(path, Event) as write:
        write(events[:1])
        write([])
        write(events[1:])
    return path


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv", "log.parquet", "log.csv.gz", "log.jsonl.zst"])
def test_what_is_written_reads_back_unchanged(tmp_path, name):
    events = [*read_log(FIXTURES / "datashop-transactions.txt"), *read_log(FIXTURES / "assistments-2009.csv")]
    events += map(event, AWKWARD)
    assert read_log(write(tmp_path / "new" / name, events)) == events


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(IDS, min_size=1, max_size=30))
def test_any_id_stays_text_in_a_csv_and_reads_back(tmp_path_factory, ids):
    events = list(map(event, ids))
    path = write(tmp_path_factory.getbasetemp() / "ids.csv", events)
    with path.open(newline="", encoding="utf-8") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    assert read_log(path) == events


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_predictions_have_a_column_for_each_field(tmp_path, suffix):
    prediction = Prediction(
        "e", "s", "answer", None, True, utc(2024, 1, 2), 1, 0.25, {"a\nb": 0.5}, None, 1e-9, "prior"
    )
    with write_records(path := tmp_path / f"out{suffix}", Prediction) as write:
        write([prediction])
    (row,) = (pl.read_csv(path, try_parse_dates=True) if suffix == ".csv" else pl.read_parquet(path)).to_dicts()
    assert Prediction(**row | {"mastery": json.loads(row["mastery"])}) == prediction


def test_a_failed_run_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), write_records(path, Event) as write:
        write([event("a"), 1 / 0])
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(MtlktError, match=r"\.jsonl, \.csv or \.parquet"):
        write(tmp_path / "out.xlsx", [])
