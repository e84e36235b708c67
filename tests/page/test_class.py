"""The page on a service with no tokens, and with the built-in model."""

import csv
import re
from itertools import pairwise

import msgspec
import pytest
from playwright.sync_api import expect

from mtlkt.reads.episodes import AtRisk, Episode
from tests.page import school
from tests.page.school import CLASS, LARGE_CLASS, ODD_CLASS, ODD_SKILLS, ODD_STUDENTS, answers, at, rows, send, stuck
from tests.support.serving import serving

NAMES = "#heat-map tbody th bdi"
NOT_TRIED = "\N{EN DASH}"


@pytest.fixture(scope="module")
def service(browser, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page"), "--train-every", "off") as served:
        yield served


@pytest.fixture(scope="module")
def said(service):
    """The predictions for the school's lessons."""
    return send(service, school.lessons())


def masteries(said, student_id, skill):
    return [each["mastery"][skill] for each in said if each["student_id"] == student_id and skill in each["mastery"]]


def test_the_heat_map_has_the_latest_masteries_and_the_list_says_who_is_stuck_and_why(visit, said):
    page = visit(at(CLASS))
    pairs = ("ada", "angles"), ("ada", "ratios"), ("ben", "ratios"), ("cy", "angles")
    angles, ratios, ben, cy = (100 * masteries(said, *pair)[-1] for pair in pairs)
    expect(page.get_by_role("img", name="Stuck")).to_be_visible()
    assert rows(page, "#heat-map") == [
        ["Student", "Average", "angles", "ratios"],
        [
            "Whole class",
            *(f"{x:.0f}" for x in (((angles + ratios) / 2 + ben + cy) / 3, (angles + cy) / 2, (ratios + ben) / 2)),
        ],
        ["ada", f"{(angles + ratios) / 2:.0f}", f"{angles:.0f}?", f"{ratios:.0f}"],
        ["ben■", f"{ben:.0f}", NOT_TRIED, f"{ben:.0f}"],
        ["cy", f"{cy:.0f}", f"{cy:.0f}", NOT_TRIED],
    ]
    expect(page.locator("#summary dd")).to_contain_text(
        ["3", "3", "1", "angles" if angles + cy < ratios + ben else "ratios"]
    )
    expect(page.locator("#help li .episode p")).to_have_text(
        ["■ Stuck on homework 3", "2 of 10 problems right first time. Still no run of right answers."]
    )
    expect(page.locator("#help")).to_contain_text("Early warnings begin once a model has been trained")

    judged = [(each["p_correct"] >= 0.5) == each["correct"] for each in said]
    expect(page.locator("#accuracy .scores strong").first).to_have_text(re.compile(r"\d+%"))
    shown = int(page.locator("#accuracy .scores strong").first.text_content()[:-1])
    assert shown == pytest.approx(100 * sum(judged) / len(judged), abs=1.5)  # Other tests add a few answers.


def test_the_keyboard_alone_sorts_the_class_and_opens_a_students_history(visit, said):
    page = visit(at(CLASS))
    page.locator("#heat-map table").wait_for()
    page.locator("#download").focus()
    for key in "Tab", "End", "Enter":
        page.keyboard.press(key)
    expect(page.locator(NAMES)).to_have_text(["ben", "ada", "cy"])  # The weakest first; cy has not tried it.
    page.keyboard.press("Space")
    expect(page.locator(NAMES)).to_have_text(["ada", "ben", "cy"])
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)

    sheet = page.get_by_role("dialog", name="ada")
    expect(sheet.get_by_role("heading", name="Mastery over time: ratios")).to_be_visible()
    marks = sheet.locator(".chart .mark")
    assert marks.evaluate_all("marks => marks.map(m => m.classList[1])") == ["wrong", "right", "right", "right"]
    rules = sheet.locator(".chart line").evaluate_all("lines => lines.map(line => line.y1.baseVal.value)")
    heights = sheet.locator(".chart .line").evaluate("line => [...line.points].map(point => point.y)")
    drawn = [(rules[0] - y) / (rules[0] - rules[-1]) for y in heights]
    assert drawn == pytest.approx(masteries(said, "ada", "ratios"), abs=0.003)
    sheet.get_by_role("button", name="angles").press("Enter")
    sheet.get_by_role("button", name="These answers as a list").press("Enter")
    assert [row[1:3] for row in rows(page, "#student section tbody")] == [["angles-0", "Right"], ["angles-1", "Right"]]

    page.keyboard.press("Escape")
    expect(page.locator("[data-student=ada] [data-skill=ratios]")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#heat-map table :focus")).to_have_count(0)


def test_an_alert_comes_live_to_its_own_class_and_leaves_the_focus_where_it_was(visit, service, said):
    send(service, answers("zed", "ratios", "+", "live"))
    page = visit(at("live"))
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("#help")).to_contain_text("No one is flagged")
    cell = page.locator("[data-student=zed] [data-skill=ratios]")
    cell.focus()
    send(service, stuck("stranger", "elsewhere") + stuck("dee", "live"))
    expect(page.locator("#news")).to_have_text("dee is stuck on ratios.")
    expect(page.locator("#help li")).to_have_text([re.compile("^deeNew")])
    expect(page.locator(NAMES)).to_have_text(["dee", "zed"])
    expect(cell).to_be_focused()
    service.client.delete("/v1/students/dee")
    page.locator("#help").get_by_role("button", name="dee").click()
    expect(page.get_by_role("dialog")).to_contain_text("No such student")


def test_risks_are_put_in_words_unless_null_and_a_student_is_listed_once(visit, said):
    facts = {"facts": "", "problems": 6, "right": 1, "streak": 0, "hints": 5, "answer_hints": 4, "began": 1}
    about = {"class_id": CLASS, "skill_id": None, "question_id": None, "last_active": "2020-01-01T00:00:00Z"}
    shared = {"student_id": "cy", "status": "open", "needs_help": True, **facts, **about}
    episodes = [
        Episode(assignment_id="a", alerted=["stopout"], wheelspin=0.1, stopout=0.555, **shared),
        Episode(assignment_id="b", alerted=["wheelspin"], wheelspin=None, stopout=None, **shared),
    ]
    reply = msgspec.json.encode(AtRisk(episodes, more=True))
    page = visit(at(CLASS), lambda page: page.route("**/v1/at-risk?*", lambda route: route.fulfill(body=reply)))
    why = "1 of 6 problems right first time, took 1 hint, was shown the answer 4 times."
    expect(page.locator("#help li p")).to_have_text(
        ["◆ May give up on a", f"{why} Now: 56% chance of giving up.", "Also flagged on 1 other piece of work."]
    )
    expect(page.locator("#summary dd").nth(2)).to_have_text("1+")
    expect(page.locator("[data-student=cy]").get_by_role("img", name="May get stuck")).to_be_visible()

    reply = msgspec.json.encode(AtRisk(episodes[1:], more=False))
    page.reload()
    expect(page.locator("#help li p")).to_have_text(["▲ May get stuck on b", why])


def test_odd_ids_stay_text_on_the_page_and_in_the_download(visit, said):
    page = visit(at("guests"))
    page.get_by_role("button", name="<u>1/2</u>").click()
    expect(page.locator("#questions .detail li")).to_have_text(["<s>4</s> 5 times"])
    assert rows(page, "#questions tbody")[0] == ["<u>1/2</u>", "halves", "20%", "10", "20 s"]

    page.get_by_label("Class", exact=True).select_option(ODD_CLASS)
    expect(page.locator("#help")).to_contain_text("Stuck on <script>alert(2)</script>")
    expect(page.locator(NAMES)).to_have_count(len(ODD_STUDENTS))
    heading, _, *students = rows(page, "#heat-map")
    assert sorted(heading[2:]) == [*ODD_SKILLS, "ratios"]
    assert (
        dict(zip(heading, next(row for row in students if row[0] == "李明"), strict=True))["constructor"] == NOT_TRIED
    )
    for student_id in ODD_STUDENTS:
        page.locator(NAMES).get_by_text(student_id, exact=True).click()
        expect(page.get_by_role("dialog", name=student_id).locator(".chart")).to_be_visible()
        page.keyboard.press("Escape")
    assert page.locator("main :is(img, script, i, u, s)").count() == 0

    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    assert re.fullmatch(r"[^/]+\.csv", started.value.suggested_filename)
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = [row[0] for row in csv.reader(file)][1:]
    assert sorted(saved) == sorted(f"'{each}" if each[0] == "=" else each for each in ODD_STUDENTS)


def test_500_students_on_a_tablet_come_in_pages_and_are_all_sorted_and_searched(visit, said):
    def in_small_replies(page):
        page.route("**/v1/classes/*", lambda route: route.continue_(url=f"{route.request.url}&limit=200"))

    page = visit(at(LARGE_CLASS), in_small_replies, viewport={"width": 768, "height": 1024}, has_touch=True)
    expect(page.locator(NAMES)).to_have_text([f"pupil {i}" for i in range(1, 51)])
    assert page.evaluate("() => document.documentElement.scrollWidth") == 768
    assert page.locator("#heat-map tbody td").first.bounding_box()["height"] >= 40
    page.get_by_role("button", name="Next").tap()
    expect(page.get_by_role("navigation")).to_contain_text("51\N{EN DASH}100 of 500")
    page.get_by_role("columnheader", name="Student").tap()
    expect(page.locator(NAMES).first).to_have_text("pupil 500")
    page.get_by_role("columnheader", name="Average").tap()
    expect(page.locator(NAMES).first).to_have_text("pupil 1")  # The only one who was wrong.
    page.get_by_role("searchbox").fill("IL 437")
    expect(page.locator(NAMES)).to_have_text(["pupil 437"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="pupil 437")).to_contain_text("1 of 1 problem right")


def test_on_a_503_the_old_figures_are_marked_and_never_shown_for_another_class(visit, said):
    def refuse(route):
        route.fulfill(status=503, headers={"Retry-After": "1"}, json={"detail": "a partition is moving"})

    page = visit(at(CLASS), lambda page: page.clock.install())
    expect(page.locator(NAMES)).to_have_count(3)
    page.route("**/v1/**", refuse)
    page.clock.fast_forward(30_000)
    expect(page.locator("#trouble")).to_have_text("The service is busy or restarting. This page keeps trying.")
    expect(page.locator("#heat-map .stale")).to_contain_text("Out of date")
    expect(page.locator(NAMES)).to_have_count(3)
    page.get_by_role("button", name="Download CSV").click()
    expect(page.locator("#download-trouble")).to_contain_text("Nothing was downloaded")

    page.get_by_label("Class", exact=True).select_option("guests")
    expect(page.locator("#help .stale")).to_have_text("The service is busy or restarting.")
    expect(page.locator("#live")).to_have_text("Reconnecting…")
    assert page.locator("[data-student]").count() == 0
    assert "No one is flagged" not in page.locator("#help").text_content()

    page.unroute("**/v1/**")
    expect(page.locator(NAMES)).to_have_count(10)
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("#trouble")).to_be_hidden()


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = [int(each) / 255 for each in re.findall(r"\d+", colour)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*luminances):
    return (max(luminances) + 0.05) / (min(luminances) + 0.05)


def test_the_shades_keep_their_order_without_colour_and_their_numbers_can_be_read(visit, said):
    swatches = visit(at(CLASS)).locator(".ramp [class]")
    expect(swatches).to_have_count(5)
    colours = swatches.evaluate_all("all => all.map(s => getComputedStyle(s)).map(s => [s.backgroundColor, s.color])")
    grounds, inks = ([luminance(pair[i]) for pair in colours] for i in (0, 1))
    assert all(lower < higher and contrast(lower, higher) > 1.15 for lower, higher in pairwise(grounds))
    assert min(map(contrast, grounds, inks)) >= 4.5
