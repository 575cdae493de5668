"""The registry as it looks from inside a scope, where other sheets do not exist."""

from copy import copy
from functools import lru_cache

from msgspec.structs import replace

from ledger.domain.events import Event, HoldPlaced, PrincipalChanged, PrincipalCreated, RolesScoped, sheet_named
from ledger.domain.registry import Principal, Registry
from ledger.domain.scopes import EVERY_SHEET, Scope, covers


def narrowed(registry: Registry, scope: Scope) -> Registry:
    """A registry to read from. It has no other sheet, no event that names one, and no pattern that is only theirs."""
    return registry if scope == EVERY_SHEET else _narrow(registry, scope)


def concerns(event: Event, registry: Registry) -> bool:
    """Whether a registry event is about the ledger as a whole, or about the sheets in this registry's scope."""
    if type(event) is RolesScoped:
        return _reaches(event.pattern, registry)
    if type(event) is HoldPlaced and event.principal in registry.outsiders:
        return False
    slug = sheet_named(event)
    return slug is None or slug in registry.sheets


@lru_cache(64)
def _narrow(whole: Registry, scope: Scope) -> Registry:
    registry = copy(whole)
    registry.scope = scope
    registry.sheets = {slug: versions for slug, versions in whole.sheets.items() if covers(scope, slug)}
    registry.outsiders = _outsiders(registry)
    registry.history = [event for event in whole.history if concerns(event, registry)]
    registry.general = [event for event in whole.general if concerns(event, registry)]
    registry.holds = {key: hold for key, hold in whole.holds.items() if concerns(hold.placed, registry)}
    registry.waivers = {key: one for key, one in whole.waivers.items() if one.requested.sheet in registry.sheets}
    patterns = {event.pattern for event in registry.general if type(event) is RolesScoped}
    registry.principals = {key: _trimmed(principal, patterns) for key, principal in whole.principals.items()}
    return registry


def _reaches(pattern: str, registry: Registry) -> bool:
    return covers(registry.scope, pattern) or any(covers(pattern, slug) for slug in registry.sheets)


def _outsiders(registry: Registry) -> frozenset[str]:
    inside, outside = set[str | None](), set[str]()
    for event in registry.general:
        if type(event) is RolesScoped:
            (inside if _reaches(event.pattern, registry) else outside).add(event.principal)
        elif isinstance(event, PrincipalCreated | PrincipalChanged) and event.roles:
            inside.add(event.principal)
    owners = {principal.owner for principal in registry.principals.values() if principal.id in inside}
    return frozenset(outside - inside - owners)


def _trimmed(principal: Principal, patterns: set[str]) -> Principal:
    """A principal and its earlier states, with these patterns alone."""
    states = [principal]
    while earlier := states[-1].previous:
        states.append(earlier)
    trimmed = states.pop()
    for state in reversed(states):
        scoped = {pattern: roles for pattern, roles in state.scoped.items() if pattern in patterns}
        trimmed = replace(state, scoped=scoped, previous=trimmed)
    return trimmed
