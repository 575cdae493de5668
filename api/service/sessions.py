"""Console sessions and spent sign-in links. They live in the database, so every node agrees on them."""

import secrets
from datetime import timedelta

from ledger.application import Ledger
from ledger.domain.access import Caller, token_digest
from ledger.domain.registry import Principal
from ledger.domain.times import format_time
from ledger.errors import Unauthenticated
from ledger.storage.database import Source, Table

LIFETIME = timedelta(hours=8)
_SPENT = "this link was already used; ask an admin for another"

TABLES = (
    Table(
        "console_sessions",
        {"digest": "bytes", "principal": "text", "token": "text", "position": "int", "expires": "text"},
        key=("digest",),
        indexes={"expiry": "(expires)"},
        backed_up=False,
    ),
    Table("console_links", {"token": "text"}, key=("token",)),
)


def start_session(ledger: Ledger, caller: Caller, *, link: bool = False) -> str:
    """Start a session and return its secret. With `link`, the caller's token is spent in the same transaction."""
    secret, position = secrets.token_urlsafe(32), ledger.view().position
    row = (token_digest(secret), caller.id, caller.token or "", position, format_time(ledger.clock() + LIFETIME))
    with ledger.database.session("write") as database:
        spend = "INSERT INTO console_links VALUES (?) ON CONFLICT DO NOTHING RETURNING token"
        if link and not database.rows(spend, caller.token):
            raise Unauthenticated(_SPENT)
        database.rows("DELETE FROM console_sessions WHERE expires <= ?", ledger.now())
        database.insert(TABLES[0], [row])
    return secret


def spent_links(source: Source, tokens: list[str]) -> set[str]:
    """Those of these tokens that have started their one session."""
    with source.session() as database:
        return {token for (token,) in database.rows("SELECT token FROM console_links WHERE token = ANY(?)", tokens)}


def check_unspent(ledger: Ledger, caller: Caller) -> None:
    """Raise if the caller's link was used."""
    if spent_links(ledger.database, [caller.token or ""]):
        raise Unauthenticated(_SPENT)


def find_session(ledger: Ledger, secret: str) -> tuple[Caller, int] | None:
    """Whose session this is and the position at which it began, unless it has expired or was ended."""
    with ledger.database.session() as database:
        rows = database.rows(
            "SELECT principal, token, position FROM console_sessions WHERE digest = ? AND expires > ?",
            token_digest(secret),
            ledger.now(),
        )
    return (Caller(rows[0][0], rows[0][1] or None), rows[0][2]) if rows else None


def check_unbroken(principal: Principal, caller: Caller, began: int) -> None:
    """Raise if, since the session began, the person was disabled or lost the OpenID account that started it."""
    while principal.since > began and (before := principal.previous):
        if principal.disabled or (caller.token is None and principal.identity != before.identity):
            raise Unauthenticated("this session has ended")
        principal = before


def end_session(ledger: Ledger, secret: str) -> None:
    """End a session on every node."""
    with ledger.database.session("write") as database:
        database.rows("DELETE FROM console_sessions WHERE digest = ?", token_digest(secret))
