"""What may be appended to the registry. As with runs, the writer and the verifier both ask."""

from collections.abc import Container

from ledger.domain import events
from ledger.domain.access import require
from ledger.domain.events import Event
from ledger.domain.registry import Principal, Registry
from ledger.domain.run_policy import check_no_hold
from ledger.errors import Conflict, Forbidden, NotFound
from ledger.tlog.checkpoints import open_statement
from ledger.tlog.notes import Verifier
from sheets.errors import Invalid, quoted

_OPERATOR_ONLY = (events.LedgerCreated, events.KeyRotated, events.RestoreRecorded)
_OPERATOR_TOO = (events.PrincipalCreated, events.PrincipalChanged, events.TokenIssued)


def check_registry_event(registry: Registry, actor: Principal | None, event: Event) -> None:
    """Raise unless the event may follow this registry. No actor means the operator."""
    if actor is None or isinstance(event, _OPERATOR_ONLY):
        if actor is not None or not isinstance(event, _OPERATOR_ONLY + _OPERATOR_TOO):
            raise Forbidden(f"a {type(event).__name__} cannot come from this actor")
    else:
        require(actor, "author" if isinstance(event, events.SheetRegistered | events.SheetRetired) else "admin")
    if isinstance(event, events.LedgerCreated) != (event.position == 1):
        raise Conflict("a ledger is created once, by its first event")

    match event:
        case events.LedgerCreated() | events.RestoreRecorded():
            pass
        case events.KeyRotated():
            if open_statement(event.statement, "next-key", Verifier.parse(registry.keys[-1])) != event.key:
                raise Invalid("the old key did not sign for this new one")
        case events.PrincipalCreated():
            _check_unused(event.principal, registry.principals)
            _check_identity(registry, event.principal, event.kind, event.identity)
            owner = registry.principals.get(event.owner or "")
            if event.owner is not None and (event.kind != "service" or owner is None or owner.kind != "human"):
                raise Invalid("only a service has an owner, and it is the id of a human principal", "owner")
        case events.PrincipalChanged():
            _check_identity(registry, event.principal, registry.principal(event.principal).kind, event.identity)
        case events.PrincipalErased():
            check_no_hold(registry, registry.principal(event.principal).id, event.position)
        case events.TokenIssued():
            _check_unused(event.id, registry.tokens)
            registry.principal(event.principal)
        case events.TokenRevoked():
            if event.id not in registry.tokens:
                raise NotFound(f"there is no token {quoted(event.id)}")
            if registry.tokens[event.id].revoked:
                raise Conflict("the token is already revoked")
        case events.SheetRegistered():
            if event.sheet_version in registry.sheets.get(event.sheet, {}):
                raise Conflict(
                    f"{event.sheet}@{event.sheet_version} is registered with other content; choose a new version",
                    "version",
                )
        case events.SheetRetired():
            if registry.sheet(f"{event.sheet}@{event.sheet_version}").retired:
                raise Conflict("this version is already retired")
        case events.HoldPlaced():
            _check_unused(event.id, registry.holds)
            if (event.run is None) == (event.principal is None):
                raise Invalid("a hold names either a run or a principal")
        case events.HoldReleased():
            if event.id not in registry.holds:
                raise NotFound(f"there is no hold {quoted(event.id)}")
            if registry.holds[event.id].released:
                raise Conflict("the hold is already released")
        case _:
            raise Invalid(f"a {type(event).__name__} has no place in the registry")


def _check_unused(new_id: str, taken: Container[str]) -> None:
    if new_id in taken or new_id == events.OPERATOR:
        raise Conflict(f"the id {quoted(new_id)} is taken")


def _check_identity(registry: Registry, principal_id: str, kind: str, identity: bytes | None) -> None:
    if identity is None:
        return
    if kind != "human":
        raise Invalid("only a person signs in through OpenID", "identity")
    for other in registry.principals.values():
        if other.identity == identity and other.id != principal_id:
            raise Conflict(f"this account already signs in as {other.id}", "identity")
