"""Tables as people and spreadsheets save them."""

import csv
import io
import json
from datetime import date, datetime, time

import pytest
import xlsxwriter

from mtlkt.errors import MtlktError
from tests.logs.reading import FIXTURES, read, utc
from trainer.logs import open_log

CLEAN = (FIXTURES / "tidy.csv").read_text("utf-8")
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def written(change=None, **dialect):
    """The clean rows again, with `change` giving each column's new spelling."""
    out, change = io.StringIO(), change or {}
    body = [[cell and change.get(name, str)(cell) for name, cell in zip(ROWS[0], row, strict=True)] for row in ROWS[1:]]
    csv.writer(out, **dialect).writerows([ROWS[0], *body])
    return out.getvalue()


def dated(pattern):
    return written({"timestamp": lambda cell: datetime.fromisoformat(cell).strftime(pattern)})


def numbered(number):
    return written({"timestamp": lambda cell: number(datetime.fromisoformat(cell).timestamp())})


SAVED = {
    "Windows line ends and a byte-order mark": "\ufeff" + written(),
    "old Mac line ends": written(lineterminator="\r"),
    "times with no separators": dated("%Y%m%d%H%M%S"),
    "tabs": written(delimiter="\t"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": written({"response_ms": lambda cell: cell.replace(".", ",")}, delimiter=";"),
    "thousands": written({"response_ms": lambda cell: f"{float(cell):,}"}),
    "a title": "Class 7B; term 2\nExported by:,a teacher\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n  \n"),
    "two exports joined": CLEAN.replace("\nzoë", "\n\ufeff" + ",".join(ROWS[0]) + "\nzoë"),
    "padding": written(dict.fromkeys(ROWS[0], lambda cell: f" {cell}\u00a0")),
    "an index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "a header in words": CLEAN.replace("student_id", "User ID").replace("correct", "IS_CORRECT"),
    "TRUE": written({"correct": {"1": "TRUE", "0": "FALSE"}.get}),
    "yes": written({"correct": {"1": "Yes", "0": "no"}.get}),
    "1.0": written(dict.fromkeys(("correct", "question_id"), lambda cell: f"{cell}.0")),
    "skills as a list": written({"skill_ids": lambda cell: str(cell.split("|"))}),
    "day first": dated("%d.%m.%Y %H:%M:%S"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "year first": dated("%Y/%m/%d %H:%M:%S UTC"),
    "month by name": dated("%b %d, %Y %H:%M:%S"),
    "another zone": numbered(lambda seconds: f"{datetime.utcfromtimestamp(seconds - 12_600):%Y-%m-%d %H:%M:%S} -03:30"),
    "seconds": numbered(int),
    "milliseconds": numbered(lambda seconds: seconds * 1000),
    "serial days": numbered(lambda seconds: round(25_569 + seconds / 86_400, 7)),
}


@pytest.mark.parametrize("how", SAVED)
def test_reads_as_the_clean_file_does(save, how):
    log = read(save(SAVED[how]))
    assert log.refusals == []
    assert log.events == read(FIXTURES / "tidy.csv").events


def column(save, name, cells, delimiter=",", **options):
    header = dict.fromkeys(["student_id", "question_id", "correct", name])
    rows = [[cell if field == name else "1" for field in header] for cell in cells]
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([list(header), *rows])
    return read(save(out.getvalue()), keep_order=True, **options).pick(name)


def test_day_and_month_that_could_be_either_are_asked_about(save):
    cells = ["01/01/2024", "02/03/2024"]
    with pytest.raises(MtlktError, match=r"line 3.*'02/03/2024'.*--date-format day-first"):
        column(save, "timestamp", cells)
    assert column(save, "timestamp", cells, date_format="day-first")[1] == utc(2024, 3, 2)
    assert column(save, "timestamp", cells, date_format="month-first")[1] == utc(2024, 2, 3)
    with pytest.raises(MtlktError, match="both day first and month first"):
        column(save, "timestamp", [*cells, "13/01/2024", "01/13/2024"])


def test_the_last_row_of_a_long_file_settles_day_and_month_for_the_first(save, small_pieces):
    small_pieces()
    assert column(save, "timestamp", ["02/03/2024"] * 200 + ["02/13/2024"])[0] == utc(2024, 2, 3)


def test_a_pattern_and_a_zone_can_be_given(save):
    options = {"date_format": "%Y%m%d %Hh%M", "time_zone": "Europe/Paris"}
    found = column(save, "timestamp", ["20240102 10h30", "20240702 10h30", "2024-07-02T10:30:00Z"], **options)
    assert found == [utc(2024, 1, 2, 9, 30), utc(2024, 7, 2, 8, 30), utc(2024, 7, 2, 10, 30)]


def test_a_counter_is_not_taken_for_a_time(save):
    with pytest.raises(MtlktError, match="--column timestamp="):
        column(save, "timestamp", ["1", "2", "3"])


def test_an_action_of_another_kind_is_refused(save):
    log = read(save("student_id,question_id,correct,action\na,1,,Hint\na,1,1,submit\na,1,1,\n"))
    assert (log.pick("action"), log.refused) == (["hint", "answer"], [(3, "action")])


def test_scores_need_a_pass_mark(save):
    scores = ["1", "0", "2", "3,5", "5"]
    with pytest.raises(MtlktError, match=r"line 4.*--pass-mark"):
        column(save, "correct", scores)
    assert column(save, "correct", scores, pass_mark=3.5) == [False, False, False, True, True]
    assert column(save, "correct", ["40%", "50%"], pass_mark=0.5) == [False, True]


def test_an_id_keeps_its_point_zero_among_ids_such_as_1_point_1(save):
    assert column(save, "question_id", ["1.0", "1.1", "1.10"]) == ["1.0", "1.1", "1.10"]
    assert column(save, "skill_ids", ["1.0", "2.0|2.1"]) == [("1.0",), ("2.0", "2.1")]


def test_a_lone_mark_before_three_digits_is_read_by_the_rest_of_its_column(save):
    assert column(save, "response_ms", ["4.000", "980"], ";") == [4000, 980]
    assert column(save, "response_ms", ["4.000", "0.25"], ";") == [4, 0.25]
    assert column(save, "response_ms", ["4,000", "980"]) == [4000, 980]
    assert column(save, "response_ms", ["4,000", "1,5"]) == [4, 1.5]


def test_another_encoding_is_asked_for_and_never_misread(save):
    log = read(save(CLEAN.encode("cp1252")))
    assert log.refused == [(6, "student_id")]
    assert "--encoding" in log.refusals[0].reason
    with pytest.raises(MtlktError, match="--encoding utf-16"):
        read(save(CLEAN.encode("utf-16")))
    with pytest.raises(MtlktError, match="is unknown"):
        read(save(CLEAN), encoding="undefined")
    for encoding in ("cp1252", "utf-16"):
        assert read(save(CLEAN.encode(encoding)), encoding=encoding).events == read(FIXTURES / "tidy.csv").events


@pytest.mark.parametrize(
    ("header", "row", "line"),
    [
        ("student_id,question_id,correct\n", "%s,q,1\n", 3),
        ("", '{"student_id":"%s","question_id":"q","correct":1}\n', 2),
    ],
    ids=["CSV", "JSON"],
)
def test_a_file_in_another_encoding_stops_with_one_message(save, header, row, line):
    names = ["ada", "zoë", "josé", "zoë"]
    path = save((header + "".join(row % name for name in names)).encode("cp1252"))
    with pytest.raises(MtlktError, match=f"line {line}: this and later rows are not utf-8.*--encoding cp1252"):
        read(path)
    assert read(path, encoding="cp1252").pick("student_id") == names


def test_another_encoding_costs_no_row_where_no_id_shows_it(save):
    log = read(save(("student_id,question_id,correct,answer,notes\n" + "a,q,1,½,é\n" * 5).encode("cp1252")))
    assert (len(log.events), log.refusals) == (5, [])


def test_columns_of_other_names_are_mapped(save):
    path = save("Report\nLearner,Task,Got it,Day,Clock,Took\nL1,T1,yes,2024-01-02,10:30,1.5\n")
    with pytest.raises(MtlktError, match=r"--column student_id=NAME.*Learner|--column question_id=NAME"):
        read(path)
    columns = {"question_id": "task", "correct": "Got it", "timestamp": "Day+Clock", "response_seconds": "Took"}
    found = read(path, columns=columns).pick("student_id", "question_id", "correct", "timestamp", "response_ms")
    assert found == [("L1", "T1", True, utc(2024, 1, 2, 10, 30), 1500)]
    with pytest.raises(MtlktError, match="no column 'Pupil'"):
        read(path, columns={"student_id": "Pupil"})
    with pytest.raises(MtlktError, match="not both"):
        read(path, columns=columns | {"response_ms": "Took"})


def test_two_columns_that_could_serve_are_asked_about(save):
    path = save("user_id,item_id,problem_id,correct,score\n1,2,3,1,0\n")
    with pytest.raises(MtlktError, match="--column question_id=item_id or --column question_id=problem_id"):
        read(path)
    assert read(path, columns={"question_id": "problem_id"}).pick("question_id", "correct") == [("3", True)]


def test_json_objects_with_the_usual_names_are_a_table(save):
    record = {"userId": 5, "item_id": "q", "skills": ["a", "b"], "is_correct": 0, "ts": 1_704_153_600_000}
    found = read(save(json.dumps(record), ".jsonl")).pick("student_id", "skill_ids", "correct", "timestamp")
    assert found == [("5", ("a", "b"), False, utc(2024, 1, 2))]


def test_a_json_key_that_comes_too_late_to_be_a_column_is_pointed_out(save):
    records = [{"user_id": 5, "item_id": "q", "is_correct": 0}] * 200
    log = read(save(json.dumps([*records, records[0] | {"hint_count": 2, "browser": "x"}]), ".json"))
    (note,) = log.summary.files[0].notes
    assert "'hint_count' was not read" in note


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_a_workbook_is_read_from_the_sheet_with_data(tmp_path):
    rows = [[], ["Term 2"], ["Student", "Item ID", "Correct", "Date", "Time"]]
    rows += [["007", 12345678901, True, date(2024, 2, 3), time(9, 30, 15)], [7, 2.0, "?", date(2024, 2, 4), time(9)]]
    rows += [[7, 2.0, 0, date(2024, 2, 4), time(13)]]
    log = read(workbook(tmp_path / "book.xlsx", Notes=[["Read me"]], Empty=[], Answers=rows))
    assert log.pick("student_id", "question_id", "correct", "timestamp") == [
        ("007", "12345678901", True, utc(2024, 2, 3, 9, 30, 15)),
        ("7", "2", False, utc(2024, 2, 4, 13)),
    ]
    assert [refusal.place for refusal in log.refusals] == ["row 5"]


def test_two_sheets_with_data_are_asked_about(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Autumn=ROWS[:2], Spring=ROWS)
    with pytest.raises(MtlktError, match=r"Autumn, Spring.*--sheet"):
        read(path)
    assert read(path, sheet="Spring").events == read(FIXTURES / "tidy.csv").events


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        ("202402300930", "not a date"),
        ("20240314", "not a date"),
        ("2.02403E+11", "rounded"),
        ("1.71041E+12", "rounded"),
    ],
)
def test_twelve_digits_from_year_to_minute_are_never_milliseconds_in_1976(save, odd, reason):
    rows = "".join(f"{student},q,1,{time}\n" for student, time in enumerate(["202401021030"] * 3 + [odd]))
    refused = []
    (events,) = open_log(save("student_id,question_id,correct,timestamp\n" + rows), on_refused=refused.append)
    assert [event.timestamp.isoformat() for event in events] == ["2024-01-02T10:30:00+00:00"] * 3
    assert [(each.place, reason in each.reason) for each in refused] == [("line 5", True)]


@pytest.mark.parametrize("mark", ",;\t")
def test_a_name_in_the_header_may_have_line_breaks(save, mark):
    log = read(save('"Student\nID",question_id,"Our\n\nnotes",correct\na,q1,x,1\nb,q2,x,what\n'.replace(",", mark)))
    assert (log.pick("student_id", "correct"), log.refused) == ([("a", True)], [(6, "correct")])


def test_a_short_row_is_noted(save):
    log = read(save("student_id,question_id,correct,answer\na,q1,1,x\n\nb,q2,0\nc,q3,0\n"))
    assert log.pick("correct") == [True, False, False]
    assert ["the first on line 4" in note for note in log.summary.files[0].notes] == [True]


def test_a_pass_mark_of_50_for_percentages_is_questioned(save):
    path = save("student_id,question_id,score\na,q1,80%\na,q2,30%\n")
    with pytest.raises(MtlktError, match=r"give --pass-mark 0\.5"):
        read(path, pass_mark=50)
    assert read(path, pass_mark=0.5).pick("correct") == [True, False]


@pytest.mark.parametrize("delimiter", ",;")
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path, delimiter):
    lines = [
        "student_id,question_id,answer,correct",
        'a,q,"5,0',
        "b,q,6,1",
        "",
        'c,q,7",0',
        'd,q,"one, two',
        'three",1',
    ]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(lines).replace(",", delimiter))
    found = read(path)
    assert found.pick("student_id", "answer") == [("b", "6"), ("c", '7"'), ("d", f"one{delimiter} two\nthree")]
    assert found.refused == [(2, None)]
    assert "quote" in found.refusals[0].reason
