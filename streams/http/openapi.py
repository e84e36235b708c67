"""The OpenAPI document, and the JSON Schemas of the topics' records.

FastAPI knows the paths and their parameters. Bodies are msgspec's, so their schemas are added here.
"""

from functools import cache
from typing import Any, Literal

import msgspec
from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi

from mtlkt.events import Event, encode_json
from mtlkt.reads.plans import Choice
from mtlkt.records import Alert, Prediction
from streams.engine import Rejected
from streams.http.bodies import Problem, json_reply
from streams.http.events import Reply
from streams.http.examples import IDS, Example, examples
from streams.http.guard import scope_needed
from streams.http.sources import SourceReply
from streams.http.students import Erasure, ToPredict, ToWeigh
from streams.log_records import LogRecord

TOPICS = {"actions": Event, "predictions": Prediction, "alerts": Alert, "rejected": Rejected, "log": LogRecord}

_JSON = "application/json"
_FOREIGN = dict[str, Any] | list[dict[str, Any]]  # xAPI and Caliper have specifications of their own.
_BODIES = {
    "post_events": Event | list[Event],
    "post_statements": _FOREIGN,
    "post_envelope": _FOREIGN,
    "predict": ToPredict,
    "next_questions": Choice,
    "explain": ToWeigh,
}
_OTHER_REPLIES: dict[str, dict[int, tuple[str, Any]]] = {
    "post_events": {202: ("A Kafka worker has published them.", Reply), 422: ("None was accepted.", Reply)},
    "post_statements": {200: ("Done.", SourceReply), 400: ("None was accepted.", SourceReply)},
    "post_envelope": {200: ("Done.", SourceReply), 400: ("None was accepted.", SourceReply)},
    "erase": {202: ("Kafka holds the erasure, and the student's worker has not yet come to it.", Erasure)},
}
_PROBLEMS = {
    401: "No valid token.",
    403: "The token lacks the scope or the class, or another site's page made the request.",
    404: "No event has named it.",
    422: "A field is wrong.",
    429: "Too much is in hand. Wait for `Retry-After`.",
    503: "The engine has stopped, or a partition is moving. Wait for `Retry-After`.",
}
_BODY_PROBLEMS = {408: "The body came too slowly.", 413: "The body is too large.", 415: "The body is compressed."}
_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "Any user name, with the token as the password."},
}


def describe(app: FastAPI) -> None:
    @app.get("/schemas/{topic}.json", summary="The JSON Schema of a topic's records")
    async def topic_schema(topic: Literal["actions", "predictions", "alerts", "rejected", "log"]) -> Response:
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        return json_reply(dialect | msgspec.json.schema(TOPICS[topic]))

    app.openapi = cache(lambda: _document(app))  # type: ignore[method-assign]


def _document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    schemas: dict[str, Any] = {}

    def content(kind: Any, example: Any = None) -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        schemas.update(components)
        return {_JSON: {"schema": schema} | ({} if example is None else {"example": msgspec.to_builtins(example)})}

    shown = examples()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = operation["operationId"]
            example, problems = shown.get(name, Example(None)), _PROBLEMS
            replies: dict[str, Any] = {"200": {"description": "Done."}}
            operation["responses"] = replies
            if name in _BODIES:
                operation["requestBody"] = {"required": True, "content": content(_BODIES[name], example.request)}
                problems = problems | _BODY_PROBLEMS
            if example.reply is not None:
                replies["200"]["content"] = _other_media(name, content(type(example.reply), example.reply))
            described = {status: (text, Problem) for status, text in problems.items()} | _OTHER_REPLIES.get(name, {})
            for status, (text, kind) in sorted(described.items()):
                replies[str(status)] = {"description": text, "content": content(kind)}
            if scope := scope_needed(method.upper(), path):
                operation["security"] = [{scheme: [scope]} for scheme in _SECURITY]
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["name"] in IDS:
                    parameter |= {"example": IDS[parameter["name"]], "description": "Any text, percent-encoded."}
    document["components"] = {"schemas": schemas, "securitySchemes": _SECURITY}
    return document


def _other_media(name: str, content: dict[str, Any]) -> Any:
    if name == "alerts":
        example = f"data: {encode_json(content[_JSON]['example']).decode()}\nid: 20\n\n"
        return {"text/event-stream": {"schema": {"type": "string"}, "example": example}}
    if name == "classroom":
        return content | {"text/csv": {"schema": {"type": "string"}}}
    return content
