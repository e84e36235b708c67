"""The teacher's page. Its files hold no data, so they need no token."""

import os
import sys
import threading
import webbrowser
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # The browser refuses to read any string as markup.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",  # Or an upgrade would leave a browser with modules of two versions.
}


def router() -> APIRouter:
    routes, files = APIRouter(include_in_schema=False), StaticFiles(directory=Path(__file__).parents[1] / "page")

    @routes.api_route("/page/{name}", methods=["GET", "HEAD"])
    async def page_file(request: Request, name: str) -> Response:
        response = await files.get_response(name, request.scope)
        response.headers.update(_HEADERS)
        return response

    @routes.api_route("/", methods=["GET", "HEAD"])
    async def page(request: Request) -> Response:
        return await page_file(request, "index.html")

    return routes


def open_in_browser(url: str) -> None:
    """With no desktop, `webbrowser` would give the terminal to a text browser, which cannot run the page."""
    if sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # It may wait for the browser's end.
