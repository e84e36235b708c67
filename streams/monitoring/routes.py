"""/metrics, /healthz and /readyz of an engine. They run on its event loop: if that is blocked, they do not answer."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.core import Metric

from streams.model_watch import ModelWatch
from streams.monitoring.requests import CountRequests
from streams.monitoring.vitals import Vitals, disk_metrics, model_metrics


@dataclass
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def monitor(
    app: FastAPI, vitals: Callable[[], Vitals], watch: ModelWatch, state: Path, trainer_file: Path | None = None
) -> None:
    """`trainer_file` has the metrics of a trainer that belongs to this process, and has no port of its own."""

    def look() -> Vitals:
        return replace(vitals(), unready="stopping") if app.state.stopping else vitals()

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        disk = await asyncio.to_thread(disk_metrics, state)
        text = generate_latest(_Scrape([*REGISTRY.collect(), *look().metrics(), *model_metrics(watch), *disk]))
        if trainer_file:
            with suppress(FileNotFoundError):  # It has not finished a round yet.
                text += trainer_file.read_bytes()
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def healthz() -> Response:
        return _verdict(look().stuck)

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    async def readyz() -> Response:
        now = look()
        return _verdict(now.stuck or now.unready)

    app.add_middleware(CountRequests)


def _verdict(fault: str | None) -> Response:
    return PlainTextResponse(f"{fault or 'ok'}\n", 503 if fault else 200)
