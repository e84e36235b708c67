import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.logs.reading import FIXTURES, read
from tests.support.serving import serving
from trainer.logs.weaknesses import Weaknesses


def mtlkt(*arguments, stdin="", **environment):
    command = [Path(sys.executable).with_name("mtlkt"), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=os.environ | environment)


def test_convert_prints_the_good_rows_names_the_bad_and_fails():
    rows = "Who;item_id;correct\na;1;yes\n" + "a;2;maybe\n" * 150 + "a;3;no\n"
    done = mtlkt("convert", "-", stdin=rows, MTLKT_COLUMN="student_id=Who")
    assert [json.loads(line)["question_id"] for line in done.stdout.splitlines()] == ["1", "3"]
    assert "refused: standard input, line 3: correct: 'maybe' is neither true nor false\n" in done.stderr
    assert done.stderr.count("'maybe'") == 100
    assert "Columns: student_id=Who, question_id=item_id." in done.stderr
    assert done.stderr.endswith("Refused 150 rows.\n")
    assert done.returncode == 1


def test_the_first_refused_rows_are_listed_by_file_and_line_whichever_check_finds_them(save):
    header, faults = "student_id,question_id,correct\n", ",q,1\na,q,maybe\na,q,1,extra\n"
    short, long = save(header + ",q,1\n"), save(header + faults * 100)
    for options, last_line in (["convert"], 100), (["inspect", "--all-refused"], 301):
        listed = re.findall(r"refused: (.*), line (\d+):", mtlkt(*options, short, long).stderr)
        assert listed == [(str(short), "2")] + [(str(long), str(line)) for line in range(2, last_line + 1)]


def test_send_to_a_service_sends_the_good_rows_and_fails_for_a_bad_one(tmp_path, save):
    with serving(tmp_path, "--train-every", "off") as served:
        log = save("student_id,question_id,correct\na,q,1\na,q,maybe\n")
        done = mtlkt("send", log, "--url", str(served.client.base_url))
        assert (done.returncode, served.client.get("/v1/students/a").json()["sequence"]) == (1, 1)


def test_a_missing_file_is_one_line_and_no_output_is_made(tmp_path):
    done = mtlkt("convert", tmp_path / "absent.csv", "--out", tmp_path / "out.csv")
    assert (done.returncode, done.stderr) == (1, f"mtlkt: {tmp_path / 'absent.csv'}: No such file or directory\n")
    assert not list(tmp_path.iterdir())


def test_convert_does_not_overwrite_its_own_log(tmp_path):
    log, text = tmp_path / "log.csv", "student_id,question_id,correct,notes\ns,q,1,kept\n"
    log.write_text(text)
    done = mtlkt("convert", log, "--out", log)
    assert (done.returncode, "given twice" in done.stderr, log.read_text()) == (1, True, text)


def test_convert_does_not_overwrite_a_log_in_its_folder_or_the_skills(tmp_path, save):
    log, skills = save(rows := "student_id,question_id,correct\ns,q,1\n"), save(tags := "question_id,skill_ids\nq,k\n")
    assert "in a folder of logs" in mtlkt("convert", tmp_path, "--out", log).stderr
    assert "in a folder of logs" in mtlkt("convert", tmp_path, "--out", tmp_path / "new.csv").stderr
    assert "given twice" in mtlkt("convert", log, "--skills", skills, "--out", skills).stderr
    assert (log.read_text(), skills.read_text()) == (rows, tags)
    assert json.loads(mtlkt("convert", "-", "--out", "-", stdin=rows).stdout)["student_id"] == "s"


def test_inspect_says_how_a_log_is_read():
    done = mtlkt("inspect", FIXTURES / "datashop-transactions.txt", "--skill-model", "Coarse")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[0].endswith("datashop-transactions")
    assert {"skill_ids KC (Coarse)", "students 2", "questions 2", "skills 1", "answers 3", "other actions 2"} <= {
        *lines
    }
    assert {"dates 2021-01-15 to 2021-01-15", "1 rows whose Outcome is neither a grade nor a hint"} <= {*lines}
    assert "The log is small" in done.stdout
    assert done.returncode == 0


def weaknesses(path):
    found = Weaknesses()
    found.add(read(path).events)
    return "\n".join(found)


def test_a_sound_log_has_no_weakness(save):
    header = "student_id,question_id,skill_ids,correct,timestamp,assignment_id,class_id,response_ms,hints\n"
    rows = (f"{n % 100},{n % 37},s,{n % 2},{1_700_000_000 + n},a,c,900,1\n" for n in range(10_000))
    assert weaknesses(save(header + "".join(rows))) == ""


def test_a_row_for_each_skill_and_ids_typed_two_ways_are_pointed_out(save):
    found = weaknesses(save("student_id,question_id,skill_ids,correct\na,1,Area,1\na,1,Units,1\na,2,area,0\na,3,,0\n"))
    assert "1 answers repeat the one before with another skill" in found
    assert "'Area' and 'area'" in found
    assert "25% of answers have no skill" in found
