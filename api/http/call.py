"""A request as handlers see it, and what Litestar can hand them: `queries`, `commands` and `params`."""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial, wraps
from hashlib import sha256
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

import msgspec
from litestar import Request
from litestar.connection import ASGIConnection
from litestar.connection.base import empty_receive, empty_send
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from litestar.params import SkipValidation
from litestar.types import ASGIApp, Receive, Send

from api.http.parameters import NoQuery
from api.http.replies import MULTIPART, result_reply
from api.http.requests import Headers, bearer_token, idempotency_key, parse_form, parse_query, read_body
from api.service.capacity import SHARE
from api.service.commands import Commands
from api.service.committer import FEW_BYTES
from api.service.node import Node
from api.service.queries import Queries
from ledger.commands.drafts import File
from ledger.domain.access import Caller
from ledger.domain.events import Role
from ledger.errors import Unauthenticated
from sheets.decoding import decode_as
from sheets.errors import Unreadable
from sheets.watching import charge

T = TypeVar("T")
P = ParamSpec("P")

Given: TypeAlias = NamedDependency[SkipValidation[T]]
"""A handler's argument that one of the router's dependencies provides, by its name."""


class Call(Request[Any, Any, Any]):
    """A request whose body is read within the node's budget, and whose JSON is decoded strictly."""

    _received: bytes | None = None
    parts: list[tuple[str, File]] | None = None
    """The parts of a multipart body, once `commands` has been provided."""

    def __init__(self, scope: Any, receive: Receive = empty_receive, send: Send = empty_send) -> None:
        super().__init__(scope, receive, send)
        self.node: Node = scope["litestar_app"].state["node"]
        self.sent: Headers = scope["state"]["sent"]
        """The headers, as they were sent."""

    async def body(self) -> bytes:
        """The whole body."""
        if self._received is None:
            self._received = await read_body(self.sent, self.receive, SHARE.get(), self.scope["state"]["connection"])
            if not self._received and declared(self.route_handler, "data"):
                raise Unreadable("the request has no body, and this route takes JSON")
        return self._received

    async def json(self) -> Any:
        """The body, as the type of the handler's `data`."""
        return await self.decode(decode_as, await self.body(), declared(self.route_handler, "data"))

    async def decode(self, read: Callable[..., T], *arguments: Any) -> T:
        """Run a decoder: at once for a small body, off the event loop for a large one.

        Decoded JSON can be 35 times the size of its text, so each byte counts as a step before any is decoded.
        """
        if (size := len(await self.body())) <= FEW_BYTES:
            return read(*arguments)

        def work() -> T:
            charge(size // self.route_handler.opt.get("bytes_per_step", 1))
            return read(*arguments)

        return await SHARE.get().decide(work)


class Bearer:
    """The guard of a route that needs a token, and any one of these roles if some are named."""

    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    async def __call__(self, connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
        call = cast("Call", connection)
        call.scope["auth"] = _Admitted(await call.node.admit(bearer_token(call.sent), self.roles), self.roles)
        if call.scope["query_string"] and not declared(handler, "params"):
            parse_query(call.scope["query_string"], NoQuery)


class _Admitted(msgspec.Struct, frozen=True, gc=False):
    caller: Caller
    roles: tuple[Role, ...]


@lru_cache(512)
def declared(handler: BaseRouteHandler, argument: str) -> Any:
    """The type of a handler's argument, or None if it has no such argument."""
    found = handler.parsed_fn_signature.parameters.get(argument)
    return found and found.annotation


def quick(read: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """Run a blocking handler that mostly takes a few milliseconds. If it takes more, it is started again as slow."""
    return _off_loop(read, quick=True)


def slow(read: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """Run a blocking handler apart from quick reads. It may be started twice, and stops if its caller leaves."""
    return _off_loop(read, quick=False)


def _off_loop(read: Callable[P, T], *, quick: bool) -> Callable[P, Awaitable[T]]:
    @wraps(read)
    async def handler(*args: P.args, **kwargs: P.kwargs) -> T:
        return await SHARE.get().read(partial(read, *args, **kwargs), quick=quick)

    return handler


async def _params(request: Call) -> Any:
    return parse_query(request.scope["query_string"], declared(request.route_handler, "params"))


async def _queries(request: Call) -> Queries:
    """The guard's yes came from memory. A read is judged by the ledger as it stands, within those roles' scope."""
    admitted = _admitted(request)
    queries = await request.node.lanes.quick.run(request.node.queries, admitted.caller)
    return queries.acting_as(*admitted.roles) if admitted.roles else queries


async def _commands(request: Call) -> Commands:
    caller, key, body = _admitted(request).caller, idempotency_key(request.sent), await request.body()
    takes_parts = MULTIPART in request.route_handler.opt.get("takes", ())
    if takes_parts and request.sent.get(b"content-type") != b"application/json":
        request.parts = await request.decode(parse_form, request.sent, body)
    return Commands(request.node, caller, None if key is None else (key, await request.decode(_digest, request, body)))


def _digest(call: Call, body: bytes) -> bytes:
    """A form is known by its parts, since a client that retries may choose another boundary."""
    content = body if call.parts is None else msgspec.msgpack.encode(call.parts)
    return call.node.ledger.request_digest(f"{call.method} {call.scope['path']}".encode() + sha256(content).digest())


def _admitted(call: Call) -> _Admitted:
    if "auth" not in call.scope:
        raise Unauthenticated("this route has no guard, so nobody may use it")
    return cast("_Admitted", call.scope["auth"])


async def _itself(request: Call) -> Call:
    return request


_Reader = Callable[[Call], Awaitable[Any]]
_READ: dict[str, _Reader] = {"request": _itself, "body": Call.body, "data": Call.json, "commands": _commands}


def raw(app: ASGIApp) -> ASGIApp:
    """As a write's middleware, this makes it a raw ASGI route, which takes the place of Litestar's injection.

    The handler keeps its guards and its declaration. It may take text from its path, and what `_READ` has.
    """
    return _call_handler


async def _call_handler(scope: Any, receive: Receive, send: Send) -> None:
    call, handler = Call(scope, receive, send), scope["route_handler"]
    guards, readers = _needs(handler)
    for guard in guards:
        await guard(call, handler)
    arguments = scope["path_params"].copy()
    for name, read in readers:
        arguments[name] = await read(call)
    await result_reply(handler, await handler.fn(**arguments)).send(scope, receive, send)


@lru_cache(512)
def _needs(handler: BaseRouteHandler) -> tuple[list[Any], list[tuple[str, _Reader]]]:
    wanted = handler.parsed_fn_signature.parameters
    return handler.resolve_guards(), [(name, read) for name, read in _READ.items() if name in wanted]


def dependencies() -> dict[str, Provide]:
    """The providers of the API's routes."""
    return {"params": Provide(_params), "queries": Provide(_queries), "commands": Provide(_commands)}
