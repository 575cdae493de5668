"""Building the ASGI application."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp, ControllerRouterHandler

from api.http import observing
from api.http.endpoint import Endpoint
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
    return observing.Observed(app, log_requests=log_requests)


def _refuse(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    reply = problem_reply(error)
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    if isinstance(error, HTTPException):
        headers |= error.headers or {}
    return Response(reply.body, status_code=reply.status, headers=headers)
