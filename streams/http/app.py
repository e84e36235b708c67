"""The routers, put together around an engine."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from streams.engine import Engine, Overloaded, Unavailable
from streams.http import events, sources
from trainer.logs.wire import Wire


def create_app(engine: Engine, wire: Wire) -> FastAPI:
    # FastAPI's pages of documentation load their scripts from another host.
    app = FastAPI(title="mtlkt", version=version("mtlkt"), docs_url=None, redoc_url=None)
    app.include_router(events.router(engine, wire))
    app.include_router(sources.router(engine, wire))
    app.add_exception_handler(Overloaded, _try_again)
    app.add_exception_handler(Unavailable, _try_again)
    return app


async def _try_again(_: Request, error: Exception) -> JSONResponse:
    status = 429 if isinstance(error, Overloaded) else 503
    return JSONResponse({"detail": str(error)}, status, headers={"Retry-After": "1"})
