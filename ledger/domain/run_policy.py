"""What may be appended to a run.

The writer asks before each command, under the lock. The verifier asks again of each recorded command. Both pass
entries alone, so the answer does not depend on content that may since have been erased.
"""

from collections.abc import Sequence
from typing import cast

from ledger.domain.access import require, require_on
from ledger.domain.authors import check_authors, inherited_authors
from ledger.domain.cautions import caution_text, own_cautions
from ledger.domain.change_policy import check_takes_runs
from ledger.domain.document_policy import check_documents
from ledger.domain.events import (
    ApprovalRecorded,
    Event,
    ReportAdded,
    RuleOutcomeRecorded,
    RunErased,
    RunSubmitted,
    RunSuperseded,
    SheetRegistered,
    sheet_named,
)
from ledger.domain.formats import FORMAT, Format
from ledger.domain.holds import check_not_held, holds_on_run
from ledger.domain.registry import Principal, Registry
from ledger.domain.report_policy import check_addition, check_reports
from ledger.domain.run import Run, lifts
from ledger.domain.signature_policy import check_run_signature
from ledger.domain.volume import check_volume
from ledger.domain.waiver_policy import check_uses
from ledger.errors import Conflict, Forbidden, NotFound
from sheets import limits
from sheets.errors import Invalid, quoted
from sheets.outcomes import OPEN, Facts, is_flag
from sheets.scoring_versions import scoring_version
from sheets.submission import ENGINE_KINDS, check_count


def check_run_command(registry: Registry, actor: Principal, run: Run | None, events: Sequence[Event]) -> None:
    """Raise unless `actor` may add these events, all of one command, to the run as it stands."""
    first = events[0]
    in_force = registry.format_at(first.position)
    in_force.check_vocabulary(events)
    actor = actor.on(sheet_named(run.submitted if run else first))
    if run is None:
        if type(first) is not RunSubmitted:
            raise Invalid("a run starts with its submission")
        _check_submission(registry, actor, first)
        check_reports(actor, scoring_version(first.scoring_version), events)
    elif type(first) is ReportAdded:
        require(actor, "submitter")
        _check_current(run)
        check_addition(run, events)
        check_reports(actor, run.sheet.scoring, events)
    elif len(events) == 1 and type(first) is ApprovalRecorded:
        _check_decision(registry, actor, run, first)
    elif all(type(event) is RuleOutcomeRecorded for event in events):
        outcomes = cast("Sequence[RuleOutcomeRecorded]", events)
        if any(outcome.waiver for outcome in outcomes):
            check_uses(registry, run, outcomes)
        else:
            _check_outcomes(in_force, actor, run, outcomes)
    elif len(events) == 1 and type(first) is RunSuperseded:
        _check_current(run)
        if actor.id not in run.senders and "approver" not in actor.roles:
            raise Forbidden("only a run's submitter or an approver may supersede it", "supersedes")
    elif len(events) == 1 and type(first) is RunErased:
        require(actor, "admin")
        check_not_held(holds_on_run(registry, run, first.position))
    else:
        raise Invalid("these events are not a command on a run")
    if in_force.limits_volume and run and isinstance(first, ReportAdded | RuleOutcomeRecorded):
        check_volume(run.sheet, events, run.volume)
    elif in_force.limits_volume and type(first) is RunSubmitted:
        check_volume(registry.sheet_of(first).under(first.scoring_version), events)
    check_run_signature(registry, run, events)


def check_may_submit(actor: Principal, supersedes: str | None, slug: str | None = None) -> None:
    """Submitters submit runs, and so does an approver who replaces one. With no slug, it is of any sheet."""
    if not (supersedes and (actor.on(slug) if slug else actor).scope("approver")):
        require_on(actor, slug, "submitter") if slug else require(actor, "submitter")


def check_successor(in_force: Format, old: RunSubmitted, new: RunSubmitted) -> None:
    """Raise unless the new run may take the old one's place."""
    if (old.sheet, old.target) != (new.sheet, new.target):
        raise Invalid("a run can only supersede one of the same sheet and target", "supersedes")
    if not in_force.guards_succession:
        return
    if new.chain != (old.chain or old.supersedes):
        raise Invalid("is not the first of the runs that superseded one another", "chain")
    if old.target is None and old.reference != new.reference:
        raise Invalid("a run with no target can only supersede one of the same reference", "supersedes")
    if not set(inherited_authors(old, new)) <= set(new.authors):
        raise Invalid("must include those of the run that this one supersedes", "authors")
    if _major_minor(new) < _major_minor(old):
        cause = f"a run under version {new.sheet_version} cannot supersede one under the later {old.sheet_version}"
        raise Invalid(cause, "supersedes")


def check_scoring_version(registry: Registry, event: RunSubmitted | SheetRegistered) -> None:
    """Raise if a run or a sheet falls back on a scoring version that its format has left behind."""
    in_force = registry.format_at(event.position)
    if event.scoring_version < in_force.least_scoring_version:
        raise Invalid(f"{event.scoring_version} is too old for format {in_force.number}", "scoring_version")


def check_basis(run: Run, basis: bytes) -> None:
    """Raise unless the run is still as the person saw it."""
    if basis != run.basis:
        raise Conflict("the run has changed since this basis was read; read it again", "basis")


def check_allows_relay(relay: Principal, run: Run, field: str | None = None) -> None:
    """Raise unless this principal is a relay for the run's sheet, and the sheet takes one."""
    if relay.kind != "service" or "relay" not in relay.roles:
        raise Forbidden("only a service with the relay role can pass on a decision", field)
    if not run.sheet.approval.allow_relay:
        raise Forbidden("this sheet does not set approval.allow_relay", field)


def newer_version(registry: Registry, slug: str, version: str, at: int) -> str | None:
    """The higher version that a run could have been submitted under instead."""
    highest = registry.highest(slug, at)
    return highest.sheet.version if highest and highest.sheet.version != version else None


def is_excuse(run: Run, outcome: Facts, in_force: Format = FORMAT) -> bool:
    """Whether this outcome would make good what a tool's report skipped, could not tell or left out."""
    if not (in_force.guards_reports and run.has_report) or run.sheet.by_id[outcome.rule].kind != "reported":
        return False
    before = run.outcomes.get((outcome.rule, outcome.subject))
    if before is None:
        return outcome.status in ("pass", "not_applicable")
    if before.status == "not_applicable":
        return outcome.status == "pass"
    return not is_flag(outcome) and (before.status in OPEN or before.evidence != "direct")


def needs_approver(run: Run, outcome: Facts, in_force: Format = FORMAT) -> bool:
    """Whether recording this outcome takes an approver, whoever submitted the run."""
    rule = run.sheet.by_id[outcome.rule]
    before = run.outcomes.get((outcome.rule, outcome.subject))
    if rule.kind != "reported" or (before is not None and before.source == "engine"):
        return True
    return lifts(rule, before, outcome) or is_excuse(run, outcome, in_force)


def needs_reason(run: Run, decision: str, in_force: Format = FORMAT) -> bool:
    """Only approving a run with every rule satisfied and nothing corrected speaks for itself."""
    if decision != "approve" or run.corrections or run.incomplete or not run.tally.is_spotless:
        return True
    return not all(rule.passed or (in_force.trusts_not_applicable and rule.from_report) for rule in run.tally.alike)


def _major_minor(run: RunSubmitted) -> list[int]:
    return list(map(int, run.sheet_version.split(".")[:2]))


def _check_submission(registry: Registry, actor: Principal, event: RunSubmitted) -> None:
    check_may_submit(actor, event.supersedes)
    check_scoring_version(registry, event)
    check_identifiers(event.target, event.reference, event.labels)
    if event.chain and not event.supersedes:
        raise Invalid("is only for a run that supersedes another", "chain")
    check_takes_runs(registry.sheet_of(event), event.position)
    check_authors(registry, event)
    check_documents(event)
    if event.owner != actor.owner:
        raise Invalid("is not the submitter's owner", "owner")
    if event.newer_version != newer_version(registry, event.sheet, event.sheet_version, event.position):
        raise Invalid("is not the highest version that was open", "newer_version")


def check_identifiers(target: str | None, reference: str | None, labels: dict[str, str] | list[str] | None) -> None:
    """Raise unless what a run is known by can stand in an entry for good."""
    if target:
        limits.check_identifier(target, "target")
    if reference:
        limits.check_identifier(reference, "reference")
    if labels:
        if len(labels) > limits.LABELS:
            raise Invalid(f"a run may have {limits.LABELS} labels, no more", "labels")
        for text in (*labels, *labels.values()) if isinstance(labels, dict) else labels:
            limits.check_identifier(text, "labels")


def _check_current(run: Run) -> None:
    if run.superseded_by:
        raise Conflict(f"this run was superseded by {run.superseded_by}")


def _check_outcomes(in_force: Format, actor: Principal, run: Run, outcomes: Sequence[RuleOutcomeRecorded]) -> None:
    require(actor, "submitter", "approver")
    _check_current(run)
    check_count(run.count_with(outcomes))
    corrected = None
    for outcome in outcomes:
        before = run.outcomes.get((outcome.rule, outcome.subject))
        _check_not_engine_decided(run, outcome)
        if outcome.occurrences != 1 or "identities" in (outcome.content or ()):
            raise Invalid(f"rule {quoted(outcome.rule)}: only a tool's report gives occurrences", "occurrences")
        if outcome.excused != is_excuse(run, outcome, in_force):
            raise Invalid(f"rule {quoted(outcome.rule)}: an excuse, and nothing else, is marked as one", "excused")
        if outcome.source == "approver":
            _check_approver_outcome(actor, run, before, outcome)
        elif outcome.source != "submitter" or actor.id not in run.senders or needs_approver(run, outcome, in_force):
            raise Forbidden(f"rule {quoted(outcome.rule)}: this outcome is not the submitter's to record")
        else:
            require(actor, "submitter")
        if outcome.excused:
            corrected = f"excuse what the report left open for rule {quoted(outcome.rule)}"
        elif before is not None and before.status not in OPEN:
            corrected = f"change a {before.status} of rule {quoted(before.rule)}"
    if corrected and "reason" not in (outcomes[0].content or ()):
        raise Invalid(f"is required to {corrected}", "reason")


def _check_not_engine_decided(run: Run, outcome: Facts) -> None:
    before = run.outcomes.get((outcome.rule, outcome.subject))
    if run.sheet.by_id[outcome.rule].kind in ENGINE_KINDS:
        decided = before is None or (before.source == "engine" and before.status not in OPEN)
    else:
        whole = run.outcomes.get((outcome.rule, ""))
        decided = whole is not None and whole.source == "engine" and whole.status not in OPEN
    if decided:
        raise Conflict(
            f"the engine decided rule {quoted(outcome.rule)}, and nobody can override it; "
            "submit a new run that supersedes this one"
        )


def _check_approver_outcome(
    actor: Principal, run: Run, before: RuleOutcomeRecorded | None, outcome: RuleOutcomeRecorded
) -> None:
    rule = run.sheet.by_id[outcome.rule]
    name = f"rule {quoted(rule.id)}"
    act = "excuse what a tool's report left open" if outcome.excused else "settle a rule or lift a flag"
    if "approver" not in actor.roles or actor.kind != "human":
        raise Forbidden(f"{name}: only a person with the approver role can {act}")
    if actor.id in run.submitters and not run.sheet.approval.allow_self:
        raise Forbidden(f"{name}: whoever {run.part_played(actor.id)} a run cannot settle its rules or lift its flags")
    if rule.kind == "reported" and not outcome.excused:
        theirs = before is not None and (is_flag(before) or before.source in ("engine", "approver"))
        if not theirs and not is_flag(outcome):
            raise Forbidden(f"{name} is reported by the run's submitter; an approver can only raise or lift a flag")
    elif outcome.status in OPEN or outcome.evidence != "direct":
        raise Invalid(f"{name} is settled as a direct pass, fail or not_applicable", "outcomes")
    elif rule.kind == "checklist" and outcome.subject:
        raise Invalid(f"{name} is a checklist rule and takes no subject", "outcomes")


def _check_decision(registry: Registry, actor: Principal, run: Run, event: ApprovalRecorded) -> None:
    person = _check_relay(registry, actor, run, event) if event.on_behalf_of is not None else actor
    if person.kind != "human" or "approver" not in person.roles or person.disabled:
        raise Forbidden("only a person with the approver role can decide")
    if (
        event.decision == "approve"
        and run.is_interested(person.id, event.position)
        and not run.sheet.approval.allow_self
    ):
        raise Forbidden(f"whoever {run.part_played(person.id)} a run cannot approve it")
    in_force = registry.format_at(event.position)
    if not (in_force.heeds_late_objections and event.decision in ("reject", "withdraw")):
        _check_current(run)
    check_basis(run, event.basis)
    if event.decision == "approve":
        if waiting := run.open_checklist():
            more = f" and {len(waiting) - 1} more" if waiting[1:] else ""
            raise Conflict(f"settle the open checklist rule {quoted(waiting[0].id)}{more} before approving")
        if run.erasures:
            raise Conflict("the run's content was erased, so there is nothing left to approve")
    if event.decision == "withdraw":
        own = [earlier.decision for earlier in run.decisions if earlier.person == person.id]
        if not own or own[-1] == "withdraw":
            raise Conflict("this person has no decision on the run to withdraw")
    if in_force.records_cautions:
        _check_cautions(run, event)
    if "reason" not in (event.content or ()) and needs_reason(run, event.decision, in_force):
        unless = " unless every rule is satisfied and nothing was corrected" if event.decision == "approve" else ""
        raise Invalid(f"is required to {event.decision}{unless}", "reason")


def _check_cautions(run: Run, event: ApprovalRecorded) -> None:
    """Those that come from other runs are checked where all runs are at hand: see `Candidate.cautions`."""
    if event.decision != "approve":
        if event.despite:
            raise Invalid("is only for an approval", "despite")
    elif tuple(caution for caution in event.despite if caution.run is None) != own_cautions(run):
        raise Invalid("the approval does not record the run's own cautions", "despite")
    elif event.despite and "reason" not in (event.content or ()):
        raise Invalid(f"is required to approve, since {' and '.join(map(caution_text, event.despite))}", "reason")


def _check_relay(registry: Registry, relay: Principal, run: Run, event: ApprovalRecorded) -> Principal:
    check_allows_relay(relay, run, "on_behalf_of")
    if relay.id in run.submitters or (relay.owner is not None and relay.owner in run.submitters):
        raise Forbidden("a service cannot relay a decision on its own run, or on its owner's", "on_behalf_of")
    try:
        return registry.principal(event.on_behalf_of or "", event.position).on(run.sheet.slug)
    except NotFound as error:
        raise Invalid(error.cause, "on_behalf_of") from None
