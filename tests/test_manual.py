"""The examples in the README and the manual run as they are written, and their links lead somewhere."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from tests.support.serving import run_mtlkt

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_five_lines():
    (example,) = blocks("README.md", "python")
    exec(example, names := {})

    assert len([line for line in example.splitlines() if line]) == 5
    assert names["prediction"].sequence == 2
    assert 0 < names["prediction"].p_correct < 0.6  # After a wrong answer.


def test_the_readmes_commands_and_then_training_in_python(tmp_path, monkeypatch):
    for line in blocks("README.md", "sh")[1].splitlines():
        done = run_mtlkt(tmp_path, *shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, done.stderr
    events, predictions = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("school.csv", "predictions.csv")
    )
    assert [row["event_id"] for row in predictions] == [row["event_id"] for row in events] != []

    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/models.md", "python")[0], names := {})
    assert 0 < names["predictions"][-1].wheelspin < 1


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
