"""Signing in by token or by one-time link, and signing out."""

import asyncio

from litestar import Router, get, post

from api.http.call import Given
from api.http.replies import Reply
from api.service.sessions import check_unspent, end_session, start_session
from api.web.pages.overview import front
from api.web.rendering import Page
from api.web.routing import again, drawn
from api.web.visit import Visit
from ledger.domain.access import Caller, authenticate
from ledger.domain.misdating import presumed_now


@post("/sign-in")
@again(front)
async def by_token(visit: Given[Visit]) -> Reply:
    """Sign in with a token."""
    await sign_in_with(visit, visit.field("token").strip())
    return visit.redirect(visit.onward(visit.form.get("next")))


@get("/sign-in/link")
@again(front)
@drawn
def offer_link(visit: Given[Visit]) -> Page:
    """Opening a link spends nothing, since mail scanners open links too. One that no longer works says so."""
    check_unspent(visit.node.ledger, _holder(visit, visit.query.get("secret", ""), link=True))
    return Page("sign_in_link")


@post("/sign-in/link")
@again(front)
async def by_link(visit: Given[Visit]) -> Reply:
    """Spend a link."""
    await sign_in_with(visit, visit.field("secret"), link=True)
    return visit.redirect(visit.onward(visit.form.get("next")))


@post("/sign-out")
async def sign_out(visit: Given[Visit]) -> Reply:
    """End the session, on every node."""
    if visit.caller:
        await asyncio.to_thread(end_session, visit.node.ledger, visit.session)
    visit.set_session("")
    return visit.redirect("/", "You are signed out.")


async def sign_in_with(visit: Visit, secret: str, *, link: bool = False) -> None:
    """Start a session for the holder of a token or a link."""
    caller = await asyncio.to_thread(_holder, visit, secret, link=link)
    await asyncio.to_thread(begin_session, visit, caller, link=link)


def begin_session(visit: Visit, caller: Caller, *, link: bool = False) -> None:
    """Start a session for a caller who has shown who they are. This blocks."""
    visit.node.queries(caller)  # It refuses a principal who is disabled.
    secret = start_session(visit.node.ledger, caller, link=link)
    if visit.caller:
        end_session(visit.node.ledger, visit.session)
    visit.set_session(secret)


def _holder(visit: Visit, secret: str, *, link: bool) -> Caller:
    view = visit.node.ledger.view()
    return authenticate(view.registry, secret, presumed_now(view.head.time, visit.node.ledger.clock()), link=link)


router = Router("/", route_handlers=[by_token, offer_link, by_link, sign_out])
