"""Building the ASGI application."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp, ControllerRouterHandler, Receive, Send

from api.http import observing
from api.http.endpoint import DIRECT, Endpoint
from api.http.public import public_routes
from api.http.replies import problem_reply
from api.http.requests import BodyBudget
from api.http.routes import batches, evidence, log, people, retention, runs, sheets
from api.service import Service

Lifespan = Callable[[Litestar], AbstractAsyncContextManager[None]]

ENDPOINTS = [
    declared
    for module in (runs, batches, sheets, evidence, log, people, retention, observing)
    for declared in vars(module).values()
    if isinstance(declared, Endpoint)
]


def create_app(
    service: Service,
    budget: BodyBudget,
    pages: Sequence[ControllerRouterHandler],
    lifespan: Lifespan,
    *,
    log_requests: bool,
) -> ASGIApp:
    """The API, beside the console's pages."""
    routes = [endpoint.route(service, budget) for endpoint in ENDPOINTS]
    app = Litestar(
        [*routes, *public_routes(service, ENDPOINTS), *pages],
        exception_handlers={Exception: _refuse},
        lifespan=[lifespan],
        logging_config=None,
        openapi_config=None,
        debug=False,
    )
    return observing.Observed(DirectWrites(app), log_requests=log_requests)


class DirectWrites:
    """Hands a write straight from Litestar's router to its endpoint.

    The layers between do nothing for it, and cost a tenth of the time that it takes.
    """

    def __init__(self, app: Litestar) -> None:
        self._app = app
        self._route = app.asgi_router.handle_routing

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        answer = None
        if scope.get("method") == "POST":
            try:
                _, handler, path, parameters, template = self._route(scope["path"], "POST")
                answer = handler.opt.get(DIRECT)
            except HTTPException:
                pass
        if answer is None:
            return await self._app(scope, receive, send)
        scope["path"], scope["path_params"], scope["path_template"] = path, parameters, template
        reply = await answer(scope, receive)
        await reply(scope, receive, send)
        return None


def _refuse(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    reply = problem_reply(error)
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    if isinstance(error, HTTPException):
        headers |= error.headers or {}
    return Response(reply.body, status_code=reply.status, headers=headers)
