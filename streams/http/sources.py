"""xAPI statements as a learning record store forwards them, and Caliper envelopes as a sensor sends them."""

import logging
import time
from collections import Counter

from fastapi import APIRouter, HTTPException, Request, Response

from mtlkt.errors import BadEvent
from streams.engine import Engine
from streams.http.bodies import MAX_RECORDS, json_reply, read_records
from streams.http.events import Refusal, Reply
from streams.monitoring import flow
from trainer.logs.wire import Wire

_log = logging.getLogger(__name__)


class SourceReply(Reply):
    skipped: dict[str, int]  # What was neither an answer nor a hint, by reason.


def router(engine: Engine, wire: Wire) -> APIRouter:
    routes = APIRouter()

    # Ralph forwards with the method by which a statement came. Forwarders do not follow a redirect to the other slash.
    @routes.api_route("/xapi/statements/", methods=["POST", "PUT"], include_in_schema=False)
    @routes.put("/xapi/statements", include_in_schema=False)
    @routes.post("/xapi/statements", summary="Track xAPI statements")
    async def post_statements(request: Request) -> Response:
        """Takes a statement or an array of them. Answers and hints are tracked, and the rest are counted."""
        return await track("xapi", request)

    @routes.post("/caliper/", include_in_schema=False)
    @routes.post("/caliper", summary="Track Caliper events")
    async def post_envelope(request: Request) -> Response:
        """Takes an envelope or an event. Graded answers and hints are tracked, and the rest are counted."""
        return await track("caliper", request)

    async def track(input_format: str, request: Request) -> Response:
        try:
            records = await read_records(request)
        except BadEvent as error:
            flow.count_rejected([error.field])
            return json_reply(SourceReply([], [], [Refusal(0, error.field, str(error))], {}), 400)
        events, rejected, skipped = [], [], Counter[str]()
        now, entries, stopwatch = time.time(), 0, flow.Stopwatch()
        for record in records:
            decoded = wire.decode(input_format, record, now)
            events += decoded.events
            rejected += [Refusal(entries + index, error.field, str(error)) for index, error in decoded.refused]
            skipped += decoded.skipped
            entries += len(decoded.events) + len(decoded.refused) + decoded.skipped.total()
            if entries > MAX_RECORDS:
                raise HTTPException(413, f"a request may hold {MAX_RECORDS:,} records at most")
        stopwatch.lap("decode")
        flow.count_rejected(refusal.field for refusal in rejected)
        flow.SKIPPED.inc(skipped.total())
        if rejected:  # No person reads the reply to a forwarder. The reason itself may quote the record.
            fault = rejected[0].field or "its form"
            _log.warning("%s: refused %d of %d records, the first for %s", input_format, len(rejected), entries, fault)
        if not events:
            return json_reply(SourceReply([], [], rejected, skipped), 400 if rejected and not skipped else 200)
        answers = await engine.submit(events)
        return json_reply(SourceReply(answers.predictions, answers.alerts, rejected, skipped))

    return routes
