import random
from collections import Counter

from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from tests.logs.reading import read
from trainer.logs import open_log

TIMED = "student_id,question_id,correct,timestamp\n"
UNTIMED = "student_id,question_id,correct\n"
T = 1_700_000_000


def ids(*paths):
    return read(*paths).pick("event_id")


def test_ids_are_made_as_documented_since_states_keep_them_for_ever(save):
    timed = xxh3_64_intdigest(b"a\x1f1700000000000000\x1fanswer\x1fq\x1ftrue")
    assert ids(save(f"{TIMED}a,q,1,{T}\na,q,1,{T}\n")) == [f"{timed}-0", f"{timed}-1"]
    whole = xxh3_64_hexdigest(b"a\x1f\x1fanswer\x1fs|t\x1ffalse\n" * 2)
    assert ids(save("student_id,skill_ids,correct\na,t|s,0\na,s|t,0\n")) == [f"{whole}.1", f"{whole}.2"]


def test_overlapping_exports_share_the_ids_of_their_common_rows(save):
    first = ids(save(f"{TIMED}a,1,1,{T}\na,2,0,{T + 1}\na,2,0,{T + 1}\n"))
    retagged = "skill_ids," + TIMED + f"new,a,2,0,{T + 1}\nnew,a,2,0,{T + 1}\nnew,a,3,1,{T + 2}\n"
    second = ids(save(retagged))
    assert first[1:] == second[:2]
    assert len({*first, *second}) == 4


def test_untimed_files_that_begin_alike_share_no_id(save):
    assert not {*ids(save(f"{UNTIMED}a,1,1\na,2,1\n"))} & {*ids(save(f"{UNTIMED}a,1,1\na,2,0\n"))}


def test_a_rows_own_id_is_kept_and_a_blank_one_is_filled(save):
    found = ids(save(f"event_id,{UNTIMED}mine,a,1,1\n,a,1,1\nNA,a,1,1\nNA,a,1,1\n"))
    assert found[0] == "mine"
    assert len(set(found)) == 4


def test_rows_keep_file_order_while_each_student_is_in_time_order(save):
    log = read(save(f"{TIMED}a,1,1,{T + 5}\na,2,1,{T + 5}\nb,3,1,{T}\nb,4,1,{T + 9}\n"))
    assert log.pick("question_id") == ["1", "2", "3", "4"]
    assert not log.summary.reordered


def test_rows_out_of_order_are_sorted_stably_unless_order_is_to_be_kept(save):
    path = save(f"{TIMED}a,late,1,{T + 5}\na,untimed,1,\nb,tie1,1,{T + 1}\na,tie2,1,{T + 1}\na,early,1,{T}\n")
    assert read(path).pick("question_id") == ["early", "tie1", "tie2", "late", "untimed"]
    assert read(path, keep_order=True).pick("question_id") == ["late", "untimed", "tie1", "tie2", "early"]


def test_files_given_in_the_wrong_order_are_sorted(save):
    assert read(save(f"{TIMED}a,2,1,{T + 1}\n"), save(f"{TIMED}a,1,1,{T}\n")).pick("question_id") == ["1", "2"]


def shuffled_rows():
    """Many are equal, and a quarter share one second."""
    draw = random.Random(1)
    return [
        (draw.choice("abc"), draw.choice("xy"), T + draw.choice([20, *draw.sample(range(40), 3)])) for _ in range(400)
    ]


def test_a_log_too_large_for_memory_reads_the_same(save, small_pieces):
    rows = shuffled_rows()
    path = save(TIMED + "".join(f"{student},{question},1,{time}\n" for student, question, time in rows))
    at_once = read(path).events
    small_pieces()
    log = read(path)
    assert log.events == at_once
    assert [(e.student_id, e.question_id, e.timestamp.timestamp()) for e in at_once] == sorted(rows, key=lambda r: r[2])
    assert len(set(log.pick("event_id"))) == 400
    assert Counter(id_.endswith("-0") for id_ in log.pick("event_id"))[True] == len(set(rows))


def test_results_of_a_sorted_log_are_written_in_the_order_of_its_rows(save, small_pieces):
    small_pieces()
    rows = [f"{student},{n},{'' if n == 7 else 1},{time}\n" for n, (student, _, time) in enumerate(shuffled_rows())]
    log, written = open_log(save(TIMED + "".join(rows)), on_refused=lambda _: None), []
    with log.in_input_order(written.extend) as write:
        for events in log:
            write(events[:5])
            write(events[5:])
    assert log.summary.reordered
    assert [event.question_id for event in written] == [str(n) for n in range(400) if n != 7]
