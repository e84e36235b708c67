"""ASSISTments and DataShop. The fixtures are made up, in the published shapes."""

import pytest

from mtlkt.errors import MtlktError
from tests.logs.reading import FIXTURES, read, utc

Y2009 = FIXTURES / "assistments-2009.csv"
TRANSACTIONS = FIXTURES / "datashop-transactions.txt"


def test_2009_has_one_answer_for_each_order_id_in_that_order():
    log = read(Y2009)
    assert log.pick("event_id", "student_id", "skill_ids", "correct", "hints", "attempts", "response_ms") == [
        ("assistments-990", "1", ("Area",), True, 0, 1, 4000),
        ("assistments-1000", "2", ("Area",), True, 0, 1, None),
        ("assistments-1030", "1", ("Area", "Units, metric"), False, 2, 3, 12000),
        ("assistments-1040", "2", ("3",), False, 1, 0, 9000),
        ("assistments-1050", "2", (), True, 0, 1, 2500),
    ]
    assert log.pick("assignment_id", "template_id", "class_id", "hints_available", "answer")[2] == (
        "50",
        "400",
        "70",
        3,
        "1,5",
    )
    assert (log.summary.files[0].format, log.summary.skipped.total(), log.refusals) == ("assistments-2009", 2, [])


def test_2009_in_latin_1_needs_no_option(save):
    text = Y2009.read_text().replace(",12,0,", ",12°,0,").replace("Units, metric", "Unités")
    log = read(save(text.encode("latin-1")))
    assert log.refusals == []
    assert log.pick("skill_ids", "correct")[:3] == [(("Area",), True), (("Area",), True), (("2", "Area"), False)]


def test_2009_collapsed_or_saved_again_has_the_same_skills(save):
    rows = "1,1,9,1,1.0,Area\n2,1,9,1,2,Units\n3,1,9,1,1_2,Area\n4,1,9,1,NA,NA\n"
    path = save("order_id,user_id,problem_id,correct,skill_id,skill_name\n" + rows)
    assert read(path).pick("skill_ids") == [("Area",), ("Units",), ("Area", "Units"), ()]
    assert read(Y2009, columns={"skill_ids": "skill_id"}).pick("skill_ids")[2] == ("1", "2")


def test_2009_repeats_are_merged_however_far_apart(save, small_pieces):
    small_pieces()
    rows = "".join(f"{order},1,9,1,{skill}\n" for skill in (1, 2) for order in range(150, 0, -1))
    log = read(save("order_id,user_id,problem_id,correct,skill_id\n" + rows))
    assert log.pick("event_id", "skill_ids") == [(f"assistments-{order}", ("1", "2")) for order in range(1, 151)]


def test_2012_is_in_time_order_and_partial_credit_is_wrong():
    assert read(FIXTURES / "assistments-2012.csv").pick(
        "question_id", "skill_ids", "correct", "hints", "timestamp"
    ) == [
        ("905", (), True, 0, utc(2012, 10, 19, 8)),
        ("902", ("Area",), True, 0, utc(2012, 10, 19, 8, 30)),
        ("901", ("Area",), False, 1, utc(2012, 10, 19, 8, 30, 20, 500_000)),
    ]


def test_2015_has_a_skill_builder_for_skill_and_assignment():
    path = FIXTURES / "assistments-2015.csv"
    assert read(path).pick("student_id", "skill_ids", "assignment_id", "correct") == [
        ("1", ("60",), "60", False),
        ("2", ("61",), "61", False),
        ("1", ("60",), "60", True),
        ("2", ("61",), "61", True),
    ]
    assert read(path, pass_mark=0.75).pick("correct") == [False, True, True, True]


def test_2017_hints_are_not_wrong_answers():
    assert read(FIXTURES / "assistments-2017.csv").pick(
        "student_id", "action", "correct", "skill_ids", "response_ms"
    ) == [
        ("1", "answer", False, ("area",), 20000),
        ("2", "answer", True, (), 9000),
        ("1", "hint", None, ("area",), 4000),
        ("1", "answerhint", None, ("area",), 2500),
        ("1", "answer", True, ("area",), 4000),
    ]


def test_transactions_are_answers_and_hints_in_time_order_across_zones():
    log = read(TRANSACTIONS)
    assert log.pick("event_id", "action", "correct", "skill_ids", "timestamp", "response_ms", "answer") == [
        ("a1", "answer", False, ("add", "carry"), utc(2021, 1, 15, 14, 0, 10), None, '"4'),
        ("b1", "answer", True, ("subtract",), utc(2021, 1, 15, 14, 0, 12), 3000, "五"),
        ("a2", "hint", None, ("add", "carry"), utc(2021, 1, 15, 14, 0, 15), 5000, None),
        ("a4", "answerhint", None, ("add", "carry"), utc(2021, 1, 15, 14, 0, 15), 0, None),
        ("a5", "answer", True, ("add", "carry"), utc(2021, 1, 15, 14, 0, 20), 4500, "5"),
    ]
    assert (log.summary.skipped.total(), log.refusals) == (1, [])


def test_steps_have_totals_and_the_question_ids_of_transactions():
    steps = read(FIXTURES / "datashop-steps.txt")
    assert steps.pick("question_id", "skill_ids", "correct", "hints", "attempts", "response_ms") == [
        ("Unit 1, Section a / P1 / x", ("add", "carry"), False, 2, 2, 9500),
        ("Unit 1, Section a / P2 / x", ("subtract",), True, 0, 1, 3000),
        ("Unit 1, Section a / P1 / y", ("add",), False, 1, 1, None),
    ]
    assert read(TRANSACTIONS).pick("question_id")[:2] == steps.pick("question_id")[:2]


def test_kdd_cup_rows_without_a_label_are_skipped():
    log = read(FIXTURES / "kdd-cup.txt")
    expected = [(("Find x", "[Rule: divide, both sides]"), True, 1), (("[Rule: simplify]",), False, 3)]
    assert log.pick("skill_ids", "correct", "attempts") == expected
    assert log.summary.skipped.total() == 1


def test_the_skill_model_is_a_real_one_unless_another_is_chosen(save):
    renamed = save(TRANSACTIONS.read_text("utf-8").replace("(Default)", "(Fine)"))
    assert read(renamed).pick("skill_ids")[0] == ("add", "carry")
    assert read(TRANSACTIONS, skill_model="coarse").pick("skill_ids")[0] == ("arithmetic",)
    assert read(TRANSACTIONS, skill_model="Unique-step").pick("skill_ids")[0] == ("KC1",)
    with pytest.raises(MtlktError, match="no skill model 'Fine'; the file has Single-KC, Unique-step, Default, Coarse"):
        read(TRANSACTIONS, skill_model="Fine")


def test_datashop_oddities_cost_no_answer(save):
    header = "Sample\tAnon Student Id\tProblem Name\tOutcome\tDuration (sec)\tKC (Default)\tKC (Real)\n"
    rows = [f'All Data\ts\t{"p" * 600}{n}\tOK\t0\t\t"a, b"\n' for n in range(12)]
    log = read(save(header + "".join(rows) + rows[0].replace("All Data", "Mine")))
    assert set(log.pick("skill_ids", "correct", "response_ms")) == {(("a, b",), True, None)}
    assert len(set(log.pick("question_id"))) == len(log.events) == 12


def test_format_overrides_what_the_columns_suggest():
    assert len(read(Y2009, format="table", columns={"skill_ids": "skill_name", "response_ms": ""}).events) == 7
    assert read(Y2009, format="assistments").events == read(Y2009).events
    with pytest.raises(MtlktError, match="datashop-steps needs the column 'Anon Student Id'"):
        read(Y2009, format="datashop-steps")
    with pytest.raises(MtlktError, match="'moodle' is unknown; choose from tidy"):
        read(Y2009, format="moodle")
