"""The routers, put together around an engine and behind the guard."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from mtlkt.errors import BadInput, MtlktError, NotFound, NotInClass
from streams.engine import Engine, Overloaded
from streams.http import alerts, events, openapi, page, school, sources, students
from streams.http.bodies import problem
from streams.http.guard import Guard
from streams.http.tokens import Tokens
from trainer.logs.wire import Wire

_STATUSES = {BadInput: 422, NotFound: 404, NotInClass: 403, Overloaded: 429}


def create_app(engine: Engine, wire: Wire, tokens: Tokens | None = None) -> FastAPI:
    """A route that is added needs the scope "admin", until `guard.py` lists it."""
    # FastAPI's pages of documentation load their scripts from another host.
    app = FastAPI(
        title="mtlkt",
        version=version("mtlkt"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.stopping = False
    app.include_router(events.router(engine, wire))
    app.include_router(students.router(engine, wire))
    app.include_router(school.router(engine))
    app.include_router(alerts.router(engine.alerts))
    app.include_router(sources.router(engine, wire))
    app.include_router(page.router())
    openapi.describe(app)
    app.add_exception_handler(MtlktError, _refused)
    app.add_exception_handler(HTTPException, _http_error)
    app.add_exception_handler(RequestValidationError, _bad_parameter)
    app.add_middleware(Guard, tokens=tokens)
    return app


async def _refused(_: Request, error: Exception) -> Response:
    """Any other error of ours is the engine's, such as a partition that is moving or a disk that is full."""
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return problem(status, str(error), getattr(error, "field", None), headers)


async def _http_error(_: Request, error: Any) -> Response:
    return problem(error.status_code, error.detail, headers=error.headers)


async def _bad_parameter(_: Request, error: Any) -> Response:
    first = error.errors()[0]
    field, reason = str(first["loc"][-1]), first["msg"]
    return problem(422, f"{field}: {reason[0].lower()}{reason[1:]}", field)
