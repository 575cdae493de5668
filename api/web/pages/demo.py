"""Trying each role. Only `verdict demo` mounts these, and both need the secret in the link that it prints."""

from litestar import Router, get, post

from api.http.call import Given
from api.http.replies import Reply
from api.operations.demo import PRINCIPALS
from api.web.pages.signing_in import sign_in_with
from api.web.visit import Visit, same
from ledger.errors import Forbidden, NotFound
from sheets.errors import quoted


@get("/demo")
async def enter(visit: Given[Visit]) -> Reply:
    """Sign in as the auditor, who sees the most."""
    return await _become(visit, "auditor", visit.query.get("secret", ""))


@post("/demo")
async def switch(visit: Given[Visit]) -> Reply:
    """Sign in as another of the demo's people."""
    return await _become(visit, visit.field("who"), visit.cookie("demo"))


async def _become(visit: Visit, who: str, secret: str) -> Reply:
    if not secret or not same(secret, visit.settings.demo_secret or ""):
        raise Forbidden("open the link that `verdict demo` printed when it last started")
    path = visit.settings.folder.path / f"{who}.token"
    if who not in (*PRINCIPALS, "admin") or not path.is_file():
        raise NotFound(f"the demo has no token for {quoted(who)}")
    await sign_in_with(visit, path.read_text().strip())
    visit.set_cookie("demo", secret)
    return visit.redirect("/")


router = Router("/", route_handlers=[enter, switch])
