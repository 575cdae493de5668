"""Administration: people and their roles, tokens, legal holds and erasure."""

from datetime import timedelta
from typing import get_args

from api.http.replies import Reply
from api.http.requests import convert
from api.service.commands import Writes
from api.service.queries import Reader
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import action, page
from api.web.visit import Visit, url
from ledger.commands.requests import Account, HoldRequest, PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.events import Role
from ledger.domain.times import format_time
from ledger.errors import NotFound
from sheets.errors import Invalid, quoted

_LINK_LIFETIME = timedelta(minutes=30)


@page("/people")
def people_page(reader: Reader, visit: Visit) -> Page:
    """People and services, newest first."""
    wanted = visit.query.get("name", "").casefold()
    found = [one for one in reader.principals()[::-1] if wanted in f"{one.name or ''} {one.id}".casefold()]
    people, pager = paged(visit, found)
    return Page("people", people=people, pager=pager)


@page("/people/{id}")
def person_page(reader: Reader, visit: Visit) -> Page:
    """One principal, with its tokens."""
    person = next((one for one in reader.principals() if one.id == visit.params["id"]), None)
    if person is None:
        raise NotFound(f"there is no principal {quoted(visit.params['id'])}")
    tokens, pager = paged(visit, [token for token in reader.tokens()[::-1] if token.principal == person.id])
    return Page("person", person=person, tokens=tokens, pager=pager, now=visit.service.ledger.now())


@page("/holds")
def holds_page(reader: Reader, visit: Visit) -> Page:
    """Legal holds, newest first, and the form that erases a run."""
    holds, pager = paged(visit, reader.holds()[::-1])
    return Page("holds", holds=holds, pager=pager)


@action("/people", "admin", again=people_page)
async def add_principal(writer: Writes, visit: Visit) -> Page:
    """Add a person or a service, and show its first token."""
    fields: dict[str, object] = {name: visit.form[name] for name in ("kind", "owner", "expires") if name in visit.form}
    request = convert(fields | {"name": visit.field("name"), "roles": _roles(visit)}, PrincipalRequest)
    created = await writer.create_principal(request)
    return Page("secret", principal=created.id, secret=created.token, link=False)


@action("/people/{id}/roles", "admin", again=person_page)
async def set_roles(writer: Writes, visit: Visit) -> Reply:
    """Set a principal's roles, and whether it is disabled."""
    await writer.change_principal(visit.params["id"], PrincipalChange(_roles(visit), "disabled" in visit.form))
    return _back(visit, "The roles are saved.")


@action("/people/{id}/account", "admin", again=person_page)
async def link_account(writer: Writes, visit: Visit) -> Reply:
    """Let an OpenID account sign in as this person."""
    account = Account(visit.field("issuer").strip(), visit.field("subject").strip())
    await writer.change_principal(visit.params["id"], PrincipalChange(account=account))
    return _back(visit, "The account is linked.")


@action("/people/{id}/tokens", "admin", again=person_page)
async def issue_token(writer: Writes, visit: Visit) -> Page:
    """Issue a token or a sign-in link, and show it once."""
    link = "link" in visit.form
    expires = format_time(visit.service.ledger.clock() + _LINK_LIFETIME) if link else visit.form.get("expires")
    issued = await writer.issue_token(TokenRequest(visit.params["id"], expires, link))
    return Page("secret", principal=issued.principal, secret=issued.token, link=link)


@action("/people/{id}/tokens/{token}/revocation", "admin", again=person_page)
async def revoke_token(writer: Writes, visit: Visit) -> Reply:
    """Revoke a token, which ends the sessions that it started."""
    await writer.revoke_token(visit.params["token"])
    return _back(visit, "The token is revoked.")


@action("/people/{id}/erasure", "admin", again=person_page)
async def erase_name(writer: Writes, visit: Visit) -> Reply:
    """Erase a principal's name."""
    await writer.erase_principal(visit.params["id"], _confirmed_reason(visit))
    return _back(visit, "The name is erased.")


@action("/holds", "admin", again=holds_page)
async def place_hold(writer: Writes, visit: Visit) -> Reply:
    """Place a hold on a run or a principal."""
    run, principal = (visit.form.get(name, "").strip() or None for name in ("run", "principal"))
    await writer.place_hold(HoldRequest(visit.field("reason"), run, principal))
    return visit.redirect("/holds", "The hold is in place.")


@action("/holds/{id}/release", "admin", again=holds_page)
async def release_hold(writer: Writes, visit: Visit) -> Reply:
    """Release a hold."""
    await writer.release_hold(visit.params["id"], visit.field("reason"))
    return visit.redirect("/holds", "The hold is released.")


@action("/erasure", "admin", again=holds_page)
async def erase_run(writer: Writes, visit: Visit) -> Reply:
    """Erase a run's content."""
    await writer.erase_run(visit.field("run").strip(), _confirmed_reason(visit))
    return visit.redirect("/holds", "The run's content is erased.")


def _roles(visit: Visit) -> list[Role]:
    return [role for role in get_args(Role) if f"role.{role}" in visit.form]


def _confirmed_reason(visit: Visit) -> str:
    if "confirmed" not in visit.form:
        raise Invalid("tick the box to confirm that erasure cannot be undone")
    return visit.field("reason")


def _back(visit: Visit, notice: str) -> Reply:
    return visit.redirect(url(f"/people/{visit.params['id']}"), notice)
