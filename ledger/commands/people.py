"""Principals and their tokens."""

import secrets

from ledger.commands.checks import new_id
from ledger.commands.drafts import draft
from ledger.commands.requests import Account, PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.access import Caller, identity_digest, token_digest
from ledger.domain.content import Draft
from ledger.domain.events import (
    REGISTRY_STREAM,
    PrincipalChanged,
    PrincipalCreated,
    RolesScoped,
    TokenIssued,
    TokenRevoked,
)
from ledger.domain.registry import Registry
from ledger.domain.scopes import Roles, read_grants
from ledger.domain.times import parse_time
from ledger.write.transaction import Command, Transaction
from sheets.errors import Invalid

NAME_CHARS = 200


def new_secret() -> str:
    """The secret of a new token. The prefix lets scanners of leaked secrets know it."""
    return f"vlt_{secrets.token_urlsafe(32)}"


def create_principal(registry: Registry, caller: Caller, request: PrincipalRequest, secret: str | None) -> Command:
    """Create a principal, with a first token where a secret is given."""
    drafts = draft_principal(registry, request, secret)
    return Command(caller, lambda transaction: transaction.append((REGISTRY_STREAM, drafts)))


def draft_principal(registry: Registry, request: PrincipalRequest, secret: str | None) -> list[Draft]:
    """The events that create a principal."""
    if not request.name.strip() or len(request.name) > NAME_CHARS:
        raise Invalid(f"must have 1 to {NAME_CHARS} characters", "name")
    roles, scoped = read_grants(request.roles)
    created = PrincipalCreated(
        principal=new_id("p"),
        kind=request.kind,
        roles=roles,
        owner=request.owner,
        identity=_identity(registry, request.account),
    )
    token = [] if secret is None else [_draft_token(TokenRequest(created.principal, request.expires), secret)]
    return [draft(created, name=request.name), *_draft_scoped(created.principal, {}, scoped), *token]


def change_principal(caller: Caller, principal_id: str, change: PrincipalChange) -> Command:
    """Set roles, disable or enable, or link an OpenID account."""

    def act(transaction: Transaction) -> None:
        registry = transaction.registry
        old = registry.principal(principal_id)
        roles, scoped = (old.roles, old.scoped) if change.roles is None else read_grants(change.roles)
        event = PrincipalChanged(
            principal=old.id,
            roles=roles,
            disabled=old.disabled if change.disabled is None else change.disabled,
            identity=_identity(registry, change.account) or old.identity,
        )
        transaction.append((REGISTRY_STREAM, [draft(event), *_draft_scoped(old.id, old.scoped, scoped)]))

    return Command(caller, act)


def issue_token(caller: Caller, request: TokenRequest, secret: str) -> Command:
    """Issue a token or a sign-in link."""
    token = _draft_token(request, secret)
    return Command(caller, lambda transaction: transaction.append((REGISTRY_STREAM, [token])))


def revoke_token(caller: Caller, token_id: str) -> Command:
    """Revoke a token, on every node at once."""
    return Command(
        caller, lambda transaction: transaction.append((REGISTRY_STREAM, [draft(TokenRevoked(id=token_id))]))
    )


def _draft_scoped(principal_id: str, old: dict[str, Roles], new: dict[str, Roles]) -> list[Draft]:
    return [
        draft(RolesScoped(principal=principal_id, pattern=pattern, roles=new.get(pattern, ())))
        for pattern in old | new
        if old.get(pattern) != new.get(pattern)
    ]


def _draft_token(request: TokenRequest, secret: str) -> Draft:
    expires = None if request.expires is None else parse_time(request.expires, "expires", end_of_day=True)
    digest = token_digest(secret)
    return draft(
        TokenIssued(id=new_id("t"), principal=request.principal, digest=digest, expires=expires, link=request.link)
    )


def _identity(registry: Registry, account: Account | None) -> bytes | None:
    return identity_digest(registry, account.issuer, account.subject) if account else None
