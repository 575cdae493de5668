"""Declaring a route once: Litestar serves it, and the OpenAPI document is made from the same declaration."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any, Literal, TypeVar

import msgspec
from litestar import Request
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, Receive, Scope

from api.http.replies import JSON, MULTIPART, Reply, Streamed, json_reply, problem_reply
from api.http.requests import BodyBudget, Headers, bearer_token, idempotency_key, parse_form, parse_query
from api.service.commands import Writes
from api.service.committer import FEW_BYTES
from api.service.node import Service
from api.service.queries import Reader
from ledger.application import LONG_RUN
from ledger.commands.drafts import File
from ledger.domain.access import require
from ledger.domain.events import Role
from projections.report import Report
from sheets.decoding import decode_as

T = TypeVar("T")

Method = Literal["GET", "POST", "PATCH", "DELETE"]
Answerer = Callable[[Scope, Receive], Awaitable[ASGIApp]]


class NoQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters of a route that takes none."""


@dataclass(slots=True)
class Call:
    """A request, as a handler sees it."""

    service: Service
    path: dict[str, str]
    headers: Headers
    query: Any = None
    body: bytes = b""
    form: list[tuple[str, File]] | None = None

    async def decode(self, read: Callable[..., T], *arguments: Any) -> T:
        """Run a decoder: at once for a small body, off the event loop for a large one."""
        if len(self.body) <= FEW_BYTES:
            return read(*arguments)
        return await self.service.offload(read, *arguments)

    async def json(self, shape: type[T]) -> T:
        """The body, decoded strictly."""
        return await self.decode(decode_as, self.body, shape)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A route. A write's handler is `async (Writes, Call)`. A read's is `(Reader, Call)`, and runs in a thread."""

    method: Method
    path: str
    handler: Callable[..., Any]
    roles: tuple[Role, ...]
    """Any one of these is needed. With none named, any principal may call."""
    query: type[msgspec.Struct] = NoQuery
    takes: dict[str, Any] = field(default_factory=dict)
    """The type of the body, by media type."""
    gives: dict[str, Any] = field(default_factory=dict)
    statuses: tuple[int, ...] = (200,)
    """The first is the usual one. A write that appended nothing answers with the last."""

    @property
    def is_write(self) -> bool:
        return inspect.iscoroutinefunction(self.handler)

    def answerer(self, service: Service, budget: BodyBudget) -> Answerer:
        """The function from a routed request to its answer."""
        return partial(self._write if self.is_write else self._read, service, budget)

    def route(self, service: Service, budget: BodyBudget) -> HTTPRouteHandler:
        """The Litestar handler."""
        answer = self.answerer(service, budget)

        async def handle(request: Request[Any, Any, Any]) -> ASGIApp:
            return await answer(request.scope, request.receive)

        # As a hook that answers first, it spares Litestar from building and checking a model of its one argument.
        path = self.path.replace("}", ":str}")
        return HTTPRouteHandler(path, http_method=self.method, status_code=200, before_request=handle)(handle)

    async def _write(self, service: Service, budget: BodyBudget, scope: Scope, receive: Receive) -> Reply:
        call = Call(service, scope["path_params"], dict(scope["headers"]))
        try:
            caller = await service.admit(bearer_token(call.headers), self.roles)
            if scope["query_string"]:
                parse_query(scope["query_string"], self.query)
            key = idempotency_key(call.headers)
            call.body = await budget.read(call.headers, receive)
            if call.headers.get(b"content-type") != b"application/json" and MULTIPART in self.takes:
                call.form = await call.decode(parse_form, call.headers, call.body)
            idempotency = None if key is None else (key, await call.decode(self._digest, call, scope["path"]))
            result = await self.handler(Writes(service, caller, idempotency), call)
            status = self.statuses[0 if result.receipt else -1]
            if type(result) is Report and len(result.findings) + len(result.undecided) > LONG_RUN:
                return await service.offload(json_reply, result, status)
            return json_reply(result, status)
        except Exception as error:
            return problem_reply(error)
        finally:
            budget.release(call.body)

    def _digest(self, call: Call, path: str) -> bytes:
        """A form is known by its parts, since a client that retries may choose another boundary."""
        body = call.body if call.form is None else msgspec.msgpack.encode(call.form)
        return call.service.ledger.request_digest(f"{self.method} {path}".encode() + sha256(body).digest())

    async def _read(self, service: Service, budget: BodyBudget, scope: Scope, receive: Receive) -> Reply | Streamed:
        call = Call(service, scope["path_params"], dict(scope["headers"]))

        def read(secret: str) -> Reply | Streamed:
            reader = service.reader(secret)
            if self.roles:
                require(reader.principal, *self.roles)
            call.query = parse_query(scope["query_string"], self.query)
            result = self.handler(reader, call)
            return result if isinstance(result, Reply | Streamed) else json_reply(result)

        try:
            secret = bearer_token(call.headers)
            if self.takes:
                await service.admit(secret, self.roles)
                call.body = await budget.read(call.headers, receive)
            return await asyncio.to_thread(read, secret)
        except Exception as error:
            return problem_reply(error)
        finally:
            budget.release(call.body)


def writes(
    method: Method, path: str, *roles: Role, takes: Any = None, statuses: tuple[int, ...] = (201,)
) -> Callable[[Callable[[Writes, Call], Awaitable[Any]]], Endpoint]:
    """Declare a write. `takes` is a struct, or types by media type. The answer is the handler's return type."""

    def declare(handler: Callable[..., Any]) -> Endpoint:
        gives = {JSON: handler.__annotations__["return"]}
        return Endpoint(
            method=method,
            path=path,
            handler=handler,
            roles=roles,
            takes=_by_media(takes),
            gives=gives,
            statuses=statuses,
        )

    return declare


def reads(
    path: str, *roles: Role, query: type[msgspec.Struct] = NoQuery, takes: Any = None, gives: tuple[str, ...] = ()
) -> Callable[[Callable[[Reader, Call], Any]], Endpoint]:
    """Declare a read, which is a POST if it takes a body. `gives` names media types, where no struct is given."""

    def declare(handler: Callable[..., Any]) -> Endpoint:
        answers = dict.fromkeys(gives, bytes) or {JSON: handler.__annotations__["return"]}
        method: Method = "POST" if takes else "GET"
        return Endpoint(
            method=method, path=path, handler=handler, roles=roles, query=query, takes=_by_media(takes), gives=answers
        )

    return declare


def _by_media(takes: Any) -> dict[str, Any]:
    return takes if isinstance(takes, dict) else {JSON: takes} if takes else {}
