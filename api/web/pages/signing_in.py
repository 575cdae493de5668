"""Signing in by token, by one-time link or through OpenID Connect, and signing out."""

import asyncio
import secrets
from contextlib import suppress

from litestar import Router, get, post

from api.http.call import Given
from api.http.replies import Reply
from api.service.commands import Commands
from api.service.sessions import end_session, start_session
from api.settings import OpenID
from api.web import openid
from api.web.pages.overview import front
from api.web.rendering import Page
from api.web.routing import again
from api.web.visit import Visit, local, same
from ledger.application import Ledger
from ledger.commands.people import NAME_CHARS
from ledger.commands.requests import Account
from ledger.domain.access import THE_OPERATOR, Caller, authenticate, identity_digest
from ledger.errors import Conflict, NotFound, Unauthenticated
from sheets.errors import quoted

_CALLBACK = "/sign-in/oidc/callback"
_ATTEMPT_SECONDS = 600


@post("/sign-in")
@again(front)
async def by_token(visit: Given[Visit]) -> Reply:
    """Sign in with a token."""
    await sign_in_with(visit, visit.field("token").strip())
    return visit.redirect(local(visit.form.get("next")))


@get("/sign-in/link")
async def offer_link(visit: Given[Visit]) -> Page:
    """Opening a link spends nothing, since mail scanners open links too."""
    return Page("sign_in_link")


@post("/sign-in/link")
@again(front)
async def by_link(visit: Given[Visit]) -> Reply:
    """Spend a link."""
    await sign_in_with(visit, visit.field("secret"), link=True)
    return visit.redirect("/")


@get("/sign-in/oidc")
@again(front)
async def to_provider(visit: Given[Visit]) -> Reply:
    """Send the browser to the organisation's provider."""
    client = _client(visit)
    visit.set_cookie("attempt", secrets.token_urlsafe(32) + local(visit.query.get("next")), _ATTEMPT_SECONDS)
    return visit.redirect(await visit.node.lanes.outside.run(openid.authorization_url, client, _attempt(visit)))


@get(_CALLBACK)
@again(front)
async def from_provider(visit: Given[Visit]) -> Reply:
    """Sign in the person whom the provider vouches for. A newcomer is enrolled with no role."""
    client, attempt, began, ledger = _client(visit), _attempt(visit), visit.cookie("attempt"), visit.node.ledger
    if began and "code" not in visit.query:
        openid.log_refusal(visit.query.get("error", "no code came"), visit.query.get("error_description", ""))
        raise Unauthenticated(f"the provider did not sign you in: {quoted(visit.query.get('error', 'no code came'))}")
    if not began or not same(visit.query.get("state", ""), attempt.state):
        raise Unauthenticated("this sign-in was not started in this browser, or took too long; start again")
    visit.set_cookie("attempt", "")
    claims = await visit.node.lanes.outside.run(openid.redeem, client, attempt, visit.query["code"])
    account = Account(client.issuer, claims["sub"])
    if await asyncio.to_thread(_holder, ledger, account) is None:
        names = (claims.get(claim) for claim in ("name", "preferred_username", "email", "sub"))
        name = next((name.strip() for name in names if isinstance(name, str) and name.strip()), "Unnamed")
        with suppress(Conflict):  # Another tab enrolled the same account first.
            await Commands(visit.node, THE_OPERATOR).enrol(name[:NAME_CHARS], account)
    holder = await asyncio.to_thread(_holder, ledger, account)
    await asyncio.to_thread(_begin, visit, Caller(holder or ""))
    return visit.redirect(local("/" + began.partition("/")[2]))


@post("/sign-out")
async def sign_out(visit: Given[Visit]) -> Reply:
    """End the session, on every node."""
    if visit.caller:
        await asyncio.to_thread(end_session, visit.node.ledger, visit.cookie("session"))
    visit.set_cookie("session", "")
    return visit.redirect("/", "You are signed out.")


async def sign_in_with(visit: Visit, secret: str, *, link: bool = False) -> None:
    """Start a session for the holder of a token or a link."""
    view = await asyncio.to_thread(visit.node.ledger.view)
    caller = authenticate(view.registry, secret, max(view.ledger.now(), view.head.time), link=link)
    await asyncio.to_thread(_begin, visit, caller, link=link)


def _begin(visit: Visit, caller: Caller, *, link: bool = False) -> None:
    visit.node.queries(caller)  # It refuses a principal who is disabled.
    secret = start_session(visit.node.ledger, caller, link=link)
    if visit.caller:
        end_session(visit.node.ledger, visit.cookie("session"))
    visit.set_cookie("session", secret)


def _client(visit: Visit) -> OpenID:
    if visit.settings.openid is None:
        raise NotFound("this ledger has no OpenID provider")
    return visit.settings.openid


def _attempt(visit: Visit) -> openid.Attempt:
    """All of it follows from one cookie, so the provider may send the browser back to any node."""
    values = (visit.derive(purpose, visit.cookie("attempt")) for purpose in ("state", "nonce", "verifier"))
    return openid.Attempt(visit.origin + _CALLBACK, *values)


def _holder(ledger: Ledger, account: Account) -> str | None:
    registry = ledger.view().registry
    identity = identity_digest(registry, account.issuer, account.subject)
    return next((person.id for person in registry.principals.values() if person.identity == identity), None)


router = Router("/", route_handlers=[by_token, offer_link, by_link, to_provider, from_provider, sign_out])
