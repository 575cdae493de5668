"""Principals and their tokens."""

import secrets
from itertools import takewhile

from ledger.commands.checks import new_id
from ledger.commands.drafts import draft
from ledger.commands.requests import Account, PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.access import Caller, identity_digest, require_on, token_digest
from ledger.domain.authors import checked_aliases
from ledger.domain.content import Draft
from ledger.domain.events import (
    REGISTRY_STREAM,
    AccountLinked,
    AliasesSet,
    PrincipalChanged,
    PrincipalCreated,
    PrincipalErased,
    RolesScoped,
    TokenIssued,
    TokenRevoked,
)
from ledger.domain.registry import Principal, Registry
from ledger.domain.scopes import Roles, read_grants
from ledger.domain.times import parse_time
from ledger.errors import Conflict
from ledger.write.transaction import Command, Transaction
from sheets.errors import Invalid

NAME_CHARS = 200
_CHANGES = (PrincipalChanged, RolesScoped, AccountLinked, AliasesSet, PrincipalErased)


def new_secret() -> str:
    """The secret of a new token. The prefix lets scanners of leaked secrets know it."""
    return f"vlt_{secrets.token_urlsafe(32)}"


def create_principal(registry: Registry, caller: Caller, request: PrincipalRequest, secret: str | None) -> Command:
    """Create a principal, with a first token where a secret is given."""
    drafts = draft_principal(registry, request, secret)

    def act(transaction: Transaction) -> None:
        checked_aliases(transaction.registry, None, request.aliases)
        transaction.append((REGISTRY_STREAM, drafts))

    return Command(caller, act)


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
    aliases = _draft_aliases(registry, created.principal, (), request.aliases)
    return [draft(created, name=request.name), *_draft_scoped(created.principal, {}, scoped), *aliases, *token]


def change_principal(caller: Caller, principal_id: str, change: PrincipalChange) -> Command:
    """Set roles or aliases, disable or enable, or link or unlink an OpenID account."""
    if change.unlink and change.account:
        raise Invalid("give either an account or unlink", "unlink")

    def act(transaction: Transaction) -> None:
        registry = transaction.registry
        old = registry.principal(principal_id)
        if change.seen is not None:
            require_on(transaction.actor, None, "admin")
            _check_unchanged(registry, old, change.seen)
        roles, scoped = (old.roles, old.scoped) if change.roles is None else read_grants(change.roles)
        event = PrincipalChanged(
            principal=old.id,
            roles=roles,
            disabled=old.disabled if change.disabled is None else change.disabled,
            identity=None if change.unlink else _identity(registry, change.account) or old.identity,
        )
        aliases = [] if change.aliases is None else _draft_aliases(registry, old.id, old.aliases, change.aliases)
        transaction.append((REGISTRY_STREAM, [draft(event), *_draft_scoped(old.id, old.scoped, scoped), *aliases]))

    return Command(caller, act)


def accept_invitation(registry: Registry, invited: Caller, account: Account) -> Command:
    """Link the account that followed an invitation."""
    linked = AccountLinked(principal=invited.id, identity=identity_digest(registry, account.issuer, account.subject))
    return Command(invited, lambda transaction: transaction.append((REGISTRY_STREAM, [draft(linked)])))


def issue_token(caller: Caller, request: TokenRequest, secret: str) -> Command:
    """Issue a token, a sign-in link or an invitation."""
    token = _draft_token(request, secret)
    return Command(caller, lambda transaction: transaction.append((REGISTRY_STREAM, [token])))


def revoke_token(caller: Caller, token_id: str) -> Command:
    """Revoke a token, on every node at once."""
    return Command(
        caller, lambda transaction: transaction.append((REGISTRY_STREAM, [draft(TokenRevoked(id=token_id))]))
    )


def _check_unchanged(registry: Registry, now: Principal, seen: int) -> None:
    later = takewhile(lambda event: event.position > seen, reversed(registry.history))
    events = [event for event in later if isinstance(event, _CHANGES) and event.principal == now.id]
    if not events:
        return
    then = registry.principal(now.id, max(seen, min(state.since for state in now.states())) + 1)
    gained, lost = ([role for role in a.grants if role not in b.grants] for a, b in ((now, then), (then, now)))
    acts = {
        f"{'disabled' if now.disabled else 'enabled'} them": now.disabled != then.disabled,
        f"gave them {', '.join(gained)}": gained,
        f"took away {', '.join(lost)}": lost,
        "changed their account": now.identity != then.identity,
        "changed their aliases": any(type(event) is AliasesSet for event in events),
        "erased their name": any(type(event) is PrincipalErased for event in events),
    }
    if done := [act for act, happened in acts.items() if happened]:
        actors = " and ".join(sorted({registry.name(event.actor) or event.actor for event in events}))
        raise Conflict(f"since this was read, {actors} {'; '.join(done)}", "seen")


def _draft_scoped(principal_id: str, old: dict[str, Roles], new: dict[str, Roles]) -> list[Draft]:
    return [
        draft(RolesScoped(principal=principal_id, pattern=pattern, roles=new.get(pattern, ())))
        for pattern in old | new
        if old.get(pattern) != new.get(pattern)
    ]


def _draft_aliases(registry: Registry, principal_id: str, old: tuple[str, ...], given: list[str]) -> list[Draft]:
    aliases = checked_aliases(registry, principal_id, given)
    return [] if aliases == old else [draft(AliasesSet(principal=principal_id), aliases="\n".join(aliases) or None)]


def _draft_token(request: TokenRequest, secret: str) -> Draft:
    expires = None if request.expires is None else parse_time(request.expires, "expires", end_of_day=True)
    issued = TokenIssued(
        id=new_id("t"),
        principal=request.principal,
        digest=token_digest(secret),
        expires=expires,
        link=request.link or request.invitation,
        invitation=request.invitation,
    )
    return draft(issued)


def _identity(registry: Registry, account: Account | None) -> bytes | None:
    return identity_digest(registry, account.issuer, account.subject) if account else None
