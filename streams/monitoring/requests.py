"""Counting HTTP requests by their route's pattern. A path itself may hold a student's id."""

from collections import defaultdict
from collections.abc import Awaitable, Iterator
from http import HTTPMethod
from time import perf_counter

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streams.monitoring.histograms import Histogram

_METHODS = frozenset(HTTPMethod.__members__)
_SECONDS = (0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class _Requests(Collector):
    def __init__(self) -> None:
        self._counts = defaultdict[tuple[str, str, int], int](int)
        self._durations = Histogram(
            "mtlkt_http_request_duration_seconds", "Until the reply starts.", _SECONDS, ["route"]
        )

    def add(self, connection: Scope, status: int, seconds: float) -> None:
        route, method = getattr(connection.get("route"), "path", "none"), connection["method"]
        self._counts[route, method if method in _METHODS else "other", status] += 1
        self._durations.series(route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily("mtlkt_http_requests", "Requests answered.", labels=["route", "method", "status"])
        for (route, method, status), count in self._counts.items():
            family.add_metric([route, method, str(status)], count)
        yield family


_ANSWERED = _Requests()
REGISTRY.register(_ANSWERED)


class CountRequests:
    """Outside the guard, so that what it refuses is counted too: under the route "none", as is an unknown path."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, connection: Scope, receive: Receive, send: Send) -> None:
        began, is_counted = perf_counter(), False

        def send_counted(message: Message) -> Awaitable[None]:
            nonlocal is_counted
            if not is_counted:  # The first message starts the reply.
                is_counted = True
                _ANSWERED.add(connection, message["status"], perf_counter() - began)
            return send(message)

        try:
            await self._app(connection, receive, send_counted)
        except Exception:
            if not is_counted:
                _ANSWERED.add(connection, 500, perf_counter() - began)
            raise
