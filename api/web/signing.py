"""Signing in the console. A form that the ledger wants signed leads to a page with the statement, and is sent again."""

import os
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec, cast

import msgspec

from api.http.requests import convert
from api.service.keys import keys_of
from api.web.rendering import Page
from api.web.routing import Shown
from api.web.visit import Visit
from ledger.commands.requests import Signing
from ledger.domain.content import SALT_BYTES
from ledger.errors import Unsigned
from ledger.ssh.passkeys import Assertion, as_signature
from ledger.ssh.signatures import NAMESPACE, armour, signed_data
from ledger.tlog.notes import to_base64
from sheets.decoding import decode_as

P = ParamSpec("P")
_OF_ONE_SHOWING = ("csrf", "once", "carried")


def signable(act: Callable[P, Awaitable[Shown]]) -> Callable[P, Awaitable[Shown]]:
    """Ask for the signature that a form lacks. What was typed is carried in one field, so that it stays exact."""

    @wraps(act)
    async def handler(*args: P.args, **kwargs: P.kwargs) -> Shown:
        visit = cast("Visit", kwargs["visit"])
        if "carried" in visit.form:
            visit.form = decode_as(convert(visit.form["carried"], bytes), dict[str, str]) | visit.form
        try:
            return await act(*args, **kwargs)
        except Unsigned as wanted:
            return _signing_page(visit, wanted)

    return handler


def signing_given(visit: Visit) -> Signing:
    """The form's salt, which is chosen when it is first sent, and its signature once it has one."""
    salt = visit.form.setdefault("salt", to_base64(os.urandom(SALT_BYTES)))
    return Signing(convert(salt, bytes), signature_given(visit))


def signature_given(visit: Visit, field: str = "signature") -> str | None:
    """A signature that was pasted, or that a passkey made."""
    if assertion := visit.form.get(f"{field}-assertion"):
        return armour(as_signature(decode_as(assertion.encode(), Assertion)))
    return visit.form.get(field)


def _signing_page(visit: Visit, wanted: Unsigned) -> Page:
    assert visit.queries
    if wanted.field == "proof":
        keys = [(visit.form["key"], visit.form.get("passkey"))]
    else:
        held = keys_of(visit.queries, visit.queries.principal.id).keys
        keys = [(one.key, (one.passkey and to_base64(one.passkey)) or None) for one in held]
    typed = {name: value for name, value in visit.form.items() if name not in _OF_ONE_SHOWING}
    return Page(
        "sign",
        field=wanted.field,
        statement=wanted.statement,
        namespace=NAMESPACE,
        challenge=signed_data(wanted.statement.encode()),
        passkeys=msgspec.json.encode({passkey: key for key, passkey in keys if passkey}).decode(),
        has_passkey=any(passkey for _, passkey in keys),
        has_ssh_key=not all(passkey for _, passkey in keys),
        carried=msgspec.json.encode(typed),
    )
