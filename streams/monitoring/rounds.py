"""The trainer's metrics: on a port of its own, and in a file, from which the embedded engine passes them on."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    disable_created_metrics,
    generate_latest,
    write_to_textfile,
)

from streams.embedded.retraining import METRICS_FILE
from trainer.periodic.rounds import PeriodicTrainer, Round

if TYPE_CHECKING:
    from streams.http.tokens import Tokens
    from trainer.fitting.loop import Progress

disable_created_metrics()

_OUTCOMES = ("promoted", "refused", "superseded", "skipped", "failed")


class RoundMetrics:
    def __init__(self, every_seconds: float) -> None:
        self.registry = CollectorRegistry()

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"mtlkt_trainer_{name}", meaning, labels, registry=self.registry)

        meaning = "Rounds. The gate passed the promoted and the superseded, and not the refused."
        self._rounds = Counter("mtlkt_trainer_rounds_total", meaning, ["outcome"], registry=self.registry)
        self._last = gauge("last_outcome", "1 for the outcome of the last round.", "outcome")
        self._ended = gauge("last_round_timestamp_seconds", "When it ended. Before the first, when the trainer began.")
        self._took = gauge("last_round_duration_seconds", "How long it took.")
        gauge("interval_seconds", "From one round to the next.").set(every_seconds)
        self._ended.set_to_current_time()
        for outcome in _OUTCOMES:
            self._rounds.labels(outcome)
            self._last.labels(outcome)

    def note(self, outcome: str, seconds: float) -> None:
        self._rounds.labels(outcome).inc()
        for each in _OUTCOMES:
            self._last.labels(each).set(each == outcome)
        self._ended.set_to_current_time()
        self._took.set(seconds)

    def serve(self, listener: socket.socket, tokens: "Tokens | None") -> None:
        """On a thread, for as long as the process lives, behind the same guard as an engine."""
        import uvicorn
        from fastapi import FastAPI, Response

        from streams.http.guard import Guard
        from streams.http.server import configure

        app = FastAPI(openapi_url=None)
        app.add_middleware(Guard, tokens=tokens)

        @app.get("/metrics")
        async def metrics() -> Response:
            text = generate_latest(REGISTRY) + generate_latest(self.registry)
            return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

        @app.get("/healthz")
        @app.get("/readyz")
        async def alive() -> Response:
            return Response("ok\n", media_type="text/plain")

        threading.Thread(target=uvicorn.Server(configure(app)).run, args=([listener],), daemon=True).start()


@dataclass(frozen=True)
class MeasuredTrainer(PeriodicTrainer):
    metrics: RoundMetrics = field(kw_only=True)

    def round(self, progress: "Progress | None" = None) -> Round:
        began, outcome = time.monotonic(), "failed"
        try:
            result = super().round(progress)
            outcome = result.outcome
        finally:
            self.metrics.note(outcome, time.monotonic() - began)
            with suppress(OSError):  # The folder is missing or full, which the round itself reports.
                write_to_textfile(str(self.cache.folder / METRICS_FILE), self.metrics.registry)
        return result
