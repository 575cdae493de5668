"""The access review: who held which role over what, with which credentials, and how that changed."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from ledger.domain import events
from ledger.domain.events import Event, PrincipalKind, Role
from ledger.domain.misdating import in_period, presumed_now
from ledger.domain.registry import Principal, Registry
from ledger.domain.scopes import EVERY_SHEET
from ledger.domain.times import parse_time
from ledger.ssh.keys import fingerprint
from ledger.view import View
from projections.credentials import CredentialKind, Grants, kind_of
from projections.people.last_writes import last_writes
from projections.report import ERASED_TEXT
from projections.wording import moment
from sheets.errors import Invalid

Status = Literal["active", "disabled", "expired", "revoked", "used", "unlinked"]
ChangeKind = Literal[
    "created",
    "granted",
    "removed",
    "disabled",
    "enabled",
    "issued",
    "revoked",
    "linked",
    "unlinked",
    "aliased",
    "key_added",
    "key_removed",
    "keys_reset",
]


class _Row(msgspec.Struct, frozen=True, kw_only=True):
    """What `by` did about a principal at `position`. A name that was erased is null, and so is the operator's."""

    principal: str
    name: str | None
    principal_kind: PrincipalKind
    by: str
    by_name: str | None
    time: str
    position: int

    @property
    def granter(self) -> str:
        """Who did it, for people to read."""
        return self.by_name or ("the operator" if self.by == events.OPERATOR else ERASED_TEXT)


class HeldRole(_Row, frozen=True, kw_only=True):
    """A role over the sheets that a pattern matches, with the grant since which it has been held without a break."""

    role: Role
    sheets: str
    status: Literal["active", "disabled"] = "active"


class HeldCredential(_Row, frozen=True, kw_only=True):
    """A credential with its grant, and the time of the last command made with it. An account has no id."""

    kind: CredentialKind
    id: str | None
    status: Status = "active"
    expires: str | None = None
    last_wrote: str | None = None


class AccessChange(_Row, frozen=True, kw_only=True):
    """One change: to a `role` over some `sheets`, to a credential of some `kind`, or else to the principal itself."""

    change: ChangeKind
    role: Role | None = None
    sheets: str | None = None
    kind: CredentialKind | None = None
    id: str | None = None
    expires: str | None = None

    @property
    def what(self) -> str:
        """The role as a user writes it, or the credential, or nothing."""
        if self.role:
            return self.role if self.sheets == EVERY_SHEET else f"{self.role}:{self.sheets}"
        return " ".join(filter(None, (self.kind, self.id)))


class AccessReview(msgspec.Struct, frozen=True):
    """The roles that were held at a moment, and every credential that had been granted by then."""

    time: str
    position: int
    roles: list[HeldRole]
    credentials: list[HeldCredential]

    @property
    def period(self) -> str:
        """What the review is of, in words."""
        return f"at {moment(self.time)}"


class AccessChanges(msgspec.Struct, frozen=True):
    """The changes of a period, oldest first, as the log had them at `position`. Both ends are inclusive."""

    start: str | None = msgspec.field(name="from")
    end: str | None = msgspec.field(name="to")
    position: int
    changes: list[AccessChange]

    @property
    def period(self) -> str:
        """What the changes are of, in words."""
        return f"from {moment(self.start) if self.start else 'the start'} to {moment(self.end) if self.end else 'now'}"


def review_access(view: View, at: str | None) -> AccessReview:
    """Access as it stood at a position or a time, as a user writes it, or else now."""
    then = view.as_of(at)
    time = _time_asked(then, at)
    roles: dict[tuple[str, Role, str], HeldRole] = {}
    credentials: dict[tuple[str, str | int], HeldCredential] = {}
    accounts: dict[str, tuple[str, int]] = {}
    disabled: set[str] = set()
    for change in _changes(then):
        who, grant = change.principal, {name: getattr(change, name) for name in _Row.__struct_fields__}
        if change.role and change.sheets:
            if change.change == "granted":
                roles[who, change.role, change.sheets] = HeldRole(**grant, role=change.role, sheets=change.sheets)
            else:
                del roles[who, change.role, change.sheets]
        elif change.kind and change.change in ("issued", "linked"):
            if change.kind == "account":
                accounts[who] = who, change.position
            held = HeldCredential(**grant, kind=change.kind, id=change.id, expires=change.expires)
            credentials[who, change.id or change.position] = held
        elif change.change in ("disabled", "enabled"):
            disabled ^= {who}
        elif change.change in ("revoked", "unlinked"):
            key = (who, change.id) if change.id else accounts[who]
            credentials[key] = replace(credentials[key], status=change.change)

    order = {principal: place for place, principal in enumerate(view.registry.principals)}
    wrote = last_writes(then, {held.position for held in credentials.values()})
    return AccessReview(
        time,
        then.position,
        [
            replace(held, status="disabled") if held.principal in disabled else held
            for held in sorted(roles.values(), key=lambda held: order[held.principal])
        ],
        [
            _as_it_stood(held, time, wrote.get(held.position), held.principal in disabled)
            for held in sorted(credentials.values(), key=lambda held: order[held.principal])
        ],
    )


def review_changes(view: View, start: str | None, end: str | None) -> AccessChanges:
    """The changes between two dates or times, as a user writes them."""
    start = parse_time(start, "from") if start else None
    end = parse_time(end, "to", end_of_day=True) if end else None
    if start and end and start > end:
        raise Invalid("is after `to`", "from")
    corrections = view.registry.corrections
    found = [change for change in _changes(view) if in_period(corrections, change.position, change.time, start, end)]
    return AccessChanges(start, end, view.position, found)


def _time_asked(then: View, at: str | None) -> str:
    """The time that decides what had expired. A token expires between events, so it is the one that was asked for."""
    now = presumed_now(then.head.time, datetime.fromisoformat(then.ledger.now()))
    if at is None:
        return now
    if at.isascii() and at.isdecimal():
        return then.at(then.head.size).event(max(then.position, 1)).time
    return min(parse_time(at, "at", end_of_day=True), now)


def _as_it_stood(held: HeldCredential, time: str, last_wrote: str | None, disabled: bool) -> HeldCredential:
    status = held.status
    if held.kind == "invitation" and last_wrote:
        status = "used"
    elif status == "active" and held.expires and held.expires <= time:
        status = "expired"
    elif status == "active" and disabled:
        status = "disabled"
    return replace(held, status=status, last_wrote=last_wrote)


def _changes(view: View) -> Iterator[AccessChange]:
    return (change for change in _all_changes(view) if change.principal not in view.registry.outsiders)


def _all_changes(view: View) -> Iterator[AccessChange]:
    registry, grants = view.registry, Grants(view.registry)
    for event in registry.history:
        if event.position > view.position:
            return
        if isinstance(event, events.TokenIssued):
            yield replace(_of_token(registry, event, event, "issued"), expires=event.expires)
        elif isinstance(event, events.TokenRevoked):
            yield _of_token(registry, event, registry.tokens[event.id].issued, "revoked")
        elif isinstance(event, events.AliasesSet):
            yield _change(registry, event, event.principal, "aliased")
        elif isinstance(event, events.PersonalKeyAdded | events.PersonalKeyRemoved):
            change: ChangeKind = "key_added" if type(event) is events.PersonalKeyAdded else "key_removed"
            yield replace(_change(registry, event, event.principal, change), id=fingerprint(event.key))
        elif isinstance(event, events.PersonalKeysReset):
            yield _change(registry, event, event.principal, "keys_reset")
        elif isinstance(event, events.PrincipalCreated):
            after = registry.principal(event.principal, event.position + 1)
            yield _change(registry, event, after.id, "created")
            yield from _differences(registry, grants, event, replace(after, roles=(), identity=None), after)
        elif isinstance(event, events.PrincipalChanged | events.RolesScoped | events.AccountLinked):
            before, after = (registry.principal(event.principal, event.position + step) for step in (0, 1))
            yield from _differences(registry, grants, event, before, after)


def _differences(
    registry: Registry, grants: Grants, event: Event, before: Principal, after: Principal
) -> Iterator[AccessChange]:
    def noted(change: ChangeKind) -> AccessChange:
        return _change(registry, event, after.id, change)

    had, has = _roles(before), _roles(after)
    yield from (replace(noted("removed"), role=role, sheets=over) for role, over in had if (role, over) not in has)
    yield from (replace(noted("granted"), role=role, sheets=over) for role, over in has if (role, over) not in had)
    if before.disabled != after.disabled:
        yield noted("disabled" if after.disabled else "enabled")
    if before.identity not in (None, after.identity):
        yield replace(noted("unlinked"), kind="account")
    if after.identity not in (None, before.identity):
        by = grants.authority(event).actor
        yield replace(noted("linked"), kind="account", by=by, by_name=registry.name(by))


def _roles(principal: Principal) -> list[tuple[Role, str]]:
    held = {EVERY_SHEET: principal.roles} | principal.scoped
    return [(role, pattern) for pattern, roles in held.items() for role in dict.fromkeys(roles)]


def _of_token(registry: Registry, event: Event, token: events.TokenIssued, change: ChangeKind) -> AccessChange:
    return replace(_change(registry, event, token.principal, change), kind=kind_of(token), id=token.id)


def _change(registry: Registry, event: Event, principal_id: str, change: ChangeKind) -> AccessChange:
    principal = registry.principals[principal_id]
    return AccessChange(
        principal=principal.id,
        name=principal.name,
        principal_kind=principal.kind,
        by=event.actor,
        by_name=registry.name(event.actor),
        time=event.time,
        position=event.position,
        change=change,
    )
