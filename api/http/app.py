"""Building the ASGI application."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, cast

from litestar import Litestar, Request, Response, Router
from litestar.datastructures import State
from litestar.types import ASGIApp, Receive, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from api.http import public
from api.http.call import Call
from api.http.connections import Connection
from api.http.observing import Observed
from api.http.replies import Answer
from api.http.router import api_router
from api.service.capacity import SHARE, Capacity, Share
from api.service.node import Node
from api.settings import Settings

Lifespan = Callable[[Litestar], AbstractAsyncContextManager[None]]
ErrorHandler = Callable[[Request[Any, Any, Any], Exception], Response[Any]]


def create_app(node: Node, console: Router, astray: ErrorHandler, lifespan: Lifespan, settings: Settings) -> ASGIApp:
    """The API, beside the console's pages. `astray` answers every error that those pages do not."""
    app = Litestar(
        [api_router(), public.router, console],
        state=State({"node": node, "settings": settings}),
        request_class=Call,
        response_class=Answer,
        exception_handlers={Exception: astray},
        lifespan=[lifespan],
        logging_config=None,
        openapi_config=None,
        debug=False,
    )
    return _Shared(Observed(app, log_requests=settings.log_requests), node.capacity, settings.trusted_proxies)


class _Shared:
    """Gives each request its share of the node, and takes it back. It also answers HEAD as GET.

    The request's headers are put in its state, by name, as `sent`.
    """

    def __init__(self, app: ASGIApp, capacity: Capacity, trusted_proxies: str) -> None:
        self._app, self._capacity = app, capacity
        self._behind_proxy = cast("ASGIApp", ProxyHeadersMiddleware(cast("Any", app), trusted_proxies))

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        state = scope["state"]
        connection: Connection = state["connection"]
        sent = state["sent"] = dict(scope["headers"])
        connection.begin(self._capacity.patience, int(sent.get(b"content-length", 0)))
        if scope["method"] == "HEAD":
            # uvicorn keeps the scope that it made, sees HEAD there, and sends no body.
            scope = scope | {"method": "GET"}
            state["head"] = True
        SHARE.set(share := Share(self._capacity, partial(_departure, receive)))
        try:
            return await (self._behind_proxy if b"x-forwarded-proto" in sent else self._app)(scope, receive, send)
        finally:
            share.close()
            connection.end()


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
