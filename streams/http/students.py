"""/v1/students/{id} and what lies under it."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response

from mtlkt.fold.layout import WINDOW
from mtlkt.reads import plans
from mtlkt.reads.checking import from_json
from mtlkt.reads.explaining import ExplainQuery, ToExplain
from mtlkt.reads.predicting import Candidates, PredictQuery, Timestamp
from mtlkt.reads.students import HistoryQuery, StudentQuery
from streams.engine import Engine
from streams.http.asking import follow, path_id
from streams.http.bodies import json_reply, read_body
from streams.http.guard import classes_of
from trainer.logs.wire import Wire

MAX_QUESTIONS_BYTES = 1 << 20
_UNDER_A_STUDENT = {"history": "GET", "predict": "POST", "next": "POST", "explain": "POST"}


class ToPredict(msgspec.Struct, forbid_unknown_fields=True):
    questions: Candidates
    timestamp: Timestamp | None = None


class ToWeigh(msgspec.Struct, forbid_unknown_fields=True):
    questions: ToExplain
    timestamp: Timestamp | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=WINDOW)] = 5


class Erasure(msgspec.Struct):
    """Both are null in a reply of 202."""

    events: int | None
    in_ledger: bool | None


def router(engine: Engine, wire: Wire) -> APIRouter:
    routes = APIRouter(prefix="/v1/students")

    def about(request: Request, student_id: str) -> dict[str, Any]:
        return {"student_id": path_id("student_id", student_id), "within": classes_of(request)}

    async def asked(request: Request, kind: type[Any]) -> Any:
        body = from_json(await read_body(request, MAX_QUESTIONS_BYTES), kind)
        wire.tag(body.questions or ())
        return body

    @routes.get("/{student_id:path}/history", summary="A student's recent answers")
    async def history(
        request: Request, student_id: str, limit: Annotated[int, Query(ge=1, le=WINDOW)] = WINDOW
    ) -> Response:
        """The latest answers, the oldest first, with mastery after each."""
        return json_reply(await engine.ask(HistoryQuery(**about(request, student_id), limit=limit)))

    @routes.get("/{student_id:path}", summary="A student")
    async def student(request: Request, student_id: str) -> Response:
        """Mastery of each skill with the answers behind it, and the open episodes with their risks."""
        _require_no_route(student_id)
        return json_reply(await engine.ask(StudentQuery(**about(request, student_id))))

    @routes.post("/{student_id:path}/predict", summary="The chance of a right answer")
    async def predict(request: Request, student_id: str) -> Response:
        """For each question, the `p_correct` that its answer would get if it came next. Nothing changes."""
        body = msgspec.structs.asdict(await asked(request, ToPredict))
        return json_reply(await engine.ask(PredictQuery(**about(request, student_id), **body)))

    @routes.post("/{student_id:path}/next", summary="What to ask next")
    async def next_questions(request: Request, student_id: str) -> Response:
        """These questions, or a skill's known ones, by how near their chance of success is to `target`."""
        choice = await asked(request, plans.Choice)
        return json_reply(await follow(engine, plans.next_questions(choice=choice, **about(request, student_id))))

    @routes.post("/{student_id:path}/explain", summary="What a prediction drew on")
    async def explain(request: Request, student_id: str) -> Response:
        """For each question, the past answers and the skills that weighed most."""
        body = msgspec.structs.asdict(await asked(request, ToWeigh))
        return json_reply(await engine.ask(ExplainQuery(**about(request, student_id), **body)))

    @routes.delete("/{student_id:path}", summary="Erase a student")
    async def erase(student_id: str) -> Response:
        """Takes the student out of the tables, the indexes, the log and the trainer's cache. It cannot be undone."""
        _require_no_route(student_id)
        receipt = await engine.erase(path_id("student_id", student_id))
        if receipt is None:
            return json_reply(Erasure(None, None), 202)
        return json_reply(Erasure(receipt.events, receipt.in_ledger))

    return routes


def _require_no_route(raw_id: str) -> None:
    """An id may hold bare slashes, so `ada/predict` under the wrong method would pass for one."""
    _, slash, ending = raw_id.rpartition("/")
    if slash and (method := _UNDER_A_STUDENT.get(ending)):
        detail = f"/{ending} takes {method}; if it is part of the student's id, write its slash as %2F"
        raise HTTPException(405, detail, {"Allow": method})
