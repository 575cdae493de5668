"""Building the ASGI application."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, cast

from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp, ControllerRouterHandler, Receive, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from api.http import observing
from api.http.endpoint import Endpoint
from api.http.public import public_routes
from api.http.replies import problem_reply
from api.http.requests import BodyBudget
from api.http.routes import batches, evidence, log, people, retention, runs, sheets
from api.service.node import Service
from api.settings import Settings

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
    settings: Settings,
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
    behind_proxy = cast("ASGIApp", ProxyHeadersMiddleware(cast("Any", app), settings.trusted_proxies))
    return observing.Observed(_Shortcut(behind_proxy, service, budget), log_requests=settings.log_requests)


class _Shortcut:
    """Takes the busiest writes past Litestar's layers, which do nothing for them and cost a tenth of their time."""

    def __init__(self, app: ASGIApp, service: Service, budget: BodyBudget) -> None:
        self._app = app
        self._routes = [
            (
                re.compile(write.path.replace("{id}", "(?P<id>[^/]+)")).fullmatch,
                write.path,
                write.answerer(service, budget),
            )
            for write in (runs.submit_run, runs.decide_run, runs.record_outcomes)
        ]

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            for matches, template, answer in self._routes:
                if found := matches(scope["path"]):
                    scope["path_params"], scope["path_template"] = found.groupdict(), template
                    return await (await answer(scope, receive))(scope, receive, send)
        return await self._app(scope, receive, send)


def _refuse(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    reply = problem_reply(error)
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    if isinstance(error, HTTPException):
        headers |= error.headers or {}
    return Response(reply.body, status_code=reply.status, headers=headers)
