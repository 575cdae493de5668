"""The registry: keys, people, tokens, sheets, holds and waivers, folded from the stream `ledger`.

It remembers when each thing changed, so that one registry can say how matters stood at any earlier position.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from sys import intern
from typing import Self

import msgspec
from msgspec.structs import replace

from ledger.domain import content, events
from ledger.domain.events import NOW, Event, PrincipalKind, Role
from ledger.domain.formats import FORMAT, Format, format_of
from ledger.domain.personal_keys import NO_KEYS, KeySet
from ledger.domain.registration import SheetVersion
from ledger.domain.scopes import EVERY_SHEET, Roles, Scope, covers, write_grants
from ledger.domain.subjects import portable
from ledger.domain.waiver import Place, Waiver
from ledger.errors import Conflict, NotFound, Unproven, no_such_run, no_such_sheet
from sheets.errors import quoted
from sheets.language.parsing import normalise_version
from sheets.scoring_versions import NEWEST

_PERSONAL = (events.PrincipalCreated, events.AliasesSet, events.PersonalKeysReset, events.PrincipalErased)


class Principal(msgspec.Struct, frozen=True):
    """A person or a service, as it has stood since position `since`."""

    id: str
    kind: PrincipalKind
    name: str | None
    roles: Roles
    """Those that it has for every sheet. Policy asks `on(slug).roles`."""
    owner: str | None
    identity: bytes | None
    since: int
    disabled: bool = False
    previous: "Principal | None" = None
    scoped: dict[str, Roles] = {}
    """By pattern, the roles that it has for some sheets."""
    aliases: tuple[str, ...] = ()

    @property
    def grants(self) -> list[str]:
        """All its roles, each as `ROLE` or `ROLE:PATTERN`."""
        return write_grants(self.roles, self.scoped)

    def states(self) -> Iterator["Principal"]:
        """The principal as it stands, and then as it stood before each change."""
        state: Principal | None = self
        while state:
            yield state
            state = state.previous

    def nameless(self) -> "Principal":
        """The principal with no name and no alias, in any of its states."""
        later = None
        for state in reversed(list(self.states())):
            later = replace(state, name=None, aliases=(), previous=later)
        return later or self

    def on(self, slug: str | None) -> "Principal":
        """The principal with just the roles that count for one sheet, or with None for the ledger as a whole."""
        if not self.scoped:
            return self
        more = [role for pattern, roles in self.scoped.items() if slug and covers(pattern, slug) for role in roles]
        return replace(self, roles=(*self.roles, *more), scoped={})

    def scope(self, *roles: Role) -> Scope:
        """The sheets for which it has one of these roles. It is empty if there are none."""
        for role in roles:
            if role in self.roles:
                return EVERY_SHEET
        return ",".join(pattern for pattern, held in self.scoped.items() if not set(held).isdisjoint(roles))


class Token(msgspec.Struct, frozen=True):
    """A credential, and the position of its revocation if there was one."""

    issued: events.TokenIssued
    revoked: int | None = None


class Hold(msgspec.Struct, frozen=True):
    """A legal hold."""

    placed: events.HoldPlaced
    released: events.HoldReleased | None = None

    def is_active(self, at: int = NOW) -> bool:
        """Whether it stood at that position."""
        return self.placed.position < at and (self.released is None or self.released.position >= at)


class Registry:
    """Once a registry is shared it is never changed: change a `copy()`."""

    def __init__(self) -> None:
        self.version = 0
        self.scope = EVERY_SHEET
        """Less than that where the registry was narrowed for a reader."""
        self.outsiders: frozenset[str] = frozenset()
        """There, the principals whose roles have only ever been for other sheets."""
        self.history: list[Event] = []
        self.general: list[Event] = []
        """The history less the events of waivers, which may outnumber the rest by far."""
        self.formats: list[tuple[int, Format]] = []
        """Each format with the position that it began after, latest first."""
        self.keys: list[str] = []
        self.corrections: list[events.ClockCorrected] = []
        self.restored = 0
        """The position of the last `RestoreRecorded`."""
        self.principals: dict[str, Principal] = {}
        self.alias_holders: dict[str, str] = {}
        self.key_sets: dict[str, tuple[KeySet, ...]] = {}
        """By person, their keys after each change, latest first."""
        self.key_holders: dict[str, str] = {}
        self.last_signed: dict[str, int] = {}
        """By person, the position of their last signed act in the registry."""
        self.tokens: dict[str, Token] = {}
        self.token_ids: dict[bytes, str] = {}
        self.sheets: dict[str, dict[str, SheetVersion]] = {}
        """By slug, then by version from the highest down."""
        self.holds: dict[str, Hold] = {}
        self.waivers: dict[str, Waiver] = {}
        self.waiver_ids: dict[Place, tuple[str, ...]] = {}
        self.waivers_from: dict[str, tuple[str, ...]] = {}
        """By the run that they were requested from."""

    def copy(self) -> Self:
        """A registry that can be changed without touching this one."""
        twin = copy(self)
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        return twin

    def apply(self, event: Event, leaf: bytes, bodies: content.Bodies) -> None:
        """Fold in one event. `bodies` holds its content, where that still exists."""
        self.version = event.version
        self.history.append(event)
        if events.signature_of(event):
            self.last_signed[event.actor] = event.position
        if not isinstance(event, events.WaiverEvent):
            self.general.append(event)
        match event:
            case events.LedgerCreated():
                self.formats.append((0, format_of(event.format)))
                self.keys.append(event.key)
            case events.LedgerUpgraded():
                self.formats.insert(0, (event.position, format_of(event.format)))
            case events.KeyRotated():
                self.keys.append(event.key)
            case events.ClockCorrected():
                self.corrections.append(event)
            case events.RestoreRecorded():
                self.restored = event.position
            case events.PrincipalCreated():
                name = content.text(bodies, event, "name")
                self.principals[event.principal] = Principal(
                    event.principal, event.kind, name, event.roles, event.owner, event.identity, event.position
                )
            case events.PrincipalChanged():
                old = self.principals[event.principal]
                changes = {"roles": event.roles, "disabled": event.disabled, "identity": event.identity}
                self.principals[old.id] = replace(old, **changes, since=event.position, previous=old)
            case events.RolesScoped():
                old = self.principals[event.principal]
                scoped = {key: held for key, held in (old.scoped | {event.pattern: event.roles}).items() if held}
                self.principals[old.id] = replace(old, scoped=scoped, since=event.position, previous=old)
            case events.AccountLinked():
                old = self.principals[event.principal]
                self.principals[old.id] = replace(old, identity=event.identity, since=event.position, previous=old)
            case events.AliasesSet():
                self._set_aliases(event.principal, content.text(bodies, event, "aliases"))
            case events.PrincipalErased():
                self._set_aliases(event.principal, None)
                self.principals[event.principal] = self.principals[event.principal].nameless()
            case events.PersonalKeyAdded() | events.PersonalKeyRemoved() | events.PersonalKeysReset():
                held = self.keys_of(event.principal).after(event)
                self.key_sets[event.principal] = (held, *self.key_sets.get(event.principal, ()))
                self.key_holders |= dict.fromkeys(held.keys, event.principal)
            case events.TokenIssued():
                self.tokens[event.id] = Token(event)
                self.token_ids[event.digest] = event.id
            case events.TokenRevoked():
                self.tokens[event.id] = replace(self.tokens[event.id], revoked=event.position)
            case events.SheetRegistered():
                self._put(SheetVersion.load(event, leaf, bodies).following(self.sheets.get(event.sheet, {}).values()))
            case events.SheetReviewed():
                self._put(self.sheets[event.sheet][event.sheet_version].reviewed(event))
            case events.SheetRetired():
                self._put(replace(self.sheets[event.sheet][event.sheet_version], retired=event.position))
            case events.HoldPlaced():
                self.holds[event.id] = Hold(event)
            case events.HoldReleased():
                self.holds[event.id] = replace(self.holds[event.id], released=event)
            case events.WaiverRequested():
                self.waivers[event.id] = Waiver.load(event, leaf, bodies)
                target = event.target and intern(event.target)
                place = intern(event.sheet), target, intern(event.rule), portable(event.subject)
                self.waiver_ids[place] = (*self.waiver_ids.get(place, ()), event.id)
                self.waivers_from[event.run] = (*self.waivers_from.get(event.run, ()), event.id)
            case events.WaiverDecided() | events.WaiverRevoked():
                self.waivers[event.id] = self.waivers[event.id].after(event)
            case events.WaiversErased():
                self.waivers |= {one.id: one.erase(event.position) for one in self.waivers_of(event.run)}
            case _:
                events.check_known([event])

    @property
    def is_whole(self) -> bool:
        """Whether no event is left out, as some are in a run's bundle."""
        return self.version == len(self.history)

    def format_at(self, at: int = NOW) -> Format:
        """The format in force at a position."""
        for after, found in self.formats:
            if after < at:
                return found
        return FORMAT

    def principal(self, principal_id: str, at: int = NOW) -> Principal:
        """A principal as it stood just before a position."""
        principal = self.principals.get(principal_id)
        while principal and principal.since >= at:
            principal = principal.previous
        if principal is None:
            raise NotFound(f"there is no principal {quoted(principal_id)}")
        return principal

    def keys_of(self, person: str, at: int = NOW) -> KeySet:
        """A person's keys just before a position."""
        for held in self.key_sets.get(person, ()):
            if held.since < at:
                return held
        return NO_KEYS

    def name(self, principal_id: str) -> str | None:
        """A principal's name, unless it was erased."""
        principal = self.principals.get(principal_id)
        return principal.name if principal else None

    def sheet(self, reference: str) -> SheetVersion:
        """Find `slug@version`, or for a bare slug the highest version that takes runs."""
        slug, at_sign, version = reference.partition("@")
        versions = self.versions(slug)
        if at_sign:
            if found := versions.get(version) or versions.get(normalise_version(version)):
                return found
            raise NotFound(f"sheet {slug} has no version {quoted(version)}", "sheet")
        if found := self.highest(slug):
            return found
        raise Conflict(f"every version of sheet {slug} is retired or awaits review", "sheet")

    def versions(self, slug: str) -> dict[str, SheetVersion]:
        """All versions of a sheet, highest first."""
        if slug not in self.sheets:
            raise no_such_sheet(slug, self.sheets)
        return self.sheets[slug]

    def highest(self, slug: str, at: int = NOW) -> SheetVersion | None:
        """The highest version that took runs at a position."""
        for version in self.sheets[slug].values():
            if version.is_open(at):
                return version
        return None

    def sheet_of(self, submitted: events.RunSubmitted) -> SheetVersion:
        """The version that a run was submitted under."""
        try:
            return self.sheets[submitted.sheet][submitted.sheet_version]
        except KeyError:
            self.check_covers(submitted)
            raise Unproven(f"run {submitted.stream} names a sheet that was never registered") from None

    def check_covers(self, submitted: events.RunSubmitted) -> None:
        """A run outside the registry's scope does not exist."""
        if not covers(self.scope, submitted.sheet):
            raise no_such_run(submitted.stream) from None

    def waivers_of(self, run_id: str) -> list[Waiver]:
        """The waivers that were requested from a run, oldest first."""
        return [self.waivers[name] for name in self.waivers_from.get(run_id, ())]

    def about(self, subject_id: str) -> list[Event]:
        """The events whose content goes when this run or principal is erased."""
        holds = {
            hold.placed.id for hold in self.holds.values() if subject_id in (hold.placed.run, hold.placed.principal)
        }
        return [
            event
            for event in self.general
            if (isinstance(event, events.HoldPlaced | events.HoldReleased) and event.id in holds)
            or (isinstance(event, events.SheetReviewed) and event.actor == subject_id)
            or (isinstance(event, _PERSONAL) and event.principal == subject_id)
        ] + [event for waiver in self.waivers_of(subject_id) for event in waiver.events(NOW)]

    @property
    def rotations(self) -> list[str]:
        """The statements that lead from the first key to the present one."""
        return [event.statement for event in self.general if isinstance(event, events.KeyRotated)]

    def _set_aliases(self, principal_id: str, lines: str | None) -> None:
        old, aliases = self.principals[principal_id], tuple(lines.split("\n")) if lines else ()
        for alias in old.aliases:
            self.alias_holders.pop(alias, None)
        self.alias_holders |= dict.fromkeys(aliases, principal_id)
        self.principals[principal_id] = replace(old, aliases=aliases)

    def _put(self, new: SheetVersion) -> None:
        versions = self.sheets.get(new.sheet.slug, {}) | {new.sheet.version: new}
        self.sheets[new.sheet.slug] = dict(sorted(versions.items(), key=lambda v: v[1].sheet.version_key, reverse=True))


def slots_to_fold(stream: Sequence[Event]) -> list[int]:
    """The content that `Registry.apply` needs."""
    older = (event for event in stream if type(event) is events.SheetRegistered and event.scoring_version < NEWEST)
    return content.slots_of(stream, "name", "aliases", "identities", "rules") + content.slots_of(older, "source")
