"""POST /v1/events"""

import time

import msgspec
from fastapi import APIRouter, Request, Response

from mtlkt.errors import BadEvent
from mtlkt.events import decode_event
from mtlkt.records import Alert, Prediction
from streams.engine import Engine
from streams.http.bodies import json_reply, read_records
from streams.monitoring import flow
from trainer.logs.wire import Wire


class Refusal(msgspec.Struct):
    index: int  # Of the record in the request, from 0.
    field: str | None
    reason: str


class Reply(msgspec.Struct):
    predictions: list[Prediction]
    alerts: list[Alert]
    rejected: list[Refusal]


def router(engine: Engine, wire: Wire) -> APIRouter:
    routes = APIRouter()

    @routes.post("/v1/events", summary="Track events")
    async def post_events(request: Request) -> Response:
        """Takes an event, an array of them or JSON Lines, and answers with their predictions once they are durable."""
        try:
            records = await read_records(request)
        except BadEvent as error:
            flow.count_rejected([error.field])
            return json_reply(Reply([], [], [Refusal(0, error.field, str(error))]), 422)
        now, stopwatch = time.time(), flow.Stopwatch()
        events, rejected = [], []
        for index, record in enumerate(records):
            try:
                events.append(decode_event(record, now))
            except BadEvent as error:
                flow.count_rejected([error.field])
                rejected.append(Refusal(index, error.field, str(error)))
        stopwatch.lap("decode")
        if not events:
            return json_reply(Reply([], [], rejected), 422)
        wire.tag(events)
        answers = await engine.submit(events)
        # A Kafka worker has only published them: their predictions come on a topic.
        return json_reply(Reply(answers.predictions, answers.alerts, rejected), 200 if answers.predictions else 202)

    return routes
