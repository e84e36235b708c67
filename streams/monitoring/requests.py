"""Counting HTTP requests by their route's pattern. A path itself may hold a student's id."""

import time
from functools import cache
from http import HTTPMethod

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_METHODS = frozenset(HTTPMethod.__members__)
_REQUESTS = Counter("mtlkt_http_requests_total", "Requests answered.", ["route", "method", "status"])
_DURATION = Histogram(
    "mtlkt_http_request_duration_seconds",
    "Until the reply starts.",
    ["route"],
    buckets=(0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
)


class CountRequests:
    """Outside the guard, so that what it refuses is counted too: under the route "none", as is an unknown path."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, connection: Scope, receive: Receive, send: Send) -> None:
        began, is_counted = time.perf_counter(), False

        def count(status: int) -> None:
            nonlocal is_counted
            is_counted, method = True, connection["method"]
            route = getattr(connection.get("route"), "path", "none")
            requests, duration = _series(route, method if method in _METHODS else "other", status)
            requests.inc()
            duration.observe(time.perf_counter() - began)

        async def send_counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                count(message["status"])
            await send(message)

        try:
            await self._app(connection, receive, send_counted)
        except Exception:
            if not is_counted:
                count(500)
            raise


@cache
def _series(route: str, method: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, method, status), _DURATION.labels(route)
