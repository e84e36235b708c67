import shutil

import pytest

from tests.support import packages

FLAGS = ["--disable-gpu", "--disable-quic"]  # Playwright itself turns off updates, sync and background networking.
PATIENCE_MS = 60_000


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: while Playwright runs, its event loop keeps `asyncio.run` from this thread."""
    from playwright.sync_api import expect, sync_playwright

    try:
        with packages.one_at_a_time():
            if not find_chromium():
                packages.install(["chromium"], "The page's tests need Chromium")
    except packages.MissingPackages as error:
        pytest.skip(str(error))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS) as it:
        yield it


@pytest.fixture
def visit(browser, service):
    """Opens the page in a new profile. A script's error, a breach of the policy or a call elsewhere fails the test."""
    origin, contexts, faults = str(service.client.base_url).rstrip("/"), [], []

    def note_message(message):
        if message.type in ("error", "warning") and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def note_request(request):
        if not request.url.startswith(f"{origin}/") or "secret-of" in request.url:
            faults.append(request.url)

    def visit(fragment="", before=lambda page: None, **device):
        contexts.append(browser.new_context(**{"viewport": {"width": 1440, "height": 1000}, **device}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", note_message)
        page.on("request", note_request)
        before(page)
        page.goto(f"{origin}/{fragment}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
