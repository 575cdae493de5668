"""What may be recorded of a waiver, and when a run may use one. The writer and the verifier both ask."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import get_args

from msgspec.structs import replace

from ledger.domain import statements
from ledger.domain.access import RUN_READERS, check_visible, require_on
from ledger.domain.coverage import Coverage, can_be_excused, finding_of, is_lasting
from ledger.domain.events import (
    Event,
    RuleOutcomeRecorded,
    WaiverDecided,
    WaiverEvent,
    WaiverKind,
    WaiverRequested,
    WaiverRevoked,
    WaiversErased,
    WaiverUse,
)
from ledger.domain.holds import held_runs
from ledger.domain.registry import Principal, Registry
from ledger.domain.run import Pair, Run, RunFinder
from ledger.domain.signature_policy import check_registry_signature
from ledger.domain.times import date_of
from ledger.domain.waiver import Moment, Waiver
from ledger.errors import Conflict, Forbidden, no_such_waiver
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.outcomes import declared_rule, is_flag

_said = attrgetter(*(name for name in RuleOutcomeRecorded.__struct_fields__ if name not in Event.__struct_fields__))
"""All of an outcome but its place in the log."""


def request_for(registry: Registry, run: Run, rule: str, subject: str, kind: WaiverKind, at: int) -> WaiverRequested:
    """What a request says of a run's finding, less its id and expiry."""
    submitted, outcome = run.submitted, _waivable(run, rule, subject)
    if refusal := _refusal(run, outcome, kind):
        raise Invalid(refusal, "kind")
    return WaiverRequested(
        id="",
        expires="",
        kind=kind,
        run=run.id,
        sheet=submitted.sheet,
        sheet_version=submitted.sheet_version,
        scoring_version=submitted.scoring_version,
        target=submitted.target,
        rule=rule,
        subject=subject,
        finding=finding_of(run, (rule, subject)),
        submitters=tuple(dict.fromkeys(filter(None, run.submitters))),
        quorum=_quorum(registry, submitted.sheet, submitted.sheet_version, at),
    )


def kinds_for(run: Run, rule: str, subject: str) -> list[WaiverKind]:
    """The kinds of waiver that could be requested for a rule and subject."""
    try:
        outcome = _waivable(run, rule, subject)
    except Invalid:
        return []
    return [kind for kind in get_args(WaiverKind) if not _refusal(run, outcome, kind)]


@lru_cache(maxsize=1)
def excuses_after(registry: Registry, run: Run, moment: Moment) -> dict[tuple[Pair, str], RuleOutcomeRecorded]:
    """By pair and waiver, each excuse that entries allow to follow a run's latest command, which ends at `moment`.

    A waiver excuses an outcome at once, or not at all. It gives a pass for a false positive, and never for a test that
    did not run. The writer asks in order to choose, and then policy asks the same, so the last answer is kept.
    """
    coverage, excuses = Coverage(registry, run, moment.position), {}
    pairs = [(event.rule, event.subject) for event in run.recorded if event.status in ("fail", "not_evaluated")]
    for pair, waiver in coverage.candidates(pairs, "not_an_issue"):
        outcome, name = run.outcomes[pair], waiver.requested.id
        is_fresh = outcome.end == moment.position or run.raisings(pair)[-1].end == moment.position
        if is_fresh and waiver.state(moment) == "in_force" and can_be_excused(run, outcome):
            excuses[pair, name] = RuleOutcomeRecorded(
                rule=outcome.rule,
                subject=outcome.subject,
                status="pass" if outcome.status == "fail" else "not_applicable",
                evidence="direct",
                source="waiver",
                excused=True,
                waiver=WaiverUse(name, coverage.granters(waiver)),
            )
    return excuses


def check_uses(registry: Registry, run: Run, excuses: Sequence[RuleOutcomeRecorded]) -> None:
    """Raise unless a waiver in force gives each of these, in place of an outcome of the command just before."""
    first, excused = excuses[0], set[Pair]()
    if (first.position - 1, first.actor) != (run.position, run.last.actor):
        raise Forbidden("a waiver is used only by the command that follows the outcome which it excuses")
    allowed = excuses_after(registry, run, Moment(run.position, first.time))
    for excuse in excuses:
        pair, name = (excuse.rule, excuse.subject), excuse.waiver.id if excuse.waiver else ""
        if pair in excused or (expected := allowed.get((pair, name))) is None:
            raise Forbidden(f"rule {quoted(excuse.rule)}: no waiver in force covers {quoted(excuse.subject)}")
        if _said(expected) != _said(excuse):
            raise Invalid(f"rule {quoted(excuse.rule)}: this is not the excuse that the waiver {name} gives")
        excused.add(pair)


def check_waiver_event(registry: Registry, actor: Principal, event: WaiverEvent, find_run: RunFinder) -> None:
    """Raise unless the event may follow this registry."""
    if type(event) is WaiverRequested:
        _check_request(registry, actor, event, find_run)
        return
    waiver = registry.waivers.get(event.id)
    if waiver is None or waiver.requested.sheet != event.sheet:
        raise no_such_waiver(event.id)
    state = waiver.state(Moment(event.position, event.time))
    match event:
        case WaiverDecided():
            _check_decider(registry, actor, waiver)
            if state not in ("requested", "in_force"):
                raise Conflict(f"this waiver is {state}; request another")
            if event.decision == "reject":
                _check_reason(event, "to reject")
                if state == "in_force":
                    raise Conflict("this waiver is in force; revoke it")
            elif any(grant.actor == actor.id for grant in waiver.grants(event.position)):
                raise Conflict("this person has granted the waiver already")
            elif waiver.erased:
                raise Conflict("the waiver's reason was erased, so there is nothing left to grant")
            asked = waiver.requested
            versions = registry.sheets[asked.sheet][asked.sheet_version], registry.highest(asked.sheet, event.position)
            check_registry_signature(
                registry, event, versions, lambda by: statements.of_waiver(by, event, asked, waiver.leaf)
            )
        case WaiverRevoked():
            if not may_revoke(registry, actor, waiver):
                raise Forbidden("this needs the role approver, unless you requested the waiver")
            _check_reason(event, "to revoke")
            if state in ("revoked", "rejected"):
                raise Conflict(f"this waiver is {state} already")


def check_waivers_erased(registry: Registry, event: WaiversErased, find_run: RunFinder) -> None:
    """A hold on a run protects the content of the waivers that it rests on."""
    for hold, run in held_runs(registry, find_run, event.position):
        used = _may_rest_on(Coverage(registry, run, event.position), run)
        if not used.isdisjoint(registry.waivers_from.get(event.run, ())):
            cause = f"the legal hold {hold.placed.id} is on a run that rests on a waiver of this one's"
            raise Conflict(f"{cause}, and forbids erasure until it is released")


def requesters(registry: Registry, asked: WaiverRequested) -> tuple[str, str | None]:
    """The principal that asked for a waiver, and its owner, who counts as the requester too."""
    return asked.actor, registry.principal(asked.actor).owner


def may_decide(registry: Registry, person: Principal, waiver: Waiver) -> bool:
    """Whether someone could still add a grant."""
    try:
        _check_decider(registry, person, waiver)
    except Forbidden:
        return False
    return all(given.actor != person.id for given in waiver.decisions)


def may_revoke(registry: Registry, actor: Principal, waiver: Waiver) -> bool:
    """An approver may end a waiver, and so may whoever asked for it."""
    asked = waiver.requested
    return "approver" in actor.on(asked.sheet).roles or actor.id in requesters(registry, asked)


def _waivable(run: Run, rule: str, subject: str) -> RuleOutcomeRecorded:
    declared_rule(run.sheet, rule, "rule")
    outcome = run.outcomes.get((rule, subject))
    if outcome and (is_flag(outcome) or can_be_excused(run, outcome)):
        return outcome
    others = [] if outcome else [pair[1] for pair in run.tally.unclear if pair[0] == rule][:1_000]
    hint = did_you_mean(subject, others) or "".join(f"; it has {quoted(other)}" for other in others[:1])
    raise Invalid(f"rule {quoted(rule)} has no flag or named skip for {quoted(subject)} in this run{hint}", "subject")


def _refusal(run: Run, outcome: RuleOutcomeRecorded, kind: WaiverKind) -> str | None:
    if kind == "accepted_risk":
        return None if is_flag(outcome) else "only a flag can be an accepted_risk; a skip on purpose is not_an_issue"
    if not can_be_excused(run, outcome):
        return "the engine or an approver raised this flag, so it can only be an accepted_risk"
    if is_lasting(run):
        return None
    cause = "has no target" if run.submitted.target is None else "is from before findings had identities"
    return f"not_an_issue is for later runs of the same target, and this run {cause}"


def _as_placed(draft: Event, placed: Event) -> Event:
    return replace(draft, **{name: getattr(placed, name) for name in Event.__struct_fields__})


def _quorum(registry: Registry, slug: str, version: str, at: int) -> int:
    """A run under an older version is no way round a quorum that has since been raised."""
    versions = registry.sheet(f"{slug}@{version}"), registry.highest(slug, at)
    return max(found.sheet.approval.quorum for found in versions if found)


def _check_reason(event: Event, purpose: str) -> None:
    if "reason" not in (event.content or ()):
        raise Invalid(f"is required {purpose}", "reason")


def _check_request(registry: Registry, actor: Principal, event: WaiverRequested, find_run: RunFinder) -> None:
    require_on(actor, event.sheet, *RUN_READERS)
    _check_reason(event, "for a waiver")
    if event.id in registry.waivers:
        raise Conflict(f"the id {quoted(event.id)} is taken")
    if event.expires <= event.time:
        raise Invalid("is in the past", "expires")
    if date_of(event.expires) > f"{int(event.time[:4]) + 1}{event.time[4:10]}":
        raise Invalid("is more than a year away", "expires")
    if event.quorum != _quorum(registry, event.sheet, event.sheet_version, event.position):
        raise Invalid("is not the sheet's", "quorum")
    if run := find_run(event.run):
        check_visible(actor, run)
        if run.erasures:
            raise Conflict("the run's content was erased, so nobody could judge this finding")
        expected = request_for(registry, run, event.rule, event.subject, event.kind, event.position)
        if _as_placed(replace(expected, id=event.id, expires=event.expires), event) != event:
            raise Invalid("the request does not describe the run's finding")


def _check_decider(registry: Registry, actor: Principal, waiver: Waiver) -> None:
    asked = waiver.requested
    require_on(actor, asked.sheet, "approver")
    if actor.kind != "human":
        raise Forbidden("only a person with the approver role can decide on a waiver")
    if actor.id in requesters(registry, asked):
        raise Forbidden("whoever requested a waiver cannot decide on it")
    if actor.id in asked.submitters and not registry.sheets[asked.sheet][asked.sheet_version].sheet.approval.allow_self:
        raise Forbidden("whoever submitted a run cannot decide on a waiver of its findings")


def _may_rest_on(coverage: Coverage, run: Run) -> set[str]:
    excused = {change.after.waiver.id for change in run.corrections if change.after.waiver}
    candidates = coverage.candidates(run.tally.unclear, "accepted_risk")
    return excused | {waiver.id for _, waiver in candidates}
