"""Answers, and the one place where an error becomes a problem document."""

import logging
import re
from collections.abc import AsyncIterator, Generator, Iterator, Sequence
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException
from litestar.handlers import HTTPRouteHandler
from litestar.types import Receive, Scope, Send

from api.schemas import STATUSES, Problem
from api.service.capacity import SHARE, SMALL_BYTES, Share
from api.service.exports import Download
from ledger.errors import Unavailable
from sheets.errors import VerdictError

Headers = Sequence[tuple[bytes, bytes]]

JSON, JSON_LINES, TEXT, PROBLEM = "application/json", "application/jsonl", "text/plain", "application/problem+json"
MULTIPART = "multipart/form-data"
_PROBLEM_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_encode = msgspec.json.Encoder().encode


class Reply:
    """A whole answer."""

    __slots__ = ("body", "headers", "status")

    def __init__(self, body: bytes, media_type: str = JSON, status: int = 200, headers: Headers = ()) -> None:
        self.body = body
        self.status = status
        self.headers = [_content_type(media_type), (b"content-length", b"%d" % len(body)), *headers]

    async def send(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        if len(self.body) <= SMALL_BYTES:
            await send({"type": "http.response.body", "body": self.body, "more_body": False})
        else:
            SHARE.get().leave_places()
            await _send_in_pieces(send, self.body)
            await send({"type": "http.response.body", "body": b"", "more_body": False})


class Streamed:
    """An answer in chunks. If making them fails, the connection is cut, so that the client sees it is not whole."""

    def __init__(self, chunks: Iterator[bytes] | AsyncIterator[bytes], media_type: str, headers: Headers = ()) -> None:
        self.chunks = chunks
        self.headers = [_content_type(media_type), *headers]

    async def send(self, scope: Scope, receive: Receive, send: Send) -> None:
        share = SHARE.get()
        share.watch()
        if isinstance(self.chunks, Iterator):
            await share.start_download()
        chunk = await self._next(share)
        await send({"type": "http.response.start", "status": 200, "headers": self.headers})
        try:
            while chunk is not None and "head" not in scope["state"]:
                await _send_in_pieces(send, chunk)
                if share.stopped:
                    return
                chunk = await self._next(share)
            await send({"type": "http.response.body", "body": b"", "more_body": False})
        except Unavailable:
            if not share.stopped:
                raise
        finally:
            if isinstance(self.chunks, Generator) and not self.chunks.gi_running:  # type: ignore[attr-defined]
                self.chunks.close()

    async def _next(self, share: Share) -> bytes | None:
        if isinstance(self.chunks, AsyncIterator):
            return await anext(self.chunks, None)
        chunks = self.chunks
        return await share.run(share.capacity.lanes.downloads, lambda: next(chunks, None), patient=True)


async def _send_in_pieces(send: Send, data: bytes) -> None:
    """Each piece waits for the one before to leave, so a slow reader is told from one that has stopped."""
    answers, holder = SHARE.get().capacity.answers, object()
    answers.add(holder, len(data))
    try:
        for start in range(0, len(data), SMALL_BYTES):
            await send({"type": "http.response.body", "body": data[start : start + SMALL_BYTES], "more_body": True})
    finally:
        answers.release(holder)


class Answer(Response[Any]):
    """What Litestar makes of a handler's struct."""

    def to_asgi_response(self, app: Any, request: Request[Any, Any, Any], **_: Any) -> Any:
        if isinstance(self.content, Reply | Streamed):
            return self.content.send
        return result_reply(request.route_handler, self.content).send


def result_reply(handler: HTTPRouteHandler, result: Any) -> Reply:
    """A handler's struct. A write that may append nothing says so with 200 for its 201."""
    unchanged = handler.opt.get("may_append_nothing") and result.receipt is None
    return json_reply(result, 200 if unchanged else handler.status_code)


def json_reply(value: Any, status: int = 200) -> Reply:
    """A struct as JSON."""
    return Reply(_encode(value), JSON, status)


def download_reply(download: Download) -> Streamed:
    """An export as a file to save."""
    return Streamed(download.chunks, download.media_type, [*attachment(download.filename), *download.headers])


def attachment(filename: str) -> Headers:
    """Headers that make a browser save the answer and never render it, whatever the name holds."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", filename[:120]).lstrip(".") or "file"
    exact = quote(re.sub(r"[\x00-\x1f\x7f/\\]", "_", filename[:120]), safe="")
    return [
        (b"content-disposition", f"attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}".encode()),
        (b"content-security-policy", b"default-src 'none'; sandbox"),
    ]


def problem_of(error: Exception) -> Problem:
    """What a client is told of an error. Of a bug it is told nothing, and the log gets the traceback."""
    field = None
    if isinstance(error, VerdictError):
        status = next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 422)
        detail, field = str(error), error.field
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, detail = error.status_code, error.detail
    else:
        logging.getLogger("verdict").error("a request failed", exc_info=error)
        status, detail = 500, "the server has a fault; its log says more, under this answer's X-Request-Id"
    return Problem("about:blank", HTTPStatus(status).phrase, status, detail, field)


def problem_reply(error: Exception) -> Reply:
    """An error as an answer."""
    problem = problem_of(error)
    reply = Reply(_encode(problem), PROBLEM, problem.status, _PROBLEM_HEADERS.get(problem.status, ()))
    if isinstance(error, HTTPException):
        reply.headers += [(name.encode(), value.encode()) for name, value in (error.headers or {}).items()]
    return reply


@cache
def _content_type(media_type: str) -> tuple[bytes, bytes]:
    return b"content-type", (f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type).encode()
