"""Administration: people and their roles, tokens, legal holds and erasure."""

from datetime import timedelta

from litestar import Router, get, post
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Reply
from api.http.requests import convert, whole_number
from api.schemas import PrincipalView
from api.service.commands import Commands
from api.service.keys import keys_of
from api.service.queries import Queries
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.visit import Visit, url
from ledger.commands.requests import (
    INVITATION_DAYS,
    Account,
    HoldRequest,
    PrincipalChange,
    PrincipalRequest,
    TokenRequest,
)
from ledger.domain.holds import holds_on_person
from ledger.domain.scopes import ROLES
from ledger.domain.times import format_time
from ledger.errors import NotFound
from sheets.errors import Invalid, quoted

_LIFETIMES = {"link": timedelta(minutes=30), "invitation": timedelta(days=INVITATION_DAYS)}


@get("/people", guards=[SignedIn()])
@drawn
def people_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """People and services, newest first."""
    wanted = visit.query.get("name", "").casefold()
    found = [one for one in queries.principals()[::-1] if wanted in f"{one.name or ''} {one.id}".casefold()]
    people, pager = paged(visit, found)
    on_hold = {one.id for one in people if holds_on_person(queries.view.registry, one.id)}
    return Page("people", people=people, on_hold=on_hold, pager=pager)


@get("/people/{id:str}", guards=[SignedIn()])
@drawn
def person_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """One principal, with its tokens and keys."""
    person = next((one for one in queries.principals() if one.id == id), None)
    if person is None:
        raise NotFound(f"there is no principal {quoted(id)}")
    tokens, pager = paged(visit, [token for token in queries.tokens()[::-1] if token.principal == person.id])
    return Page(
        "person",
        person=person,
        holds=holds_on_person(queries.view.registry, person.id),
        seen=queries.view.position,
        access_form=_access_form(queries, visit, person),
        held=keys_of(queries, person.id),
        tokens=tokens,
        pager=pager,
        now=visit.node.ledger.now(),
    )


@get("/holds", guards=[SignedIn()])
@drawn
def holds_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Legal holds, newest first, and the form that erases a run."""
    holds, pager = paged(visit, queries.holds()[::-1])
    return Page("holds", holds=holds, pager=pager)


@post("/people", guards=[SignedIn("admin")])
@again(people_page)
async def add_principal(commands: Given[Commands], visit: Given[Visit]) -> Page:
    """Add a person or a service, and show its first token."""
    fields: dict[str, object] = {name: visit.form[name] for name in ("kind", "owner", "expires") if name in visit.form}
    fields |= {"name": visit.field("name"), "roles": _roles(visit), "aliases": visit.lines("aliases")}
    request = convert(fields, PrincipalRequest)
    created = await commands.create_principal(request)
    return Page("secret", principal=created.id, secret=created.token, kind="token")


@post("/people/{id:str}/roles", guards=[SignedIn("admin")])
@again(person_page)
async def set_roles(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Set a principal's roles, and whether it is disabled."""
    await commands.change_principal(id, PrincipalChange(_roles(visit), "disabled" in visit.form, seen=_seen(visit)))
    return _back(visit, id, "The roles are saved.")


@post("/people/{id:str}/account", guards=[SignedIn("admin")])
@again(person_page)
async def link_account(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Let an OpenID account sign in as this person."""
    account = Account(visit.field("issuer").strip(), visit.field("subject").strip())
    if (provider := visit.settings.openid) and account.issuer.rstrip("/") != provider.issuer.rstrip("/"):
        raise Invalid(f"no account of it can sign in here, where the provider is {provider.issuer}", "issuer")
    await commands.change_principal(id, PrincipalChange(account=account, seen=_seen(visit)))
    return _back(visit, id, "The account is linked.")


@post("/people/{id:str}/unlinking", guards=[SignedIn("admin")])
@again(person_page)
async def unlink_account(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Stop a person's OpenID account from signing in."""
    await commands.change_principal(id, PrincipalChange(unlink=True, seen=_seen(visit)))
    return _back(visit, id, "The account is unlinked.")


@post("/people/{id:str}/aliases", guards=[SignedIn("admin")])
@again(person_page)
async def set_aliases(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Set the other names by which a run may give a principal as an author."""
    await commands.change_principal(id, PrincipalChange(aliases=visit.lines("aliases"), seen=_seen(visit)))
    return _back(visit, id, "The aliases are saved.")


@post("/people/{id:str}/tokens", guards=[SignedIn("admin")])
@again(person_page)
async def issue_token(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Page:
    """Issue a token, a sign-in link or an invitation, and show it once."""
    kind = next((kind for kind in _LIFETIMES if kind in visit.form), "token")
    expires = (
        visit.form.get("expires") if kind == "token" else format_time(visit.node.ledger.clock() + _LIFETIMES[kind])
    )
    issued = await commands.issue_token(TokenRequest(id, expires, kind == "link", kind == "invitation"))
    return Page("secret", principal=issued.principal, secret=issued.token, kind=kind, expires=issued.expires)


@post("/people/{id:str}/tokens/{token:str}/revocation", guards=[SignedIn("admin")])
@again(person_page)
async def revoke_token(
    commands: Given[Commands], visit: Given[Visit], id: FromPath[str], token: FromPath[str]
) -> Reply:
    """Revoke a token, which ends the sessions that it started."""
    await commands.revoke_token(token)
    return _back(visit, id, "The token is revoked.")


@post("/people/{id:str}/erasure", guards=[SignedIn("admin")])
@again(person_page)
async def erase_name(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Erase a principal's name."""
    await commands.erase_principal(id, _confirmed_reason(visit))
    return _back(visit, id, "The name is erased.")


@post("/holds", guards=[SignedIn("admin")])
@again(holds_page)
async def place_hold(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Place a hold on a run or a principal."""
    run, principal = (visit.form.get(name, "").strip() or None for name in ("run", "principal"))
    await commands.place_hold(HoldRequest(visit.field("reason"), run, principal))
    return visit.redirect("/holds", "The hold is in place.")


@post("/holds/{id:str}/release", guards=[SignedIn("admin")])
@again(holds_page)
async def release_hold(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Release a hold."""
    await commands.release_hold(id, visit.field("reason"))
    return visit.redirect("/holds", "The hold is released.")


@post("/erasure", guards=[SignedIn("admin")])
@again(holds_page)
async def erase_run(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Erase a run's content."""
    await commands.erase_run(visit.field("run").strip(), _confirmed_reason(visit))
    return visit.redirect("/holds", "The run's content is erased.")


def _access_form(queries: Queries, visit: Visit, person: PrincipalView) -> tuple[list[str], bool]:
    """The roles and standing to show. A refused form keeps only its own edits, so that it undoes nobody else's."""
    if visit.posted != f"/people/{person.id}/roles":
        return person.roles, person.disabled
    then = PrincipalView.of(queries.view.registry.principal(person.id, _seen(visit) + 1))
    typed, disabled = _roles(visit), "disabled" in visit.form
    kept = [role for role in person.roles if role in typed or role not in then.roles]
    added = [role for role in typed if role not in then.roles and role not in kept]
    return kept + added, person.disabled if disabled == then.disabled else disabled


def _seen(visit: Visit) -> int:
    return whole_number(visit.field("seen"), "seen")


def _roles(visit: Visit) -> list[str]:
    scoped = visit.form.get("scoped", "").replace(",", " ").split()
    return [*(role for role in ROLES if f"role.{role}" in visit.form), *scoped]


def _confirmed_reason(visit: Visit) -> str:
    if "confirmed" not in visit.form:
        raise Invalid("tick the box to confirm that erasure cannot be undone")
    return visit.field("reason")


def _back(visit: Visit, id: str, notice: str) -> Reply:
    return visit.redirect(url(f"/people/{id}"), notice)


router = Router(
    "/",
    route_handlers=[
        people_page,
        person_page,
        holds_page,
        add_principal,
        set_roles,
        link_account,
        unlink_account,
        set_aliases,
        issue_token,
        revoke_token,
        erase_name,
        place_hold,
        release_hold,
        erase_run,
    ],
)
