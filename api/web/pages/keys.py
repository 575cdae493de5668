"""A person's own keys, and an admin's reset of them."""

from urllib.parse import urlsplit

from litestar import Router, get, post
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Reply
from api.http.requests import convert
from api.service import keys
from api.service.commands import Commands
from api.service.queries import Queries
from api.web.pages.admin import person_page
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.signing import signable, signature_given
from api.web.visit import Visit
from ledger.commands.requests import KeyRemoval, KeyRequest
from ledger.ssh.passkeys import passkey


@get("/keys", guards=[SignedIn()])
@drawn
def keys_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """The keys of whoever is signed in."""
    return Page("keys", held=keys.keys_of(queries, queries.principal.id))


@post("/keys", guards=[SignedIn()])
@again(keys_page)
@signable
async def add_key(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Enrol a new passkey or a pasted SSH key."""
    if "passkey" in visit.form:
        host = urlsplit(visit.origin).hostname or ""
        visit.form["key"] = str(passkey(convert(visit.field("public_key"), bytes), host))
    fields = {"key": visit.field("key"), "passkey": visit.form.get("passkey")}
    fields |= {"proof": signature_given(visit, "proof"), "signature": signature_given(visit)}
    await keys.add_key(commands, convert(fields, KeyRequest))
    return visit.redirect("/keys", "The key is enrolled. Your decisions now count only when signed.")


@post("/keys/removal", guards=[SignedIn()])
@again(keys_page)
@signable
async def remove_key(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Take away a key."""
    await keys.remove_key(commands, KeyRemoval(visit.field("removed"), signature_given(visit)))
    return visit.redirect("/keys", "The key is removed.")


@post("/people/{id:str}/keys/reset", guards=[SignedIn("admin")])
@again(person_page)
async def reset_keys(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Take away all of a person's keys."""
    done = await keys.reset_keys(commands, id, visit.field("reason"))
    return visit.redirect(f"/people/{done.person}", "The keys are reset. The person must enrol one before deciding.")


router = Router("/", route_handlers=[keys_page, add_key, remove_key, reset_keys])
