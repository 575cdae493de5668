"""Signing in through OpenID Connect: with an account that is linked, that is invited, or whose domain may enrol."""

import secrets
from contextlib import suppress

from litestar import Router, get

from api.http.call import Given
from api.http.replies import Reply
from api.service.commands import Commands
from api.settings import OpenID
from api.web import openid
from api.web.pages.overview import front
from api.web.pages.signing_in import begin_session
from api.web.rendering import Page
from api.web.routing import again, drawn
from api.web.visit import Visit, local, same
from ledger.application import Ledger
from ledger.commands.people import NAME_CHARS, accept_invitation
from ledger.commands.requests import Account
from ledger.domain.access import THE_OPERATOR, Caller, authenticate, check_invitation, identity_digest
from ledger.domain.misdating import presumed_now
from ledger.errors import Conflict, Forbidden, NotFound, Unauthenticated
from sheets.errors import quoted

_CALLBACK = "/sign-in/oidc/callback"
_ATTEMPT_SECONDS = 600
_STRANGER = "this account is not linked to anyone here; ask an admin for an invitation"


@get("/sign-in/invitation")
@again(front)
@drawn
def offer_invitation(visit: Given[Visit]) -> Page:
    """Opening an invitation spends nothing, since mail scanners open links too."""
    _client(visit)
    invited = _invited(visit.node.ledger, visit.query.get("secret", ""))
    return Page("sign_in_invitation", invited=visit.node.ledger.registry.principal(invited.id))


@get("/sign-in/oidc")
@again(front)
async def to_provider(visit: Given[Visit]) -> Reply:
    """Send the browser to the organisation's provider."""
    client, invitation = _client(visit), visit.query.get("invitation", "")
    # A provider may sign a browser in without asking, so no other site may start the use of an invitation.
    if invitation and not same(visit.query.get("csrf", ""), visit.csrf()):
        raise Forbidden("this page is out of date or came from another site; open the invitation again")
    visit.set_cookie("invitation", invitation, _ATTEMPT_SECONDS)
    visit.set_cookie("attempt", secrets.token_urlsafe(32) + visit.onward(visit.query.get("next")), _ATTEMPT_SECONDS)
    return visit.redirect(await visit.node.lanes.outside.run(openid.authorization_url, client, _attempt(visit)))


@get(_CALLBACK)
@again(front)
async def from_provider(visit: Given[Visit]) -> Reply:
    """Sign in the person whom the provider vouches for. A stranger is turned away, and nothing is recorded."""
    client, attempt, began = _client(visit), _attempt(visit), visit.cookie("attempt")
    if began and "code" not in visit.query:
        openid.log_refusal(visit.query.get("error", "no code came"), visit.query.get("error_description", ""))
        raise Unauthenticated(f"the provider did not sign you in: {quoted(visit.query.get('error', 'no code came'))}")
    if not began or not same(visit.query.get("state", ""), attempt.state):
        raise Unauthenticated("this sign-in was not started in this browser, or took too long; start again")
    node, invitation = visit.node, visit.cookie("invitation")
    visit.set_cookie("attempt", "")
    visit.set_cookie("invitation", "")
    vouched = await node.lanes.outside.run(openid.redeem, client, attempt, visit.query["code"])
    account = Account(client.issuer, vouched.claims["sub"])
    if invitation:
        invited = await node.lanes.quick.run(_invited, node.ledger, invitation)
        await Commands(node, invited).commit(lambda registry: accept_invitation(registry, invited, account))
    elif await node.lanes.quick.run(_holder, node.ledger, account) is None:
        await _enrol(visit, account, vouched)
    holder = await node.lanes.quick.run(_holder, node.ledger, account)
    await node.lanes.quick.run(begin_session, visit, Caller(holder or ""))
    return visit.redirect(local("/" + began.partition("/")[2]), "Your account is linked." if invitation else "")


async def _enrol(visit: Visit, account: Account, vouched: openid.Vouched) -> None:
    """A newcomer gets no role, and is named by the verified address, since anyone can choose a display name."""
    domains = _client(visit).enrol_domains
    if not domains:
        raise Unauthenticated(_STRANGER)
    address = await visit.node.lanes.outside.run(openid.verified_address, vouched)
    if address is None:
        raise Unauthenticated(f"the provider gave no verified e-mail address, and {_STRANGER}")
    if address.partition("@")[2].lower() not in domains or not address.isascii() or len(address) > NAME_CHARS:
        raise Unauthenticated(f"{quoted(address)} is not at a domain that may enrol, and {_STRANGER}")
    with suppress(Conflict):  # Another tab enrolled the same account first.
        await Commands(visit.node, THE_OPERATOR).enrol(address, account)


def _invited(ledger: Ledger, secret: str) -> Caller:
    view = ledger.view()
    now = presumed_now(view.head.time, ledger.clock())
    invited = authenticate(view.registry, secret, now, link=True, invitation=True)
    check_invitation(view.registry, invited, now)
    return invited


def _client(visit: Visit) -> OpenID:
    if visit.settings.openid is None:
        raise NotFound("this ledger has no OpenID provider")
    return visit.settings.openid


def _attempt(visit: Visit) -> openid.Attempt:
    """All of it follows from one cookie, so the provider may send the browser back to any node."""
    values = (visit.derive(purpose, visit.cookie("attempt")) for purpose in ("state", "nonce", "verifier"))
    return openid.Attempt(visit.origin + _CALLBACK, *values)


def _holder(ledger: Ledger, account: Account) -> str | None:
    """An admin may have typed the issuer with a closing slash that the provider does not send, or without it."""
    registry, bare = ledger.view().registry, account.issuer.rstrip("/")
    holders = {person.identity: person.id for person in registry.principals.values()}
    spellings = (identity_digest(registry, issuer, account.subject) for issuer in (account.issuer, bare, f"{bare}/"))
    return next((holders[identity] for identity in spellings if identity in holders), None)


router = Router("/", route_handlers=[offer_invitation, to_provider, from_provider])
