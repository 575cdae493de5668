"""No change may leave a ledger without an admin who can sign in."""

from ledger.domain.events import OPERATOR, PrincipalChanged, TokenRevoked
from ledger.domain.registry import Principal, Registry
from ledger.errors import Conflict


def check_an_admin_is_left(registry: Registry, event: PrincipalChanged) -> None:
    """Raise if the change shuts out the only admin, or the only one with a way to sign in."""
    if not registry.is_whole or not _is_admin(registry.principal(event.principal)):
        return
    leaves = event.disabled or "admin" not in event.roles
    if leaves and [one.id for one in registry.principals.values() if _is_admin(one)] == [event.principal]:
        raise Conflict("this is the only admin; make another first")
    ways = _ways_in(registry, event)
    lost = {(person, token) for person, token in ways if person == event.principal}
    if not leaves:
        lost &= {(event.principal, None)} if event.identity is None else set()
    if lost and lost == ways:
        raise Conflict("no admin could sign in after this; issue an admin another token first")


def check_a_token_is_left(registry: Registry, event: TokenRevoked) -> None:
    """Raise if the token is the last way for any admin to sign in."""
    issued = registry.tokens[event.id].issued
    holder = registry.principal(issued.principal)
    # A restore makes a service for its own use, and must be able to end it whoever else is left.
    is_temporary = holder.kind == "service" and issued.actor == OPERATOR
    if _is_admin(holder) and not is_temporary and _ways_in(registry, event) == {(holder.id, issued.id)}:
        raise Conflict("this is the last token with which any admin can sign in; issue another first")


def _ways_in(registry: Registry, event: PrincipalChanged | TokenRevoked) -> set[tuple[str, str | None]]:
    """Each admin's working tokens, and as None a linked account. A link is no way in, since it may be spent."""
    if not (registry.is_whole and registry.format_at(event.position).keeps_a_way_in):
        return set()
    admins = {one.id: one for one in registry.principals.values() if _is_admin(one)}
    standing = (token.issued for token in registry.tokens.values() if token.revoked is None)
    return {(one.id, None) for one in admins.values() if one.identity} | {
        (token.principal, token.id)
        for token in standing
        if token.principal in admins and not token.link and (token.expires is None or token.expires > event.time)
    }


def _is_admin(principal: Principal) -> bool:
    return "admin" in principal.roles and not principal.disabled
