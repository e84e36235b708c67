"""Classes, who is at risk, questions, skills and the model's accuracy."""

import asyncio
import io
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Query, Request, Response

from mtlkt.reads import plans
from mtlkt.reads.accuracy import AccuracyQuery
from mtlkt.reads.checking import checked
from mtlkt.reads.classes import ClassesQuery, ClassQuery, Classroom
from mtlkt.reads.difficulty import HardestQuery
from streams.engine import Engine
from streams.http.asking import MAX_ID_CHARACTERS, follow, path_id, permitted
from streams.http.bodies import json_reply
from streams.http.guard import classes_of
from trainer.logs.escaping import escape

IdOption = Annotated[str | None, Query(min_length=1, max_length=MAX_ID_CHARACTERS)]
Limit = Annotated[int, Query(ge=1, le=1000)]


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.get("/classes", summary="The classes")
    async def classes(request: Request) -> Response:
        """Those that the token may read, with the number of students in each."""
        return json_reply(await engine.ask(ClassesQuery(classes_of(request))))

    @routes.get("/classes/{class_id:path}", summary="A class, students by skills")
    async def classroom(
        request: Request,
        class_id: str,
        limit: Limit = 1000,
        after: Annotated[str, Query(description="The `next` of the page before.")] = "",
        format: Annotated[Literal["json", "csv"], Query(description="CSV has every page.")] = "json",
    ) -> Response:
        """Each student's mastery of the skills that the class has worked on."""
        class_id = path_id("class_id", class_id)
        permitted(request, class_id)
        if format == "json":
            query = checked(ClassQuery, class_id=class_id, limit=limit, after=after)
            return json_reply(await engine.ask(query))
        pages = [await engine.ask(ClassQuery(class_id=class_id))]
        while after_these := pages[-1].next:
            await asyncio.sleep(0)
            pages.append(await engine.ask(ClassQuery(class_id=class_id, after=after_these)))
        disposition = {"Content-Disposition": 'attachment; filename="class.csv"'}
        return Response(_csv(pages), media_type="text/csv; charset=utf-8", headers=disposition)

    @routes.get("/at-risk", summary="Who needs help now")
    async def at_risk(request: Request, class_id: IdOption = None, limit: Limit = 100) -> Response:
        """Open episodes that have had an alert, and students who are wheel-spinning: the most recently active first."""
        plan = plans.at_risk(permitted(request, class_id), limit, named=class_id is not None)
        return json_reply(await follow(engine, plan))

    @routes.get("/questions", summary="The hardest questions")
    async def hardest(
        request: Request, skill_id: IdOption = None, class_id: IdOption = None, limit: Limit = 20
    ) -> Response:
        """Of all, of a skill, or of those that a class has met lately. Each has had ten first attempts at least."""
        permitted(request, class_id)
        return json_reply(await engine.ask(HardestQuery(skill_id, class_id, limit)))

    @routes.get("/questions/{question_id:path}", summary="A question")
    async def question(question_id: str) -> Response:
        """Its difficulty and time, its common wrong answers, and the skills that go with its own."""
        return json_reply(await follow(engine, plans.question(path_id("question_id", question_id))))

    @routes.get("/skills/{skill_id:path}", summary="A skill")
    async def skill(skill_id: str) -> Response:
        """Its difficulty and time, its hardest questions, and the skills that go with it."""
        return json_reply(await follow(engine, plans.skill(path_id("skill_id", skill_id))))

    @routes.get("/accuracy", summary="The model's live accuracy")
    async def accuracy() -> Response:
        """How the latest predictions turned out."""
        return json_reply(await engine.ask(AccuracyQuery()))

    return routes


def _csv(pages: list[Classroom]) -> bytes:
    """A row for each student and a column for each skill. The heading is written as cells: it is users' text too."""
    skills = sorted({skill for page in pages for skill in page.skills})
    students = sorted((student for page in pages for student in page.students), key=lambda each: each.student_id)
    levels = ([round(s.skills[skill].mastery, 4) if skill in s.skills else None for s in students] for skill in skills)
    columns = [pl.Series(f"{i}", column, pl.Float64) for i, column in enumerate(levels)]
    heading = pl.DataFrame([["student_id", *skills]], orient="row")
    body = pl.DataFrame([pl.Series("id", [student.student_id for student in students], pl.String), *columns])
    out = io.BytesIO()
    for frame in (heading, body):
        # With the byte order mark, Excel reads any script. Quoted, no separator of any locale splits an id.
        text = frame.with_columns(escape(pl.col(name)) for name, kind in frame.schema.items() if kind == pl.String)
        text.write_csv(out, include_header=False, include_bom=frame is heading, quote_style="non_numeric")
    return out.getvalue()
