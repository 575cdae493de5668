"""What reviewers have before them when a sheet's rules change."""

import msgspec

from ledger.domain import content
from ledger.domain.change_policy import baseline, review_basis
from ledger.domain.events import SheetDecision
from ledger.domain.registration import SheetStanding, SheetVersion, intact_part
from ledger.view import View
from projections.analysis.backtest import Backtest
from projections.assurance import Assurance, assurance_of
from sheets.language.versions import Change, SheetDiff, diff


class Reviewer(msgspec.Struct, frozen=True):
    """One person's latest decision on a version. An erased `name` or `reason` is null."""

    person: str
    name: str | None
    decision: SheetDecision
    reason: str | None
    time: str
    assurance: Assurance


class SheetReview(msgspec.Struct, frozen=True, kw_only=True):
    """A version, set against the one in force. A decision on it names `basis`."""

    slug: str
    version: str
    author: str
    standing: SheetStanding
    needs: int
    """How many approvers must accept it, while none rejects it."""
    reviewers: list[Reviewer]
    against: str | None
    changes: list[Change]
    backtest: Backtest
    basis: bytes


def sheet_review(view: View, version: SheetVersion, backtest: Backtest) -> SheetReview:
    """The review of a version, with a backtest of it."""
    registry, decisions = view.registry, version.decisions()
    before, bodies = baseline(registry, version), view.bodies(content.slots_of(decisions))
    return SheetReview(
        slug=version.sheet.slug,
        version=version.sheet.version,
        author=version.registered.actor,
        standing=version.standing,
        needs=version.needs,
        reviewers=[
            Reviewer(
                one.actor,
                registry.name(one.actor),
                one.decision,
                content.text(bodies, one, "reason"),
                one.time,
                assurance_of(registry, one),
            )
            for one in decisions
        ],
        against=before.sheet.version if before else None,
        changes=diff_versions(view, before, version).changes if before else [],
        backtest=backtest,
        basis=review_basis(registry, version),
    )


def diff_versions(view: View, old: SheetVersion, new: SheetVersion) -> SheetDiff:
    """How two registered versions differ."""
    return diff(old.current, new.current, (source_of(view, old), source_of(view, new)))


def source_of(view: View, version: SheetVersion) -> bytes:
    """A version as its author sent it."""
    return intact_part(view.bodies(content.slots_of([version.registered], "source")), version.registered, "source")
