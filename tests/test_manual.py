"""The examples in the README and the manual run as they are written, and their references match the code."""

import csv
import json
import re
import shlex
import subprocess
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest
import typer

from mtlkt import Event
from streams import cli
from tests.support.serving import run_mtlkt, serving
from trainer.logs import write_records
from trainer.simulator import School, simulate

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
    exec(blocks("docs/python.md", "python")[0], names := {})
    assert 0 < names["predictions"][-1].wheelspin < 1


def test_the_start_page(tmp_path):
    loading, serve, requests = (
        [shlex.split(line, comments=True) for line in block.splitlines()] for block in blocks("docs/start.md", "sh")
    )
    for words in loading:
        done = run_mtlkt(tmp_path, *words[1:])
        assert done.returncode == 0, done.stderr

    with serving(tmp_path, *serve[0][2:]) as served:
        port = str(served.client.base_url.port)
        commands = [[word.replace("8000", port) for word in words] + ["--noproxy", "*"] for words in requests]
        sent, student, chosen = (json.loads(subprocess.check_output(command)) for command in commands)
    assert sent["predictions"][0]["sequence"] == student["sequence"] > 1  # It goes on from the history.
    assert (len(chosen["questions"]), chosen["model"] != "prior") == (3, True)


@pytest.mark.parametrize("page", ["evaluate", "files", "reading", "simulator"])
def test_the_python_of_the_other_pages(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    Path("export.csv").write_text("Learner,question_id,correct\nada,q1,1\n")
    events = simulate(School(students=20, days=5)).events
    for name, held_out in ("train.csv", False), ("test.csv", True):
        with write_records(name, Event) as write:
            write([event for event in events if (event.student_id > "student-0012") == held_out])

    (example,) = blocks(f"docs/{page}.md", "python")
    exec(example, {})


def commands(group=None):
    """Each command's options, by its full name."""
    for name, command in (group or typer.main.get_command(cli.build())).commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", options) for inner, options in commands(command))
        else:
            yield name, {each.opts[0]: each for each in command.params if each.param_type_name == "option"}


COMMANDS = dict(commands())


def test_the_reference_has_every_command_and_option_with_its_default_and_no_other():
    described = defaultdict(dict)
    for section in (ROOT / "docs/commands.md").read_text().split("\n## ")[1:]:
        heading, _, first_line = section.splitlines()[:3]
        names = re.findall(r"`([a-z ]*[a-z])[^`]*`", heading if "`" in heading else first_line)
        for options, default in re.findall(r"^\| (`--.*?) \|(.*?)\|", section, re.MULTILINE):
            for name in names:
                described[name] |= dict.fromkeys(re.findall(r"`(.*?)`", options), default)

    assert {name: set(its) for name, its in described.items()} == {name: set(its) for name, its in COMMANDS.items()}
    for name, options in COMMANDS.items():
        for flag, option in options.items():
            if option.default is not None and not option.is_flag:
                assert str(option.default) in re.findall(r"[^`, ]+", described[name][flag]), (name, flag)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_on_a_page_exist_with_their_options(page):
    for line in re.findall(r"(?:^|`|\| )mtlkt ([a-z][^`|#\n]*)", "\n".join(code(page)), re.MULTILINE):
        words = line.split()
        if words != ["models"]:
            options = COMMANDS[" ".join(words[: 1 + (words[0] == "models")])]
            assert {word for word in words if word.startswith("--")} <= options.keys(), line


def code(page):
    return blocks(page, "sh") + re.findall(r"`mtlkt [^`]*`", page.read_text())


def test_the_public_names_are_listed():
    listed = defaultdict(set)
    for module, names in re.findall(r"^\| `(.*?)` \| (.*?) \|", (ROOT / "docs/python.md").read_text(), re.MULTILINE):
        listed[module] |= set(re.findall(r"`(.*?)`", names))
    for module, names in listed.items():
        exported = set(import_module(module).__all__)
        assert names <= exported if "." in module else names == exported
    assert {"mtlkt", "trainer"} <= listed.keys()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
