"""What may be appended to the registry. As with runs, the writer and the verifier both ask."""

from collections.abc import Container

from ledger.domain import events
from ledger.domain.access import Caller, check_invitation, require_on
from ledger.domain.change_policy import check_retirement, check_review
from ledger.domain.content import Bodies
from ledger.domain.events import Event
from ledger.domain.holds import check_not_held, held_runs, holds_on_person
from ledger.domain.lockout_policy import check_a_token_is_left, check_an_admin_is_left
from ledger.domain.misdating import check_correction
from ledger.domain.personal_keys import KeyChange
from ledger.domain.registration import SheetVersion, intact_part
from ledger.domain.registry import Principal, Registry
from ledger.domain.run import RunFinder
from ledger.domain.run_policy import check_scoring_version
from ledger.domain.scopes import check_scoped
from ledger.domain.signature_policy import check_key_change
from ledger.domain.waiver_policy import check_waiver_event, check_waivers_erased
from ledger.errors import Conflict, Forbidden, NotFound
from ledger.tlog.checkpoints import open_statement
from ledger.tlog.notes import Verifier
from sheets.doubts import check_refusal_is_sure, check_rules_are_sure
from sheets.errors import Invalid, quoted
from sheets.language.examples import check_examples
from sheets.language.parsing import parse_sheet
from sheets.language.versions import check_compatible
from sheets.model import Sheet, dump_sheet

_OPERATOR_ONLY = (
    events.LedgerCreated,
    events.LedgerUpgraded,
    events.KeyRotated,
    events.RestoreRecorded,
    events.ClockCorrected,
)
_OPERATOR_TOO = (events.PrincipalCreated, events.PrincipalChanged, events.RolesScoped, events.TokenIssued)
_ROLES: dict[type[Event], events.Role] = {
    events.SheetRegistered: "author",
    events.SheetRetired: "author",
    events.SheetReviewed: "approver",
}
"""The role that an event takes, for the sheet that it names. Any other event takes an admin."""


def check_registry_event(
    registry: Registry, actor: Principal | None, event: Event, bodies: Bodies, find_run: RunFinder
) -> None:
    """Raise unless the event may follow this registry. No actor means the operator."""
    registry.format_at(event.position).check_vocabulary([event])
    if actor is None or isinstance(event, _OPERATOR_ONLY):
        if actor is not None or not isinstance(event, _OPERATOR_ONLY + _OPERATOR_TOO):
            raise Forbidden(f"a {type(event).__name__} cannot come from this actor")
    elif isinstance(event, events.WaiverEvent):
        check_waiver_event(registry, actor, event, find_run)
        return
    elif isinstance(event, KeyChange):
        check_key_change(registry, actor, event)
    elif isinstance(event, events.AccountLinked):
        if event.actor != event.principal:
            raise Forbidden("only the person who was invited links an account")
        check_invitation(registry, Caller(event.actor, event.token), event.time, event.position)
    else:
        require_on(actor, events.sheet_named(event), _ROLES.get(type(event), "admin"))
        actor = actor.on(events.sheet_named(event))
    if isinstance(event, events.LedgerCreated) != (event.position == 1):
        raise Conflict("a ledger is created once, by its first event")

    match event:
        case events.LedgerCreated() | events.RestoreRecorded():
            pass
        case events.LedgerUpgraded():
            if event.format <= registry.format_at(event.position).number:
                raise Conflict("an upgrade leads to a later format")
        case events.ClockCorrected():
            check_correction(event)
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
            check_an_admin_is_left(registry, event)
        case events.RolesScoped():
            registry.principal(event.principal)
            check_scoped(event.pattern, event.roles)
        case events.AccountLinked():
            _check_identity(registry, event.principal, registry.principal(event.principal).kind, event.identity)
        case events.PersonalKeyAdded() | events.PersonalKeyRemoved() | events.PersonalKeysReset():
            pass
        case events.AliasesSet():
            registry.principal(event.principal)
        case events.PrincipalErased():
            _check_name_is_free(registry, event, find_run)
        case events.TokenIssued():
            _check_unused(event.id, registry.tokens)
            registry.principal(event.principal)
            if event.invitation:
                _check_may_be_invited(registry.principal(event.principal), event)
            if event.link and event.expires is None:
                raise Invalid("is required for a link", "expires")
            if event.expires and event.expires <= event.time:
                raise Invalid("is in the past", "expires")
        case events.TokenRevoked():
            if event.id not in registry.tokens:
                raise NotFound(f"there is no token {quoted(event.id)}")
            if registry.tokens[event.id].revoked:
                raise Conflict("the token is already revoked")
            check_a_token_is_left(registry, event)
        case events.SheetRegistered():
            check_scoring_version(registry, event)
            if event.sheet in registry.sheets:
                check_version(registry, SheetVersion.load(event, b"", bodies).sheet)
        case events.SheetRetired():
            check_retirement(
                registry.versions(event.sheet).values(), registry.sheet(f"{event.sheet}@{event.sheet_version}")
            )
        case events.SheetReviewed() if actor:
            check_review(registry, actor, event)
        case events.HoldPlaced():
            _check_unused(event.id, registry.holds)
            if (event.run is None) == (event.principal is None):
                raise Invalid("a hold names either a run or a principal")
            if event.principal is not None:
                registry.principal(event.principal)
            _check_held_sheet(registry, event, find_run)
        case events.HoldReleased():
            if event.id not in registry.holds:
                raise NotFound(f"there is no hold {quoted(event.id)}")
            if registry.holds[event.id].released:
                raise Conflict("the hold is already released")
            _check_held_sheet(registry, event, find_run)
        case events.WaiversErased():
            check_waivers_erased(registry, event, find_run)
        case _:
            raise Invalid(f"a {type(event).__name__} has no place in the registry")


def check_compiled(event: events.SheetRegistered, bodies: Bodies) -> None:
    """Raise unless a sheet's rules are what its source compiles to, and meet its examples.

    The writer need not ask: it compiled them.
    """
    stored = SheetVersion.load(event, b"", bodies).sheet
    try:
        parsed = parse_sheet(intact_part(bodies, event, "source"), event.scoring_version)
    except Invalid as refusal:
        check_refusal_is_sure(stored, refusal)
        raise
    if (parsed.digest, dump_sheet(parsed.sheet)) != (event.digest, dump_sheet(stored)):
        if parsed.digest == event.digest:
            check_rules_are_sure(stored, parsed.sheet)
        raise Invalid("the sheet's rules or digest are not those that its source gives")
    check_examples(parsed)


def check_version(registry: Registry, sheet: Sheet) -> None:
    """Raise if a new sheet's version is taken, or is a patch that changes more than prose."""
    versions = registry.sheets.get(sheet.slug, {})
    if taken := versions.get(sheet.version):
        raise Conflict(f"{taken.name} is registered with other content; choose a new version", "version")
    if sibling := next((old for old in versions.values() if old.sheet.ruleset == sheet.ruleset), None):
        check_compatible(sibling.under(sheet.scoring_version), sheet)


def _check_held_sheet(registry: Registry, event: events.HoldPlaced | events.HoldReleased, find_run: RunFinder) -> None:
    """A hold on a run is one of its sheet's commands."""
    run_id = (event if isinstance(event, events.HoldPlaced) else registry.holds[event.id].placed).run
    run = find_run(run_id) if run_id and registry.format_at(event.position).numbers_commands else None
    if (run or not run_id) and event.sheet != (run.submitted.sheet if run else None):
        raise Invalid("is not that of the run on hold", "sheet")


def _check_name_is_free(registry: Registry, event: events.PrincipalErased, find_run: RunFinder) -> None:
    """A hold on a run protects the names in its report too."""
    check_not_held(holds_on_person(registry, registry.principal(event.principal).id, event.position))
    for hold, run in held_runs(registry, find_run, event.position):
        if event.principal in run.people():
            check_not_held([hold])


def _check_may_be_invited(principal: Principal, event: events.TokenIssued) -> None:
    if principal.kind != "human" or not event.link:
        raise Invalid("is a link, for a person to sign in through OpenID", "invitation")
    if principal.identity is not None:
        raise Conflict("an account is already linked to this person; unlink it first", "invitation")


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
