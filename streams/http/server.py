"""Listening on a port, and stopping."""

import asyncio
import errno
import re
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from mtlkt.errors import MtlktError

_SECONDS_TO_FINISH = 10


def listen(host: str, port: int, *, has_tokens: bool = False) -> socket.socket:
    """Take the port first, so that a busy one is known at once. Early callers wait until the engine is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or None, port, family, socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[0][4]
        if not has_tokens and not ip_address(address[0]).is_loopback:
            raise MtlktError(f"other machines could reach {address[0]}, so it needs --tokens: see docs/access.md")
        listener = socket.create_server(address, family=family, backlog=2048)
    except UnicodeError:
        raise MtlktError(f"--host takes an address or a host's name, not {host!r}") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MtlktError(f"port {port} of {host} is in use: stop what holds it, or give another --port") from None
        raise MtlktError(f"cannot listen on port {port} of {host}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    return _url(*listener.getsockname()[:2])


def own_url(listener: socket.socket, given: str | None) -> str:
    """Where others reach this service. One that listens everywhere gives the address that its host's name has."""
    if given is not None:
        if not re.fullmatch(r"https?://(?:[A-Za-z0-9._-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]{1,5})?/?", given):
            raise MtlktError(f"--advertise takes an address such as http://worker-1:8000, not {given!r}")
        return given
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        try:
            host = socket.getaddrinfo(socket.gethostname(), port, listener.family)[0][4][0]
        except OSError:
            raise MtlktError("this host's name has no address: give --advertise URL, for the other workers") from None
    return _url(host, port)


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.app.state.stopping = True  # type: ignore[union-attr]  # Or a stream of alerts would never end.
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again at the end, which would kill us before the state is closed."""
        before = {stop: signal.signal(stop, self.handle_exit) for stop in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for stop, handler in before.items():
                signal.signal(stop, handler)


def configure(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,  # Paths hold students' ids.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )


def run_server(app: FastAPI, listener: socket.socket, *jobs: Callable[[], Awaitable[None]]) -> None:
    """Serve, beside these jobs, until SIGINT, SIGTERM or the end of a job, whose error is then raised.

    Requests in hand are answered before the jobs are cancelled, and the jobs are given time to tidy up.
    """
    config = configure(app)
    server = _Server(config)

    async def serve() -> None:
        tasks = [asyncio.ensure_future(job()) for job in jobs]
        for task in tasks:
            task.add_done_callback(lambda _: setattr(server, "should_exit", True))
        try:
            await server.serve([listener])
        finally:
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
        for ending in endings:
            if isinstance(ending, Exception):
                raise ending

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())
