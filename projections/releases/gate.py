"""The gate: may the work with this reference ship?"""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from ledger.domain.coverage import Coverage
from ledger.domain.events import RuleOutcomeRecorded
from ledger.domain.run import Review, Run
from ledger.domain.waiver import Moment, Waiver
from ledger.tlog.envelopes import Envelope
from ledger.view import View
from projections.index.listing import newest_of_each_target
from projections.report import assessment_of
from projections.scoring import Verdict
from projections.summary import RunFilter
from projections.wording import moment as shown
from projections.wording import plural
from sheets.errors import Invalid, quoted
from sheets.limits import check_identifier
from sheets.outcomes import GAP_CAUSES
from sheets.scoring_versions import NEWEST

_MOST_NAMED = 10
_Uses = list[tuple[RuleOutcomeRecorded, Waiver]]


class Relied(msgspec.Struct, frozen=True):
    """A waiver that a run needs in order to pass."""

    id: str
    kind: str
    expires: str


class GateRun(msgspec.Struct, frozen=True):
    """The newest run of one sheet and target with the reference, as it stood at `position`."""

    id: str
    sheet: str
    version: str
    target: str | None
    position: int
    basis: bytes
    verdict: Verdict
    review: Review
    waivers: list[Relied]


class Gate(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The answer at one `position` and `time`. It is `cleared` when there are no `reasons`."""

    cleared: bool
    reasons: list[str]
    runs: list[GateRun]
    reference: str
    position: int
    time: str
    attestation: Envelope | None = None


def ask_gate(view: View, slugs: Sequence[str], reference: str, may_see: Callable[[Run], bool]) -> Gate:
    """Judge the newest run of each sheet and target. One that the caller may not see closes the gate."""
    if not slugs:
        raise Invalid("is required", "sheet")
    if not reference:
        raise Invalid("is empty; name the commit or digest that is to ship", "reference")
    check_identifier(reference, "reference")
    moment, reasons, runs = view.moment(), [], []
    for slug in dict.fromkeys(slugs):
        if "@" in slug:
            raise Invalid(f"{quoted(slug)} names a version, and a gate always asks for the highest", "sheet")
        view.registry.versions(slug)
        rows, seen = newest_of_each_target(view, RunFilter(sheet=slug, reference=reference)), 0
        for run in filter(may_see, (view.run(row.id) for row in rows)):
            uses, seen = list(Coverage(view.registry, run, view.position, view.bodies).uses()), seen + 1
            reasons += [f"{slug}: run {run.id} {cause}" for cause in _causes(view, run, uses, moment)]
            runs.append(_describe(run, uses))
        if not rows or seen < len(rows):
            reasons.append(f"{slug}: no run has this reference, or a target's newest is not one that you may read")
    return Gate(
        cleared=not reasons, reasons=reasons, runs=runs, reference=reference, position=view.position, time=moment.time
    )


def _causes(view: View, run: Run, uses: _Uses, moment: Moment) -> Iterator[str]:
    """They give counts and ids, and nothing of a finding, since the role `gate` reads no run."""
    assessment, highest = assessment_of(run), view.registry.highest(run.sheet.slug)
    if run.superseded_by:
        yield f"was superseded by {run.superseded_by}"
    if not view.registry.sheet_of(run.submitted).is_open():
        yield f"is under version {run.sheet.version}, which is retired"
    elif highest and highest.sheet.ruleset != run.sheet.ruleset:
        yield f"is under version {run.sheet.version}, and the rules are now {highest.sheet.version}"
    if run.sheet.scoring_version != NEWEST:
        yield f"was decided by scoring version {run.sheet.scoring_version}, which checks less: submit it again"
    if run.submitted.blocked:
        yield "was blocked, and assessed nothing"
    elif run.incomplete:
        yield f"is incomplete: {GAP_CAUSES[run.incomplete]}"
    elif not assessment.rules.declared:
        yield "assessed nothing: no rule applied"
    if assessment.rules.undecided:
        yield f"has {plural(assessment.rules.undecided, 'undecided rule')}"
    yield from _unwaived(run, uses, moment)
    if run.review == "rejected":
        yield "was rejected"
    elif run.review != "approved":
        yield f"is not approved: it has {len(run.approvals())} of {plural(run.sheet.approval.quorum, 'approval')}"
    elif (restore := view.registry.restored) > max(one.position for one in run.approvals()):
        lost = "which may have lost a rejection, a report or a newer run"
        yield f"was approved before the restore at position {restore:,}, {lost}; approve it again"


def _unwaived(run: Run, uses: _Uses, moment: Moment) -> Iterator[str]:
    """A recorded excuse outlasts its waiver's expiry, as an approver's would, but not its revocation."""
    accepted, ended = 0, []
    for _, waiver in uses:
        state, asked = waiver.state(moment), waiver.requested
        if state == "revoked":
            ended.append(f"rests on the waiver {waiver.id}, which was revoked")
        elif asked.kind == "accepted_risk" and state == "in_force":
            accepted += 1
        elif asked.kind == "accepted_risk":
            ended.append(f"rests on the waiver {waiver.id}, which expired at {shown(asked.expires)}")
    if flags := assessment_of(run).flag_count - accepted:
        yield f"has {plural(flags, 'flag')} that no waiver accepts"
    yield from list(dict.fromkeys(ended))[:_MOST_NAMED]


def _describe(run: Run, uses: _Uses) -> GateRun:
    used = {waiver.id: waiver.requested for _, waiver in uses}
    return GateRun(
        id=run.id,
        sheet=run.sheet.slug,
        version=run.sheet.version,
        target=run.submitted.target,
        position=run.position,
        basis=run.basis,
        verdict=assessment_of(run).verdict(run.review),
        review=run.review,
        waivers=[Relied(asked.id, asked.kind, asked.expires) for asked in used.values()],
    )
