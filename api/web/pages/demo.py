"""Trying each role. Only `verdict demo` mounts these, and both need the secret in the link that it prints."""

from pathlib import Path

from litestar import Router, get, post

from api.http.call import Given
from api.http.replies import Reply
from api.operations.demo import PRINCIPALS
from api.service.commands import Commands
from api.web.pages.signing_in import sign_in_with
from api.web.visit import Visit, same
from ledger.commands.requests import PrincipalChange, TokenRequest
from ledger.domain.access import THE_OPERATOR, token_digest
from ledger.errors import Forbidden, NotFound, Unauthenticated
from ledger.storage.files import write_private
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
    try:
        await sign_in_with(visit, path.read_text().strip())
    except Unauthenticated:
        await sign_in_with(visit, await _readmit(visit, path))
    visit.set_cookie("demo", secret)
    return visit.redirect("/")


async def _readmit(visit: Visit, path: Path) -> str:
    """Visitors try revoking and disabling too. The operator undoes that, or the link would never work again."""
    registry, operator = visit.node.ledger.registry, Commands(visit.node, THE_OPERATOR)
    token = registry.tokens.get(registry.token_ids.get(token_digest(path.read_text().strip()), ""))
    if token is None:
        raise NotFound(f"{path.name} holds no token of this demo")
    person = registry.principal(token.issued.principal)
    if person.disabled:
        await operator.change_principal(person.id, PrincipalChange(disabled=False))
    secret = (await operator.issue_token(TokenRequest(person.id))).token
    assert secret
    await visit.node.lanes.quick.run(write_private, path, secret + "\n")
    return secret


router = Router("/", route_handlers=[enter, switch])
