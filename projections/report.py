"""The report of a run: a pure fold of its events, its sheet, and whatever content still exists.

The live view, a past view, `verdict check`, exports and the offline verifier all get it from `build_report`.
"""

from typing import Literal

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies, BodyReader
from ledger.domain.coverage import Coverage
from ledger.domain.events import Caution, CautionKind, Decision, RuleOutcomeRecorded
from ledger.domain.findings import count_occurrences, identity_slots
from ledger.domain.registry import Registry
from ledger.domain.run import Pair, Review, Run
from ledger.domain.waiver import Moment
from projections.assurance import Assurance, assurance_of
from projections.notes import Note, note_slots, notes_of
from projections.scoring import TIER_WEIGHTS, Assessment, Readiness, Result, RuleCounts, Verdict, assess_tally
from projections.stored_files import label_slots, read_as, stored_files, why_incomplete
from sheets.model import Kind, Rule, Tier
from sheets.outcomes import Evidence, Status

Bucket = Literal["work-defect", "deal-finding", "stack-fit"]

ERASED_TEXT = "(erased)"
EVERYTHING = slice(None)


class SheetReference(msgspec.Struct, frozen=True):
    """The exact rulebook."""

    slug: str
    version: str
    digest: bytes


class Person(msgspec.Struct, frozen=True):
    """A principal. An erased name is null."""

    id: str
    name: str | None


class Acceptance(msgspec.Struct, frozen=True):
    """The waiver that accepts a flag's risk, or did so after the flag was raised."""

    id: str
    expires: str
    revoked: bool


class Finding(msgspec.Struct, frozen=True, gc=False):
    """A flag."""

    rule: str
    subject: str
    label: str
    tier: Tier
    weight: int
    severity: Literal["propolis", "jelly"]
    bucket: Bucket
    detail: str | None
    occurrences: int
    kind: Kind
    waiver: Acceptance | None = None
    accepted: bool = False
    """Whether that waiver is in force, so that gates let the flag through."""


class Undecided(msgspec.Struct, frozen=True, gc=False):
    """A rule and subject with no direct answer yet."""

    rule: str
    subject: str
    label: str
    tier: Tier
    kind: Kind
    status: Status
    evidence: Evidence
    detail: str | None


class Approval(msgspec.Struct, frozen=True):
    """A decision, whether or not it still counts. `actor` differs from `person` when a service relayed it."""

    position: int
    time: str
    decision: Decision
    person: str
    name: str | None
    actor: str
    on_behalf_of: str | None
    basis: bytes
    reason: str | None
    counts: bool
    self_approval: bool
    despite: tuple[Caution, ...]
    assurance: Assurance


class OpenCaution(msgspec.Struct, frozen=True):
    """Something to weigh before approving, which then needs a reason. `run` is the earlier run that it comes from."""

    kind: CautionKind
    run: str | None
    message: str


class Correction(msgspec.Struct, frozen=True):
    """A change to a pass, fail or not_applicable."""

    position: int
    time: str
    actor: str
    name: str | None
    rule: str
    label: str
    subject: str
    before: Status
    after: Status
    reason: str | None
    waiver: str | None = None
    """The waiver that made the change. `actor` is then the last of those who granted it."""


class StoredFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """A document, tool's report or attachment, to be fetched by its `part`."""

    part: str
    name: str | None
    document: str | None = None
    """The name under which rules read a named document."""
    reader: str | None = None
    """What read a document that came as a file, such as xlsx/2."""


class Receipt(msgspec.Struct, frozen=True):
    """Where a write's last event stands in the log, under a signed checkpoint."""

    position: int
    leaf_hash: bytes
    checkpoint: str


class Report(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A run as it stood after the command that ends at `position`."""

    id: str
    sheet: SheetReference
    sheet_name: str
    newer_version: str | None
    scoring_version: int
    position: int
    basis: bytes
    time: str
    submitter: Person
    authors: list[Person]
    """They count as its submitters."""
    target: str | None
    reference: str | None
    labels: dict[str, str] | list[str] | None
    verdict: Verdict
    review: Review
    quorum: int
    self_approved: bool
    blocked: str | None
    incomplete: str | None
    """Why a tool's report is not whole, with the tool's own message. Such a run is never honey."""
    headline: Literal["score", "readiness"]
    score: float | None
    rules: RuleCounts
    counts: dict[Status, int]
    risk_breakdown: dict[Tier, list[str]]
    findings: list[Finding]
    undecided: list[Undecided]
    results: dict[str, Result]
    readiness: Readiness
    approvals: list[Approval]
    corrections: list[Correction]
    notes: list[Note] = []
    supersedes: str | None
    superseded_by: str | None
    files: list[StoredFile]
    erased: bool
    rejection_is_final: bool = False
    """Whether someone who rejected it can no longer decide again. Nobody else can withdraw their rejection."""
    cautions: list[OpenCaution] = []
    """Given to those who review, when they read a run as it stands now and it is yet to be approved."""
    receipt: Receipt | None = None

    def rules_not_applied(self) -> list[str]:
        """The ids of the rules that did not apply."""
        return [rule for rule, result in self.results.items() if result == "not_applicable"]


def assessment_of(run: Run) -> Assessment:
    """Score a run, once for as long as its outcomes stay the same."""
    return assess_tally(run.tally, incomplete=bool(run.incomplete))


def report_slots(run: Run, window: slice = EVERYTHING) -> list[int]:
    """The content that `build_report` shows."""
    assessment, outcomes, submitted = assessment_of(run), run.outcomes, run.submitted
    slots = []
    if submitted.blocked or run.reports or len(submitted.content or ()) > 1:
        slots += label_slots(run)
    if assessment.flag_count:
        slots += identity_slots(run, assessment.flags[window])
    if pairs := assessment.flags[window] + assessment.undecided[window]:
        slots += content.slots_of([outcomes[pair] for pair in pairs if pair in outcomes], "detail")
    if run.noted:
        slots += note_slots(run)
    if run.decisions or run.corrections:
        slots += content.slots_of([*run.decisions, *(change.first for change in run.corrections[window])], "reason")
    return slots


def load_report(
    run: Run, registry: Registry, read: BodyReader, window: slice = EVERYTHING, moment: Moment | None = None
) -> Report:
    """Fetch what a report shows, and build it."""
    return build_report(run, registry, read(report_slots(run, window)), window, moment)


def build_report(
    run: Run, registry: Registry, bodies: Bodies, window: slice = EVERYTHING, moment: Moment | None = None
) -> Report:
    """The report. `window` picks a page of findings, undecided pairs and corrections; figures are always of all.

    Waivers are judged at `moment`, which by default is that of the run's latest command.
    """
    assessment, submitted, sheet, review = assessment_of(run), run.submitted, run.sheet, run.review
    approvals = _approvals(run, registry, bodies) if run.decisions else []
    flags = assessment.flags[window]
    waived = _acceptances(run, flags, registry, bodies, moment) if flags and registry.waivers else {}
    return Report(
        id=run.id,
        sheet=SheetReference(sheet.slug, sheet.version, run.registration.registered.digest),
        sheet_name=sheet.name,
        newer_version=submitted.newer_version,
        scoring_version=sheet.scoring_version,
        position=run.position,
        basis=run.basis,
        time=submitted.time,
        submitter=Person(submitted.actor, registry.name(submitted.actor)),
        authors=[Person(author, registry.name(author)) for author in submitted.authors],
        target=submitted.target,
        reference=submitted.reference,
        labels=submitted.labels,
        verdict=assessment.verdict(review),
        review=review,
        quorum=sheet.approval.quorum,
        self_approved=any(approval.counts and approval.self_approval for approval in approvals),
        blocked=(content.text(bodies, submitted, "blocked") or ERASED_TEXT) if submitted.blocked else None,
        incomplete=why_incomplete(run, bodies),
        headline=sheet.headline,
        score=assessment.score,
        rules=assessment.rules,
        counts=assessment.counts,
        risk_breakdown=assessment.risk_breakdown,
        findings=[_finding(run, pair, bodies, *waived.get(pair, ())) for pair in flags],
        undecided=[
            _undecided(sheet.by_id[pair[0]], run.outcomes.get(pair), bodies) for pair in assessment.undecided[window]
        ],
        results=assessment.results,
        readiness=assessment.readiness,
        approvals=approvals,
        corrections=_corrections(run, registry, bodies, window) if run.corrections else [],
        notes=notes_of(run, registry, bodies) if run.noted else [],
        supersedes=submitted.supersedes,
        superseded_by=run.superseded_by,
        files=[
            StoredFile(name, content.text(bodies, event, f"{part}.name"), *read_as(submitted, name))
            for name, (event, part) in stored_files(run).items()
        ],
        erased=bool(run.erasures),
        rejection_is_final=review == "rejected" and _has_lost_rejecter(run, registry, moment),
    )


def _has_lost_rejecter(run: Run, registry: Registry, moment: Moment | None) -> bool:
    position = moment.position if moment else run.position
    rejecters = (registry.principals.get(one.person) for one in run.standing() if one.decision == "reject")
    states = (next((s for s in one.states() if s.since <= position), one) for one in rejecters if one)
    return any(state.disabled or "approver" not in state.on(run.sheet.slug).roles for state in states)


def _finding(run: Run, pair: Pair, bodies: Bodies, waiver: Acceptance | None = None, accepted: bool = False) -> Finding:
    rule, flag, count = run.sheet.by_id[pair[0]], run.outcomes[pair], count_occurrences(run, pair, bodies)
    tier = flag.tier or rule.tier
    bucket: Bucket = "work-defect"
    if not flag.missing_input and rule.category in ("policy", "stack"):
        bucket = "deal-finding" if rule.category == "policy" else "stack-fit"
    detail = content.text(bodies, flag, "detail")
    severity: Literal["propolis", "jelly"] = "propolis" if tier == "high" else "jelly"
    weight, subject = TIER_WEIGHTS[tier], flag.subject
    return Finding(
        rule.id, subject, rule.label, tier, weight, severity, bucket, detail, count, rule.kind, waiver, accepted
    )


def _acceptances(
    run: Run, flags: list[Pair], registry: Registry, bodies: Bodies, moment: Moment | None
) -> dict[Pair, tuple[Acceptance | None, bool]]:
    """For each flag that a waiver accepts or did accept: that waiver, and whether it is in force."""
    moment = moment or Moment(run.position, run.last.time)
    covered = Coverage(registry, run, moment.position, bodies).covering(flags, "accepted_risk")
    return {
        pair: (
            Acceptance(waiver.requested.id, waiver.requested.expires, (state := waiver.state(moment)) == "revoked"),
            state == "in_force",
        )
        for pair, waiver in covered.items()
    }


def _undecided(rule: Rule, outcome: RuleOutcomeRecorded | None, bodies: Bodies) -> Undecided:
    if outcome is None:
        return Undecided(rule.id, "", rule.label, rule.tier, rule.kind, "not_evaluated", "direct", None)
    detail = content.text(bodies, outcome, "detail")
    return Undecided(
        rule.id, outcome.subject, rule.label, rule.tier, rule.kind, outcome.status, outcome.evidence, detail
    )


def _approvals(run: Run, registry: Registry, bodies: Bodies) -> list[Approval]:
    standing = {decision.position for decision in run.standing()}
    return [
        Approval(
            position=event.position,
            time=event.time,
            decision=event.decision,
            person=event.person,
            name=registry.name(event.person),
            actor=event.actor,
            on_behalf_of=event.on_behalf_of,
            basis=event.basis,
            reason=content.text(bodies, event, "reason"),
            counts=event.position in standing,
            self_approval=event.decision == "approve" and run.is_interested(event.person, event.position),
            despite=event.despite,
            assurance=assurance_of(registry, event),
        )
        for event in run.decisions
    ]


def _corrections(run: Run, registry: Registry, bodies: Bodies, window: slice) -> list[Correction]:
    return [
        Correction(
            position=change.after.position,
            time=change.after.time,
            actor=(actor := use.granters[-1] if (use := change.after.waiver) else change.after.actor),
            name=registry.name(actor),
            rule=change.after.rule,
            label=run.sheet.by_id[change.after.rule].label,
            subject=change.after.subject,
            before=change.before.status,
            after=change.after.status,
            reason=f"not an issue, by the waiver {use.id}" if use else content.text(bodies, change.first, "reason"),
            waiver=use.id if use else None,
        )
        for change in run.corrections[window]
    ]
