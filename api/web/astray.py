"""What a browser is shown at an address where there is no page."""

import re
from typing import Any

from litestar import Request, Response, Router
from litestar.types import Receive, Scope, Send

from api.http.app import ErrorHandler
from api.http.openapi import operations
from api.http.replies import Answer, problem_of, problem_reply
from api.web.rendering import Page
from api.web.routing import as_reply, visit_of
from api.web.visit import url
from ledger.errors import NotFound


def answer_astray(console: Router) -> ErrorHandler:
    """The handler of errors outside the console's routes. Programs get a problem document, and browsers a page."""
    pages = {
        re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", form.path)): page
        for form in operations(console)
        if form.method == "POST" and (page := getattr(form.handler.fn, "page", None))
    }

    def answer(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
        path = request.scope["path"]
        unrouted = "route_handler" not in request.scope
        if not unrouted or path.startswith("/v1/") or "text/html" not in request.headers.get("accept", ""):
            return Answer(problem_reply(error))
        homes = (page.format_map(found.groupdict()) for form, page in pages.items() if (found := form.fullmatch(path)))
        return _Astray(next(homes, None))

    return answer


class _Astray(Response[str | None]):
    """The address of a form leads to the form's page. Any other says that there is nothing there."""

    def to_asgi_response(self, app: Any, request: Request[Any, Any, Any], **_: Any) -> Any:
        async def show(scope: Scope, receive: Receive, send: Send) -> None:
            visit = visit_of(request)
            await visit.node.lanes.quick.run(visit.identify)
            visit.problem = problem_of(NotFound("there is no page at this address"))
            shown = visit.redirect(url(self.content)) if self.content else Page("problem")
            await as_reply(shown, visit).send(scope, receive, send)

        return show
