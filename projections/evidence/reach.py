"""How far back a bundle is complete, and what the numbers of its sheets' commands show of that."""

import msgspec

from ledger.domain.events import LedgerUpgraded
from ledger.domain.misdating import bearing_on
from ledger.domain.numbering import predates_numbering
from ledger.domain.registry import Registry
from ledger.domain.scopes import covers
from ledger.errors import Unproven
from ledger.storage.streams import find_event
from projections.evidence import format
from projections.evidence.format import Manifest
from projections.evidence.outcome import AuditCounts
from projections.evidence.serials import NUMBERED
from projections.evidence.unpacking import Unpacked
from projections.summary import RunFilter
from projections.wording import moment, plural


class Reach(msgspec.Struct):
    """From position `first` on, the bundle lacks nothing that it is of. The rest is for the verification to say."""

    first: int
    bound: str = ""
    """Words that limit the claim that no run was left out."""
    proved: list[str] = []
    unchecked: list[str] = []
    on_trust: list[str] = []


def check_numbers(manifest: Manifest, registry: Registry, counts: AuditCounts, unpacked: Unpacked) -> Reach:
    """Raise if a command is missing or misnumbered, where a bundle has all of the log or is for some sheets."""
    counts.commands.add_registry(registry)
    if manifest.kind == "sheets" and manifest.filter:
        return _of_sheets(manifest.filter, manifest.serials or {}, registry, counts, unpacked)
    reach = Reach(unpacked.unbroken_from)
    if manifest.kind == "period" and reach.first == 1 and registry.format_at().numbers_commands and not counts.unfolded:
        counts.commands.check_whole(registry)
        reach.proved.append(NUMBERED)
    return reach


def _of_sheets(
    chosen: RunFilter, serials: dict[str, int], registry: Registry, counts: AuditCounts, unpacked: Unpacked
) -> Reach:
    scope = chosen.slug or chosen.within or ""
    if serials.keys() != registry.sheets.keys() or not all(covers(scope, slug) for slug in serials):
        raise Unproven("the sheets that it lists, holds and is filtered by are not the same", format.MANIFEST)
    if chosen.slug and chosen.slug not in serials:
        raise Unproven(f"sheet {chosen.slug} is left out", format.MANIFEST)
    reach = Reach(1, ", up to the last number that the key states")
    holes = {} if counts.unfolded else {hole.sheet: hole for hole in counts.commands.holes(registry, serials)}
    for hole in holes.values():
        following = find_event(unpacked.database, hole.following) if hole.following else None
        if not (following and chosen.start and following.time < chosen.start):
            raise hole.refusal()
        reach.first = max(reach.first, following.position)
    if older := [slug for slug in serials if slug not in holes and predates_numbering(registry, slug)]:
        _state_older(reach, older, chosen, registry)
    if not counts.unfolded:
        since = "from before the period" if holes else "from its first number"
        reach.proved.append(f"{NUMBERED} {since} on, and the bundle holds {plural(len(serials), 'sheet')} and no other")
    lasts = "; ".join(f"{slug}, {serial:,}" for slug, serial in serials.items() if serial)
    reach.on_trust += [
        *([f"that no sheet has a command after the last number stated for it ({lasts})"] if lasts else []),
        *([] if chosen.slug else [f"that no other sheet matches {scope}"]),
        "that no command was given a number twice, or none, which only a verification of the whole log shows",
        "roles, credentials, the clock, and versions and waivers before the period: a change to them may be left out",
    ]
    return reach


def _state_older(reach: Reach, slugs: list[str], chosen: RunFilter, registry: Registry) -> None:
    """What came before the upgrade has no numbers, so it is complete only if the period starts later."""
    upgrade = next((event for event in registry.history if isinstance(event, LedgerUpgraded)), None)
    misdated = [one.first for one in bearing_on(registry.corrections, chosen.start, chosen.end)]
    if upgrade and upgrade.time < (chosen.start or "") and all(upgrade.position < first for first in misdated):
        reach.first = max(reach.first, upgrade.position)
        return
    when = f" of {moment(upgrade.time)}" if upgrade else ""
    reach.unchecked.append(
        f"that no run of {', '.join(slugs)} from before the upgrade{when} was left out: those have no numbers; "
        "start the period later, or have an auditor of every sheet export it with --whole-log"
    )
