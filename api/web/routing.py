"""What every page and form goes through: session, roles, CSRF token, headers, and being shown again if refused."""

import inspect
from collections.abc import Awaitable, Callable
from functools import wraps
from hashlib import sha256
from typing import Any, ParamSpec, cast

import msgspec
from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.di import Provide
from litestar.handlers import BaseRouteHandler, HTTPRouteHandler

from api.http.call import Call, Given
from api.http.replies import Reply, Streamed, problem_of
from api.service.capacity import SHARE
from api.service.commands import Commands
from api.service.committer import Idempotency
from api.service.queries import Queries
from api.web.rendering import Page, render
from api.web.visit import Visit, local, url
from ledger.domain.events import Role
from ledger.errors import Unauthenticated
from sheets.errors import TooLarge, VerdictError

P = ParamSpec("P")
Shown = Page | Reply | Streamed
Connection = ASGIConnection[Any, Any, Any, Any]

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
_OPENED_SECONDS = 3600


class _SignedOut(Unauthenticated):
    """A page needs a session, and the request has none."""


async def identify(connection: Connection, handler: BaseRouteHandler) -> None:
    """The guard of the whole console. It turns nobody away, and finds out who is signed in."""
    visit = visit_of(connection)
    await visit.node.lanes.quick.run(visit.identify)
    visit.read_query(connection.scope["query_string"])


class SignedIn:
    """The guard of a page that needs a session, and any one of these roles if some are named.

    Roles only turn a request away before its body is read; the queries and the ledger have the last word.
    """

    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    async def __call__(self, connection: Connection, handler: BaseRouteHandler) -> None:
        visit = visit_of(connection)
        queries = await _queries(visit)
        if self.roles:
            visit.queries = queries.acting_as(*self.roles)


def needs_session(handler: BaseRouteHandler) -> bool:
    """Whether a page is only for people who are signed in."""
    return any(isinstance(guard, SignedIn) for guard in handler.guards or ())


def drawn(show: Callable[P, Shown]) -> Callable[P, Awaitable[Shown]]:
    """Run a blocking handler, and render its page, as a slow read. It may be started twice."""

    @wraps(show)
    async def handler(*args: P.args, **kwargs: P.kwargs) -> Shown:
        visit = cast("Visit", kwargs["visit"])
        return await SHARE.get().read(lambda: _rendered(show(*args, **kwargs), visit))

    return handler


def again(page: HTTPRouteHandler) -> Callable[[Callable[P, Awaitable[Shown]]], Callable[P, Awaitable[Shown]]]:
    """When a form is refused, show this page with the cause and with what was typed."""

    def decorate(act: Callable[P, Awaitable[Shown]]) -> Callable[P, Awaitable[Shown]]:
        @wraps(act)
        async def handler(*args: P.args, **kwargs: P.kwargs) -> Shown:
            try:
                return await act(*args, **kwargs)
            except VerdictError as refusal:
                cast("Visit", kwargs["visit"]).problem = problem_of(refusal)
                return await redraw(page, **kwargs)

        vars(handler)["page"] = _path_of(page)
        return handler

    return decorate


async def redraw(page: HTTPRouteHandler, /, **given: Any) -> Shown:
    """Answer a form with its page, as the ledger stands now and with what was typed."""
    visit: Visit = given["visit"]
    visit.path = _path_of(page).format_map(given)
    await visit.node.lanes.quick.run(visit.identify)
    given["queries"] = visit.queries
    return cast("Shown", await page.fn(**{name: given[name] for name in inspect.signature(page.fn).parameters}))


def as_reply(shown: Shown, visit: Visit) -> Reply | Streamed:
    """A page, a redirect or a download, with the console's headers and cookies."""
    reply = _rendered(shown, visit)
    reply.headers += _HEADERS + visit.set_cookies
    return reply


class ConsoleAnswer(Response[Any]):
    """What Litestar makes of a page, a redirect or a download."""

    def to_asgi_response(self, app: Any, request: Request[Any, Any, Any], **_: Any) -> Any:
        return as_reply(self.content, visit_of(request)).send


def refuse(request: Request[Any, Any, Any], error: Exception) -> ConsoleAnswer:
    """An error as a page. Someone who is signed out is led to the sign-in form."""
    visit = visit_of(request)
    if isinstance(error, _SignedOut) and b"hx-request" in visit.headers:
        return ConsoleAnswer(Reply(b"", "text/plain", headers=[(b"hx-refresh", b"true")]))
    if isinstance(error, _SignedOut) and not visit.posted:
        visit.set_cookie("opened", local(visit.link()), _OPENED_SECONDS)
        return ConsoleAnswer(visit.redirect(url("/", next=visit.link())))
    visit.problem = problem_of(error)
    return ConsoleAnswer(Page("problem"))


def dependencies() -> dict[str, Provide]:
    """The providers of the console's routes."""
    return {"visit": Provide(_visit), "queries": Provide(_queries), "commands": Provide(_commands)}


async def _visit(request: Call) -> Visit:
    visit = visit_of(request)
    if visit.posted:
        length, personal = int(visit.headers.get(b"content-length", -1)), needs_session(request.route_handler)
        if not personal and not 0 <= length <= _PUBLIC_FORM_BYTES:
            raise TooLarge(f"a sign-in form must state its length, and may have {_PUBLIC_FORM_BYTES // 1024} KB")
        await request.decode(visit.read_form, await request.body(), personal)
    return visit


async def _queries(visit: Given[Visit]) -> Queries:
    if visit.queries is None:
        raise _SignedOut("your sign-in has ended, and nothing was recorded")
    return visit.queries


async def _commands(request: Call, visit: Given[Visit]) -> Commands:
    assert visit.caller
    return Commands(visit.node, visit.caller, await request.decode(_idempotency, visit))


def _idempotency(visit: Visit) -> Idempotency:
    """Each showing of a form has its own `once`. The key covers the rest too, so going back to edit is a new write."""
    visit.field("once")
    sent = sha256(msgspec.msgpack.encode([visit.path, visit.form, visit.files])).digest()
    digest = visit.node.ledger.request_digest(sent)
    return f"console-{digest.hex()}", digest


def _path_of(page: HTTPRouteHandler) -> str:
    [path] = page.paths
    return path.replace(":str}", "}")


def visit_of(connection: Connection) -> Visit:
    """The one visit of a request."""
    state = connection.scope["state"]
    if "visit" not in state:
        state["visit"] = Visit(connection.app.state["node"], connection.app.state["settings"], connection.scope)
    return cast("Visit", state["visit"])


def _rendered(shown: Shown, visit: Visit) -> Reply | Streamed:
    return render(shown, visit) if isinstance(shown, Page) else shown
