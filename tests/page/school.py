"""A small school whose figures can be counted by hand."""

from urllib.parse import urlencode

from tests.support.serving import post

CLASS, LARGE_CLASS, ODD_CLASS = "7b", "year 7", "<b>7/c</b> & #?%41"
ODD_STUDENTS = [
    "<img src=x onerror=alert(1)>",
    "=SUM(A1)",
    "a/b/history",
    "two words",
    "50%25?#",
    "__proto__",
    "李明",
    "مريم",
]
ODD_SKILLS = ["<i>x</i>", "__proto__", "average", "constructor"]


def answers(student_id, skill, marks, class_id=CLASS, **more):
    """A problem for each mark, + or -, each on a question of its own."""
    shared = {"student_id": student_id, "class_id": class_id, "skill_ids": [skill], **more}
    return [{"question_id": f"{skill}-{i}", "correct": mark == "+", **shared} for i, mark in enumerate(marks)]


def stuck(student_id, class_id=CLASS, **more):
    return answers(student_id, "ratios", "--+---+---", class_id, **more)


def lessons():
    yield from answers("ada", "angles", "++") + answers("ada", "ratios", "-+++")
    yield from stuck("ben", assignment_id="homework 3")
    yield from answers("cy", "angles", "---")
    for i in range(500):
        yield from answers(f"pupil {i + 1}", f"skill {i % 12}", "+" if i else "--", LARGE_CLASS)
    for student_id in ODD_STUDENTS:
        for skill in ODD_SKILLS[: 2 if student_id == "李明" else None]:
            yield from answers(student_id, skill, "+", ODD_CLASS)
    yield from stuck(ODD_STUDENTS[0], ODD_CLASS, assignment_id="<script>alert(2)</script>")
    for i in range(10):  # 2 of 10 are right, and 5 give the same wrong answer.
        said = {"question_id": "<u>1/2</u>", "answer": "<s>4</s>" if i >= 5 else f"{i}", "response_ms": 20_000}
        yield from answers(f"guest {i}", "halves", "+" if i < 2 else "-", "guests", **said)


def send(service, events):
    reply = post(service.client, list(events)).json()
    assert reply["rejected"] == []
    return reply["predictions"]


def at(class_id):
    return f"#{urlencode({'class': class_id})}"


def rows(page, table):
    """The text of each cell, a row at a time."""
    page.locator(f"{table} tr").first.wait_for()
    return page.locator(f"{table} tr").evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent))")
