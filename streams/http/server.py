"""Listening on a port, and stopping."""

import asyncio
import errno
import logging
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from mtlkt.errors import MtlktError

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 10


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a busy one is known at once. Early callers wait until the engine is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MtlktError(f"port {port} of {host} is in use: stop what holds it, or give another --port") from None
        raise MtlktError(f"cannot listen on port {port} of {host}: {error.strerror}") from None
    if not ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("%s is not a loopback address: anyone who can reach it can send events", host)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again at the end, which would kill us before the state is closed."""
        before = {stop: signal.signal(stop, self.handle_exit) for stop in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for stop, handler in before.items():
                signal.signal(stop, handler)


def run_server(app: FastAPI, listener: socket.socket, *jobs: Callable[[], Awaitable[None]]) -> None:
    """Serve, beside these jobs, until SIGINT, SIGTERM or the end of a job, whose error is then raised.

    Requests in hand are answered before the jobs are cancelled, and the jobs are given time to tidy up.
    """
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,  # Paths hold students' ids.
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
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
