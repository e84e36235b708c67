"""What every request passes before it reaches a route: where it comes from, its token, and the room for it."""

import asyncio
import base64
import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Send
from starlette.types import Scope as Connection

from streams.http.bodies import MAX_BODY_BYTES, problem
from streams.http.tokens import ANYONE, Grant, Scope, Tokens

MAX_REQUESTS = 512  # In hand at once.
MAX_BYTES_IN_HAND = 16 * MAX_BODY_BYTES
STREAM, PEER = "/v1/alerts", "/peer"

# The scope that a request needs, by its method and path; None for no token at all. Whatever is not here needs "admin".
_NEEDS: list[tuple[str, Scope | None]] = [
    (r"(GET|HEAD) /(|page/.*|favicon\.ico|openapi\.json|schemas/.*|healthz|readyz)", None),  # These hold no data.
    (f"POST {PEER}", None),  # Workers sign their requests instead.
    (r"(POST|PUT) /(v1/events|xapi/statements/?|caliper/?)", "write"),
    (r"GET /v1/(at-risk|alerts|accuracy|classes|questions|(students|classes|questions|skills)/.*)", "read"),
    (r"POST /v1/students/.*/(predict|next|explain)", "read"),
    (r"GET /metrics", "metrics"),
]
_RULES = [(re.compile(pattern).fullmatch, scope) for pattern, scope in _NEEDS]
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")
_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]


def scope_needed(method: str, path: str) -> Scope | None:
    return next((scope for matches, scope in _RULES if matches(f"{method} {path}")), "admin")


def classes_of(request: Request) -> list[str] | None:
    """The classes to which a request's token is confined, if it is."""
    return request.state.grant.classes


def grant_now(request: Request) -> Grant | None:
    """For a long reply: what its token allows by now."""
    look_up: Callable[[], Grant | None] = request.state.look_up
    return look_up()


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens | None) -> None:
        self._app, self._tokens = app, tokens
        self._requests = self._bytes = 0

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        if connection["type"] != "http":
            return await self._app(connection, receive, send)
        # Routes match the path as it was sent, so that %2F in an id is not taken for the end of the id.
        path = connection["path"] = connection["raw_path"].decode("latin-1")
        headers, needed = Headers(scope=connection), scope_needed(connection["method"], path)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ALWAYS, *[(b"cache-control", b"no-store")] * bool(needed)]
            await send(message)

        is_counted, size = path not in (STREAM, "/healthz", "/readyz", "/metrics"), _size(headers)
        try:
            self._require_own_site(headers, is_open=needed is None)
            if needed:
                grant = self._require_scope(headers, needed)
                connection["state"] = {"grant": grant, "look_up": lambda: self._grant(headers)}
            if is_counted and (self._requests >= MAX_REQUESTS or self._bytes + size > MAX_BYTES_IN_HAND):
                raise HTTPException(429, "too many requests are in hand: try again shortly", {"Retry-After": "1"})
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, headers=refusal.headers)(
                connection, receive, send_guarded
            )
        if not (is_counted and needed):  # A caller with no token can hold no place.
            return await self._app(connection, receive, send_guarded)
        self._hold(1, size)
        try:
            return await self._app(connection, receive, send_guarded)
        finally:
            # A read never waits. It keeps its place until all that came with it have been counted too.
            asyncio.get_running_loop().call_soon(self._hold, -1, -size)

    def _hold(self, requests: int, size: int) -> None:
        self._requests += requests
        self._bytes += size

    def _require_own_site(self, headers: Headers, is_open: bool) -> None:
        """Another site's page can make a browser send requests here, even under a name of its own that leads here."""
        host, origin, site = headers.get("host", ""), headers.get("origin"), headers.get("sec-fetch-site")
        if self._tokens is None and not _is_loopback(host):
            raise HTTPException(403, "with no --tokens, the Host must be localhost or a loopback address")
        if site is not None:  # Browsers set it, and a proxy that rewrites the Host leaves it alone.
            is_own = site in ("same-origin", "none") or (is_open and headers.get("sec-fetch-mode") == "navigate")
        else:
            is_own = origin is None or origin.lower().partition("://")[2] == host.lower() != ""
        if not is_own:
            raise HTTPException(403, "a page of another site may not call this service")

    def _require_scope(self, headers: Headers, needed: Scope) -> Grant:
        if (grant := self._grant(headers)) is None:
            # Never a challenge for Basic: a browser would remember the password, and send it for any site.
            raise HTTPException(401, "send a valid token: Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        if not grant.allows(needed):
            raise HTTPException(403, f"this token lacks the scope {needed}")
        return grant

    def _grant(self, headers: Headers) -> Grant | None:
        return ANYONE if self._tokens is None else self._tokens.grant(_secret(headers.get("authorization", "")))


def _secret(authorization: str) -> bytes:
    """A bearer token, or the password of Basic, which is all that some learning record stores can send."""
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(binascii.Error):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""


def _is_loopback(host: str) -> bool:
    if (parts := _HOST.fullmatch(host)) is None:
        return False
    name = (parts[1] or parts[2]).lower()
    with suppress(ValueError):
        return ip_address(name).is_loopback
    return name == "localhost"


def _size(headers: Headers) -> int:
    """Of its body: a guess, where it declares none. One that declares too much is refused unread."""
    if "transfer-encoding" in headers:
        return MAX_BODY_BYTES // 8
    size = int(headers.get("content-length", 0))
    return size if size <= MAX_BODY_BYTES else 0
