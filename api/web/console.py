"""Mounting the console."""

from pathlib import PurePath

from litestar import Router, get
from litestar.params import FromPath

from api.http.replies import Reply
from api.web.pages import (
    access,
    admin,
    compare,
    demo,
    drafts,
    keys,
    log,
    overview,
    releases,
    review,
    run,
    runs,
    sheets,
    signing_in,
    single_sign_on,
    waivers,
)
from api.web.rendering import assets
from api.web.routing import ConsoleAnswer, dependencies, identify, refuse
from ledger.errors import NotFound
from sheets.errors import quoted

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".woff2": "font/woff2"}


@get("/static/{name:str}")
async def static(name: FromPath[str]) -> Reply:
    """A file that pages load."""
    if name not in assets():
        raise NotFound(f"there is no file {quoted(name)}")
    media_type = _MEDIA_TYPES.get(PurePath(name).suffix, "text/plain")
    return Reply(assets()[name], media_type, headers=[(b"cache-control", b"public, max-age=86400")])


def console_router(*, with_demo: bool = False) -> Router:
    """Every page and form, and the files that they load."""
    features = [
        overview.router,
        signing_in.router,
        single_sign_on.router,
        runs.router,
        run.router,
        review.router,
        waivers.router,
        releases.router,
        compare.router,
        sheets.router,
        drafts.router,
        log.router,
        admin.router,
        keys.router,
        access.router,
        *([demo.router] if with_demo else []),
    ]
    pages = Router(
        "/",
        route_handlers=features,
        guards=[identify],
        dependencies=dependencies(),
        response_class=ConsoleAnswer,
        exception_handlers={Exception: refuse},
    )
    return Router("/", route_handlers=[pages, static])
