"""The register of waivers."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies, BodyReader
from ledger.domain.events import Event, WaiverDecided, WaiverKind
from ledger.domain.registry import Registry
from ledger.domain.times import format_time
from ledger.domain.waiver import Moment, State, Waiver
from ledger.view import View
from projections.assurance import Assurance, assurance_of
from projections.report import ERASED_TEXT, Receipt
from sheets.model import Tier

SOON = timedelta(days=30)


class Act(msgspec.Struct, frozen=True):
    """What a person did about a waiver: `request`, `approve`, `reject` or `revoke`. An erased name is null."""

    act: str
    position: int
    time: str
    person: str
    name: str | None
    reason: str | None
    assurance: Assurance | None
    """Of a grant or a rejection."""


class WaiverView(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A waiver of one finding of `run`. A skipped test has no `tier`."""

    id: str
    state: State
    kind: WaiverKind
    expires: str
    expires_soon: bool
    """Whether it is in force, and ends within 30 days."""
    run: str
    sheet: str
    version: str
    target: str | None
    rule: str
    label: str
    subject: str
    tier: Tier | None
    occurrences: int
    quorum: int
    grants: int
    reason: str | None
    erased: bool
    """Whether its run was erased, and with it the reasons and what tells its finding from others."""
    basis: bytes
    """What a signed grant is bound to: the hash of the request's entry."""
    history: list[Act]
    receipt: Receipt | None = None

    def describe(self) -> str:
        """Where the waiver stands."""
        if self.state == "requested":
            return f"requested, {self.grants} of {self.quorum} granted"
        return self.state.replace("_", " ") + (", expires soon" if self.expires_soon else "")


class WaiverFilter(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which waivers. `expires_by` chooses those in force that end by a date, a time or a number of days (`30d`)."""

    sheet: str | None = None
    target: str | None = None
    run: str | None = None
    state: State | None = None
    expires_by: str | None = None


class Register(msgspec.Struct, frozen=True):
    """A page of `total` waivers: requests, then those in force, each by how soon they end, and then the rest."""

    items: list[WaiverView]
    total: int
    next: str | None
    position: int


def register(view: View, waivers: Iterable[Waiver], chosen: WaiverFilter, limit: int, skipped: int) -> Register:
    """A page of those waivers that a filter chooses. Its `expires_by` must be a time."""
    moment, ranked = view.moment(), []
    for waiver in waivers:
        asked, state = waiver.requested, waiver.state(moment)
        if (
            asked.position <= moment.position
            and chosen.sheet in (None, asked.sheet)
            and chosen.target in (None, asked.target or "")
            and chosen.run in (None, asked.run)
            and chosen.state in (None, state)
            and (chosen.expires_by is None or (state == "in_force" and asked.expires <= chosen.expires_by))
        ):
            rank = {"requested": 0, "in_force": 1}.get(state, 2)
            ranked.append((rank, asked.expires if rank < 2 else "", -asked.position, waiver))
    ranked.sort()
    end = skipped + limit
    items = describe_waivers([row[-1] for row in ranked[skipped:end]], view.registry, view.bodies, moment)
    return Register(items, len(ranked), str(end) if ranked[end:] else None, view.position)


def describe_waivers(
    waivers: Sequence[Waiver], registry: Registry, read: BodyReader, moment: Moment
) -> list[WaiverView]:
    """Waivers as they stood, with their reasons."""
    bodies = read(content.slots_of((event for waiver in waivers for event in waiver.events(moment.position)), "reason"))
    return [_describe(waiver, registry, bodies, moment) for waiver in waivers]


def _describe(waiver: Waiver, registry: Registry, bodies: Bodies, moment: Moment) -> WaiverView:
    asked, state = waiver.requested, waiver.state(moment)
    history = [_act(waiver, event, registry, bodies) for event in waiver.events(moment.position)]
    return WaiverView(
        id=waiver.id,
        state=state,
        kind=asked.kind,
        expires=asked.expires,
        expires_soon=state == "in_force" and asked.expires <= format_time(datetime.fromisoformat(moment.time) + SOON),
        run=asked.run,
        sheet=asked.sheet,
        version=asked.sheet_version,
        target=asked.target,
        rule=asked.rule,
        label=registry.sheets[asked.sheet][asked.sheet_version].sheet.by_id[asked.rule].label,
        subject=asked.subject,
        tier=asked.finding.tier,
        occurrences=len(waiver.identities or ()) or asked.finding.occurrences,
        quorum=asked.quorum,
        grants=len(waiver.grants(moment.position)),
        reason=history[0].reason,
        erased=bool(waiver.erased),
        basis=waiver.leaf,
        history=history,
    )


def _act(waiver: Waiver, event: Event, registry: Registry, bodies: Bodies) -> Act:
    act = event.decision if isinstance(event, WaiverDecided) else "revoke" if event is waiver.revoked else "request"
    reason = (content.text(bodies, event, "reason") or ERASED_TEXT) if event.content else None
    assurance = assurance_of(registry, event) if isinstance(event, WaiverDecided) else None
    return Act(act, event.position, event.time, event.actor, registry.name(event.actor), reason, assurance)
