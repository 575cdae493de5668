"""Declaring pages and forms, and what every one of them goes through: session, roles, CSRF token and headers."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

import msgspec
from litestar import Request
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp

from api.http.replies import Reply, Streamed, problem_of
from api.http.requests import BodyBudget
from api.service.commands import Writes
from api.service.committer import Idempotency
from api.service.node import Service
from api.service.queries import Reader
from api.settings import Settings
from api.web.rendering import Page, render
from api.web.visit import Visit, url
from ledger.domain.access import require
from ledger.domain.events import Role
from ledger.errors import Unauthenticated
from sheets.errors import TooLarge, VerdictError

Answer = Page | Reply | Streamed

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
]
_PUBLIC_FORM_BYTES = 16 * 1024


@dataclass(frozen=True)
class Route:
    """An address of the console.

    `roles` only turn a request away before its body is read; the reader and the ledger have the last word.
    When a form is refused, the page `again` is shown with the cause and with what was typed.
    """

    method: Literal["GET", "POST"]
    path: str
    answer: Callable[[Visit], Awaitable[Answer]]
    roles: tuple[Role, ...] = ()
    public: bool = False
    again: "Route | None" = None

    def handler(self, service: Service, settings: Settings, budget: BodyBudget) -> HTTPRouteHandler:
        """The Litestar handler."""

        async def handle(request: Request[Any, Any, Any]) -> ASGIApp:
            visit = Visit(service, settings, request.scope)
            try:
                reply = await _finish(await self._serve(visit, request, budget), visit)
            except Exception as error:
                visit.problem = problem_of(error)
                reply = await _finish(Page("problem"), visit)
            reply.headers += _HEADERS + visit.set_cookies
            return reply

        path = self.path.replace("}", ":str}")
        return HTTPRouteHandler(path, http_method=self.method, status_code=200, before_request=handle)(handle)

    async def _serve(self, visit: Visit, request: Request[Any, Any, Any], budget: BodyBudget) -> Answer:
        await asyncio.to_thread(visit.identify)
        visit.read_query(request.scope["query_string"])
        if visit.reader is None and not self.public:
            if b"hx-request" in visit.headers:
                return Reply(b"", "text/plain", headers=[(b"hx-refresh", b"true")])
            if self.method == "GET":
                return visit.redirect(url("/", next=visit.link()))
            raise Unauthenticated("your session has ended, and nothing was recorded; sign in again")
        if visit.reader and self.roles:
            require(visit.reader.principal, *self.roles)
        if self.method == "GET":
            return await self._attempt(visit)
        if self.public and not 0 <= int(visit.headers.get(b"content-length", -1)) <= _PUBLIC_FORM_BYTES:
            raise TooLarge(f"a sign-in form must state its length, and may have {_PUBLIC_FORM_BYTES // 1024} KB")
        body = await budget.read(visit.headers, request.receive)
        try:
            await asyncio.to_thread(visit.read_form, body)
            return await self._attempt(visit)
        finally:
            budget.release(body)

    async def _attempt(self, visit: Visit) -> Answer:
        try:
            return await self.answer(visit)
        except VerdictError as refusal:
            if self.again is None:
                raise
            visit.problem, visit.path = problem_of(refusal), self.again.path.format_map(visit.params)
            # The refusal may rest on events that came after this request's first look at the ledger.
            await asyncio.to_thread(visit.identify)
            return await self.again.answer(visit)


def page(
    path: str, *roles: Role, method: Literal["GET", "POST"] = "GET", again: Route | None = None
) -> Callable[[Callable[[Reader, Visit], Answer]], Route]:
    """Declare a page or a download for people who are signed in. It runs in a thread."""

    def declare(show: Callable[[Reader, Visit], Answer]) -> Route:
        async def answer(visit: Visit) -> Answer:
            assert visit.reader
            run = asyncio.to_thread if method == "GET" else visit.service.offload
            return await run(show, visit.reader, visit)

        return Route(method, path, answer, roles, again=again)

    return declare


def action(path: str, *roles: Role, again: Route) -> Callable[[Callable[[Writes, Visit], Awaitable[Answer]]], Route]:
    """Declare a form that writes. The same form sent twice appends once."""

    def declare(act: Callable[[Writes, Visit], Awaitable[Answer]]) -> Route:
        async def answer(visit: Visit) -> Answer:
            assert visit.caller
            return await act(Writes(visit.service, visit.caller, await asyncio.to_thread(_idempotency, visit)), visit)

        return Route("POST", path, answer, roles, again=again)

    return declare


def public(
    method: Literal["GET", "POST"], path: str, again: Route | None = None
) -> Callable[[Callable[[Visit], Awaitable[Answer]]], Route]:
    """Declare a step of signing in, which needs no session."""
    return lambda answer: Route(method, path, answer, public=True, again=again)


def _idempotency(visit: Visit) -> Idempotency:
    """Each showing of a form has its own `once`. The key covers the rest too, so going back to edit is a new write."""
    visit.field("once")
    sent = sha256(msgspec.msgpack.encode([visit.path, visit.form, visit.files])).digest()
    digest = visit.service.ledger.request_digest(sent)
    return f"console-{digest.hex()}", digest


async def _finish(answer: Answer, visit: Visit) -> Reply | Streamed:
    return await asyncio.to_thread(render, answer, visit) if isinstance(answer, Page) else answer
