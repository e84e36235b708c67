"""Whatever a file holds, reading it ends in valid events or in an error meant for the user."""

import csv
import gzip
import json
import os
from contextlib import suppress
from io import BytesIO, StringIO

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtlkt.errors import MtlktError
from mtlkt.events import to_event
from tests.logs.reading import FIXTURES, read
from trainer.logs.report import long_form
from trainer.logs.wire import Wire

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 25))
seeded = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
TABLES = sorted(path.name for path in FIXTURES.iterdir() if path.suffix != ".json")
ODD = [
    "",
    " ",
    '"',
    "\n",
    "\0",
    "-1",
    "0.5",
    "1e999",
    "9" * 30,
    "nan",
    "NA",
    "1,5",
    "[",
    "[[]]",
    "[1,",
    "{",
    "~~",
    "|",
    "é",
]
ODD += [
    "0000-00-00",
    "9999-12-31 23:59:59",
    "31/02/2024",
    "1/2/03",
    "2021-03-14 02:30:00",
    "45000",
    "x" * 600,
    "\ufffd",
]
CELLS = st.sampled_from(ODD) | st.text(max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS | st.just("0001-01-01T00:00:00+01:00"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type", "data"]), inner),
    max_leaves=4,
)


def check(folder, content):
    (path := folder.getbasetemp() / "any").write_bytes(content)
    with suppress(MtlktError):
        log = read(path)
        assert all(event.event_id and to_event(event) == event for event in log.events)
        assert (log.summary.events, log.summary.refused) == (len(log.events), len(log.refusals))
        assert long_form(log.summary, [])


@pytest.mark.parametrize("name", TABLES)
@seeded
@given(data=st.data())
def test_a_table_with_odd_cells_or_columns(tmp_path_factory, name, data):
    mark = "\t" if name.endswith(".txt") else ","
    rows = [line.split(mark) for line in (FIXTURES / name).read_text("utf-8").splitlines()]
    columns = st.integers(0, len(rows[0]) - 1)
    for column, cell, reach in data.draw(st.lists(st.tuples(columns, CELLS, st.integers(0, 3)), max_size=6)):
        for row in [rows[:1], rows[1:], rows[1:2], rows[-1:]][reach]:
            row[column : column + 1] = [cell]
    check(tmp_path_factory, "\n".join(map(mark.join, rows[: data.draw(st.sampled_from([99, 99, 2, 1]))])).encode())


@settings(seeded, max_examples=4 * EXAMPLES)
@given(st.lists(st.lists(st.text('a,"\né', max_size=4), min_size=0, max_size=2), min_size=1, max_size=6))
def test_any_quoting_reads_as_it_was_written_and_a_long_row_is_refused_at_its_line(tmp_path_factory, rests):
    text, expected, too_long = StringIO(), [], []
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["student_id", "question_id", "correct", "answer"])
    for number, rest in enumerate(rests):
        if "".join(rest[1:]).strip():
            too_long.append((text.getvalue().count("\n") + 1, None))
        else:
            expected.append((f"s,{number}", "".join(rest[:1]).strip() or None))
        writer.writerow([f"s,{number}", "q", 1, *rest])
    (path := tmp_path_factory.getbasetemp() / "quoted.csv").write_text(text.getvalue(), "utf-8")
    log = read(path)
    assert (log.pick("student_id", "answer"), log.refused) == (expected, too_long)


def containers():
    frame = pl.read_csv(FIXTURES / "tidy.csv")
    frame.write_parquet(parquet := BytesIO())
    frame.write_excel(workbook := BytesIO())
    text = {"csv": frame.write_csv().encode(), "jsonl": frame.write_ndjson().encode()}
    packed = {"gzip": gzip.compress(text["csv"]), "parquet": parquet.getvalue(), "xlsx": workbook.getvalue()}
    return text | packed | {"json": (FIXTURES / "xapi.json").read_bytes()}


CONTAINERS = containers()


@pytest.mark.parametrize("kind", CONTAINERS)
@seeded
@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 10_000]), st.binary(max_size=1)), max_size=3))
def test_a_damaged_file(tmp_path_factory, kind, cuts):
    content = bytearray(CONTAINERS[kind])
    for place, length, patch in cuts:
        at = int(place * len(content))
        content[at : at + length] = patch
    check(tmp_path_factory, content)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("name", ["xapi", "caliper"])
@settings(seeded, max_examples=6 * EXAMPLES)
@given(data=st.data())
def test_a_document_with_any_value_anywhere(name, data):
    document = json.loads((FIXTURES / f"{name}.json").read_text())
    places = list(slots(document))
    for at, value in data.draw(st.lists(st.tuples(st.integers(0, len(places) - 1), VALUES), min_size=1, max_size=8)):
        holder, key = places[at]
        holder[key] = value
    decoded = Wire().decode(name, json.dumps(document).encode(), now=1.8e9)
    assert all(to_event(event) == event for event in decoded.events)
    assert all(error.reason for _, error in decoded.refused)
