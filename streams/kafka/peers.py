"""Workers asking each other. Requests and replies are signed with the cluster's secret, which is never sent."""

import hmac
import time
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256
from typing import Any

import aiohttp
import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from mtlkt.errors import NotFound, NotInClass
from mtlkt.events import encode_json
from mtlkt.reads.accuracy import AccuracyQuery
from mtlkt.reads.checking import from_json
from mtlkt.reads.classes import ClassesQuery, ClassQuery
from mtlkt.reads.difficulty import HardestQuery, SkillQuestionsQuery
from mtlkt.reads.episodes import AtRiskQuery
from mtlkt.reads.explaining import ExplainQuery
from mtlkt.reads.predicting import PredictQuery
from mtlkt.reads.query import Query
from mtlkt.reads.questions import QuestionQuery, RelatedQuery, SkillQuery
from mtlkt.reads.students import HistoryQuery, StudentQuery
from streams.engine import Unavailable
from streams.http.bodies import read_body
from streams.http.guard import PEER

SIGNATURE = "mtlkt-signature"
_SKEW_SECONDS = 300
_PATIENCE_SECONDS = 5
_REFUSALS = {kind.__name__: kind for kind in (NotFound, NotInClass, Unavailable)}

_OfStudent = StudentQuery | HistoryQuery | PredictQuery | ExplainQuery
_OfSchool = ClassesQuery | ClassQuery | AtRiskQuery | AccuracyQuery
_OfBank = QuestionQuery | SkillQuery | RelatedQuery | HardestQuery | SkillQuestionsQuery


class _Asked(msgspec.Struct):
    query: _OfStudent | _OfSchool | _OfBank
    partitions: list[int]


class _Told(msgspec.Struct):
    parts: msgspec.Raw
    refusal: tuple[str, str] | None = None  # It is signed too: any server at that address could say 404.


class Peers:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    @cached_property
    def _client(self) -> aiohttp.ClientSession:
        """Not httpx: it yields to the loop a dozen times in a request, and a batch of events may run each time."""
        # A connection is dropped here before uvicorn's five idle seconds would drop it there, under a request.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
        return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(_PATIENCE_SECONDS))

    async def parts(self, url: str, query: Query[Any], partitions: list[int]) -> list[Any]:
        body = encode_json({"query": query, "partitions": partitions})
        signature = self._signed(f"{int(time.time())}.{sha256(body).hexdigest()}")
        try:
            endpoint, headers = url.rstrip("/") + PEER, {SIGNATURE: signature}
            async with self._client.post(endpoint, data=body, headers=headers, allow_redirects=False) as reply:
                content = await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"the worker at {url} does not answer ({type(error).__name__})") from None
        if not _same(reply.headers.get(SIGNATURE, ""), self._countersigned(signature, content)):
            raise Unavailable(f"what answers at {url}, with {reply.status}, is not a ready worker of this cluster")
        told = msgspec.json.decode(content, type=_Told)
        if told.refusal:
            raise _REFUSALS[told.refusal[0]](told.refusal[1])
        return msgspec.json.decode(told.parts, type=list[query.Part])  # type: ignore[name-defined]

    def router(self, read: Callable[[Query[Any], list[int]], list[Any]]) -> APIRouter:
        routes = APIRouter()

        @routes.post(PEER, include_in_schema=False)
        async def answer(request: Request) -> Response:
            signature = request.headers.get(SIGNATURE, "")
            asked = from_json(await self._signed_body(request, signature), _Asked)
            try:
                body = encode_json({"parts": read(asked.query, asked.partitions)})
            except (NotFound, NotInClass, Unavailable) as error:
                body = encode_json({"parts": [], "refusal": (type(error).__name__, str(error))})
            return Response(body, headers={SIGNATURE: self._countersigned(signature, body)})

        return routes

    async def close(self) -> None:
        await self._client.close()

    async def _signed_body(self, request: Request, signature: str) -> bytes:
        """A stranger's body is not read."""
        claim = signature.rpartition(".")[0]
        when, _, digest = claim.partition(".")
        if _same(signature, self._signed(claim)) and abs(time.time() - int(when)) < _SKEW_SECONDS:
            body = await read_body(request)
            if sha256(body).hexdigest() == digest:
                return body
        raise HTTPException(401, "only a worker of this cluster, with a clock within five minutes, may ask this")

    def _signed(self, claim: str) -> str:
        return f"{claim}.{hmac.digest(self._secret, b'ask ' + claim.encode(), 'sha256').hex()}"

    def _countersigned(self, signature: str, body: bytes) -> str:
        return hmac.digest(self._secret, b"tell " + signature.encode() + body, "sha256").hex()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
