"""Changing a sheet's rules. Where a version sets `approval.changes`, the next takes runs only once it is accepted."""

from collections.abc import Collection
from hashlib import sha256

from ledger.domain import statements
from ledger.domain.events import NOW, SheetReviewed
from ledger.domain.registration import SheetVersion, acceptances_due, in_force
from ledger.domain.registry import Principal, Registry
from ledger.domain.signature_policy import check_registry_signature
from ledger.errors import Conflict, Forbidden
from sheets.errors import Invalid


def baseline(registry: Registry, version: SheetVersion) -> SheetVersion | None:
    """The version that this one is set against: the rules in force until it opens, or else the last that were."""
    return next(iter(in_force(registry.sheets[version.sheet.slug].values(), version.opened)), None)


def review_basis(registry: Registry, version: SheetVersion) -> bytes:
    """What a reviewer's decision is bound to: both sides of the diff."""
    before = baseline(registry, version)
    return sha256((before.leaf if before else b"") + version.leaf).digest()


def authors_of(registry: Registry, version: SheetVersion, at: int = NOW) -> set[str]:
    """Whoever registered a version with these rules, patches included, and the owners of those that are services."""
    siblings = (
        one for one in registry.sheets[version.sheet.slug].values() if one.sheet.ruleset == version.sheet.ruleset
    )
    authors = {one.registered.actor for one in siblings if one.registered.position < at}
    return authors | {owner for author in authors if (owner := registry.principal(author).owner)}


def check_review(registry: Registry, actor: Principal, event: SheetReviewed) -> None:
    """Raise unless this approver may accept or reject the version now."""
    version = registry.sheet(f"{event.sheet}@{event.sheet_version}")
    if version.sheet.version != event.sheet_version:
        raise Invalid("is not written out in full", "sheet_version")
    check_may_review(registry, actor, version)
    if event.basis != review_basis(registry, version):
        raise Conflict("the rules in force have changed since this basis was read; read the review again", "basis")
    if event.decision == "reject" and "reason" not in (event.content or ()):
        raise Invalid("is required to reject", "reason")
    versions = (version, baseline(registry, version))
    check_registry_signature(registry, event, versions, lambda by: statements.of_sheet_review(by, event))


def check_may_review(registry: Registry, actor: Principal, version: SheetVersion) -> None:
    """Raise unless the version waits for a decision, and this principal can give one."""
    if actor.kind != "human" or "approver" not in actor.on(version.sheet.slug).roles:
        raise Forbidden("only a person with the approver role for a sheet can accept or reject its versions")
    if not version.awaits_review:
        raise Conflict(f"{version.name} {'is retired' if version.retired else 'takes runs'}, and awaits no review")
    if actor.id in authors_of(registry, version):
        raise Forbidden("whoever wrote a version cannot review it; it takes another approver")


def check_takes_runs(version: SheetVersion, at: int) -> None:
    """Raise unless a version was open at a position."""
    if version.is_open(at):
        return
    if version.retired is None and version.needs:
        cause = (
            f"awaits review, and takes no runs until approvers other than its author accept it ({version.needs} needed)"
        )
        raise Conflict(f"{version.name} {cause}", "sheet")
    raise Conflict(f"{version.name} is retired and takes no runs", "sheet")


def check_retirement(versions: Collection[SheetVersion], retiring: SheetVersion) -> None:
    """Going back to older rules is a change too, so retiring the newer ones must not bring it about unreviewed."""
    if retiring.retired:
        raise Conflict("this version is already retired")
    still_open = [version for version in versions if version.is_open()]
    if len(still_open) < 2 or still_open[0] is not retiring:
        return
    if still_open[1].sheet.ruleset != retiring.sheet.ruleset and acceptances_due(versions):
        raise Conflict(
            f"this would put {still_open[1].name} back in force without the review that approval.changes asks for; "
            "register those rules as a higher version, or retire the older versions first"
        )
