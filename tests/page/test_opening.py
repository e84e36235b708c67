"""When the demo opens a browser."""

import sys
import threading

import pytest

from streams import cli
from streams.http import page


@pytest.mark.parametrize(
    ("is_terminal", "options", "opens"), [(True, [], True), (True, ["--no-open"], False), (False, [], False)]
)
def test_the_demo_opens_the_page_only_on_a_terminal(monkeypatch, is_terminal, options, opens):
    asked = []
    monkeypatch.setattr("streams.embedded.demo.run", lambda _, open_page: asked.append(open_page))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    cli.build()(["demo", "--port", "0", *options], standalone_mode=False)
    assert asked == [opens]


def test_a_browser_is_opened_only_where_there_is_a_desktop(monkeypatch):
    opened, before = [], set(threading.enumerate())
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("sys.platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(name, raising=False)
    page.open_in_browser("without")
    monkeypatch.setenv("DISPLAY", ":0")
    page.open_in_browser("with")
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    assert opened == ["with"]
