"""Mounting the console."""

from pathlib import PurePath

from litestar import get
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath
from litestar.types import ASGIApp

from api.http.replies import Reply
from api.http.requests import BodyBudget
from api.service.node import Service
from api.settings import Settings
from api.web.pages import admin, compare, demo, log, overview, review, run, runs, sheets, signing_in
from api.web.rendering import assets
from api.web.routing import Route
from ledger.errors import NotFound
from sheets.errors import quoted

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".woff2": "font/woff2"}


def declared_routes(*, with_demo: bool = False) -> list[Route]:
    """Every page and form."""
    modules = [overview, signing_in, runs, run, review, compare, sheets, log, admin, *([demo] if with_demo else [])]
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Route))
    return list(dict.fromkeys(found))


def console_routes(service: Service, settings: Settings, budget: BodyBudget) -> list[HTTPRouteHandler]:
    """The handlers of the console and of the files that it loads."""

    @get("/static/{name:str}")
    async def static(name: FromPath[str]) -> ASGIApp:
        if name not in assets():
            raise NotFound(f"there is no file {quoted(name)}")
        media_type = _MEDIA_TYPES.get(PurePath(name).suffix, "text/plain")
        return Reply(assets()[name], media_type, headers=[(b"cache-control", b"public, max-age=86400")])

    routes = declared_routes(with_demo=settings.demo_secret is not None)
    return [static, *(route.handler(service, settings, budget) for route in routes)]
