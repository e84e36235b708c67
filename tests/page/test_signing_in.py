"""The page on a new service with tokens."""

import pytest
from playwright.sync_api import expect

from tests.api.services import CLASS, OTHER_CLASS, TOKENS, bearer, secret, write_tokens
from tests.page.school import at, send, stuck
from tests.support.serving import serving


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return write_tokens(tmp_path_factory.mktemp("signing-in") / "tokens.toml")


@pytest.fixture(scope="module")
def service(browser, tokens):
    with serving(tokens.parent, "--tokens", tokens, "--train-every", "off") as served:
        served.client.headers.update(bearer("admin"))
        yield served


@pytest.fixture
def teach(service):
    """Sends events, and erases their students afterwards."""
    students = set()
    yield lambda events: students.update(each["student_id"] for each in send(service, events))
    for student_id in students:
        service.client.delete(f"/v1/students/{student_id}").raise_for_status()


def sign_in(page, text):
    page.get_by_label("Access token").fill(text)
    page.keyboard.press("Enter")


def test_an_empty_school_says_what_will_fill_it_and_students_with_no_class_are_listed(visit, teach):
    page = visit()
    sign_in(page, secret("read"))
    expect(page.locator(".empty > :first-child")).to_have_text(
        ["No one is flagged right now.", "No classes yet.", "Nothing to rank yet.", "Too few answers to judge yet."]
    )
    expect(page.get_by_role("button", name="Download CSV")).to_be_hidden()
    expect(page.locator("#live")).to_have_text("Live")
    teach(stuck("alone", class_id=None))
    page.locator("#help").get_by_role("button", name="alone").click()
    expect(page.get_by_role("dialog").locator(".chart .mark")).to_have_count(10)


def test_a_teachers_token_shows_their_class_alone_until_they_sign_out(visit, teach):
    teach(stuck("ours", CLASS) + stuck("theirs", OTHER_CLASS))
    page = visit(at(OTHER_CLASS))
    for text, refusal in (
        (secret("forged"), "not accepted"),
        (secret("write"), "may not read"),
        ("пароль", "not accepted"),
    ):
        sign_in(page, text)
        expect(page.locator("#refusal")).to_contain_text(refusal)
    sign_in(page, f" {secret('teacher')} ")
    expect(page.locator("#class option")).to_have_text([CLASS, "All students"])
    page.reload()
    expect(page.locator("#help li button")).to_have_text(["ours"])
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    assert '"ours"' in started.value.path().read_text()
    assert page.context.storage_state() == {"cookies": [], "origins": []}  # Nothing outlives the tab.

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Access token")).to_be_focused()
    assert ">ours<" not in page.content()
    assert page.evaluate("() => sessionStorage.length") == 0


def test_a_token_that_is_withdrawn_clears_the_page(visit, teach, tokens):
    teach(stuck("theirs", OTHER_CLASS))
    page = visit()
    sign_in(page, secret("other"))
    page.locator("#help").get_by_role("button", name="theirs").click()
    page.locator(".chart").wait_for()
    write_tokens(tokens, {name: grant for name, grant in TOKENS.items() if name != "other"})
    expect(page.locator("#refusal")).to_contain_text("withdrawn")
    assert "theirs" not in page.content()


def test_the_page_needs_no_token_has_a_strict_policy_and_serves_only_its_own_files(service):
    reply = service.client.get("/", headers={"Authorization": ""})
    policy = dict(each.split(" ", 1) for each in reply.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["form-action"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    for name in "absent.js", "%2E%2E", "..%2Fcli.py", "x" * 5000:
        assert service.client.get(f"/page/{name}").status_code == 404
