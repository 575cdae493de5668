"""Replay: a run's commands in order, each with what it recorded, how that was worked out, and the verdict after."""

from collections import Counter
from contextlib import suppress
from itertools import groupby

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies, BodyReader
from ledger.domain.coverage import Coverage
from ledger.domain.document_policy import document_parts
from ledger.domain.events import (
    ApprovalRecorded,
    Event,
    ReportAdded,
    ReportEvent,
    RuleOutcomeRecorded,
    RunErased,
    RunSubmitted,
    RunSuperseded,
    signature_of,
)
from ledger.domain.registry import Registry
from ledger.domain.run import Review, Run
from ledger.domain.signature_policy import is_review, run_statement
from ledger.domain.times import date_of
from ledger.domain.waiver import Moment
from ledger.storage.streams import Stream
from ledger.tlog.merkle import HASH_BYTES
from ledger.view import View
from projections.assurance import Assurance, SignedStatement, assurance_of
from projections.credentials import Credential, grants_of
from projections.redecide import has_documents, stored_document
from projections.releases.waivers import WaiverView, describe_waivers
from projections.report import EVERYTHING, assessment_of, load_report
from projections.scoring import Verdict
from projections.stored_files import stored_files
from projections.wording import DECIDED, despite, plural, why
from sheets.engine.program import Working, explain
from sheets.errors import TooLarge
from sheets.language.wording import describe
from sheets.model import Tier
from sheets.outcomes import GAP_CAUSES, Source, Status

_SOURCES: dict[Source, str] = {
    "engine": "decided by the engine",
    "file": "read from the tool's report",
    "submitter": "reported by the submitter",
    "approver": "settled by an approver",
    "implied": "listed as a subject, with no outcome",
}


class ReplayedEvent(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One event. An outcome comes with its rule as declared and, from the engine, the working."""

    position: int
    type: str
    explanation: str
    rule: str | None = None
    subject: str | None = None
    status: Status | None = None
    tier: Tier | None = None
    declared: str | None = None
    values: dict[str, str] | None = None
    arithmetic: str | None = None
    band: str | None = None
    self_attested: bool = False
    detail: str | None = None

    def working(self) -> dict[str, str]:
        """An outcome's rule, values, arithmetic and detail, under short titles, as far as it has them."""
        lines = {
            "rule": self.declared,
            "read": "; ".join(f"{name} = {value}" for name, value in (self.values or {}).items()),
            "math": self.arithmetic,
            "band": self.band,
            "note": "self-attested: the formula is the submitter's own" if self.self_attested else None,
            "says": self.detail,
        }
        return {title: text for title, text in lines.items() if text}


class Step(msgspec.Struct, frozen=True, kw_only=True):
    """One command, which ends at `position`, and where the run stood after it."""

    position: int
    type: str
    actor: str
    actor_name: str | None
    credential: Credential | None
    """What the actor signed in with, and who granted it."""
    assurance: Assurance | None
    """Of a decision or a settlement: how sure it is that it was the person's own."""
    signed: SignedStatement | None
    time: str
    explanation: str
    reason: str | None
    verdict: Verdict
    review: Review
    superseded_by: str | None
    score: float | None
    event_count: int
    events: list[ReplayedEvent]


class Replay(msgspec.Struct, frozen=True):
    """A run's whole story. `erased_inputs` names what the rules read and can no longer be shown."""

    id: str
    steps: list[Step]
    erased_inputs: list[str]
    conclusion: str
    waivers: list[WaiverView]
    """Those that the run rests on, and those that were requested from it."""


def replay(view: View, latest: Run, window: slice = EVERYTHING) -> Replay:
    """Replay a run as it stands in the view. `window` picks the events to show of each step."""
    run = latest if latest.position == latest.submitted.end else view.at(latest.submitted.end).run(latest.id).copy()
    erased = bool(view.at(view.head.size).run(run.id).erasures)
    return replay_from(
        run, view.stream(run.id, after=run.version), latest, view.registry, view.bodies, view.moment(), window, erased
    )


def replay_from(
    run: Run,
    since: Stream,
    latest: Run,
    registry: Registry,
    read: BodyReader,
    moment: Moment,
    window: slice = EVERYTHING,
    erased: bool = False,
) -> Replay:
    """The same from a run as it was submitted, which this moves on, and its events since."""
    later, leaves = since
    commands: list[list[Event]] = [[run.submitted, *run.reports[1:], *run.outcomes.values()]]
    commands += [list(group) for _, group in groupby(later, lambda event: event.end)]
    shown = [event for command in commands for event in command[window]] + [command[0] for command in commands]
    bodies = read(
        content.slots_of(shown, *document_parts(run.submitted), "detail", "reason", "file.name", "incomplete")
    )

    narrator = _Narrator(run, registry, bodies, commands[0][window])
    steps, done = [narrator.step(commands[0], window)], 0
    for command in commands[1:]:
        signed = signature_of(command[0])
        statement = SignedStatement.of(run_statement(registry, run, command), signed) if signed else None
        run.apply(command, leaves[done : (done := done + len(command) * HASH_BYTES)])
        steps.append(narrator.step(command, window, statement))

    inputs = [*stored_files(run), *(["blocked"] if run.submitted.blocked else [])] if erased else []
    waivers = describe_waivers(Coverage(registry, latest, moment.position, read).related(), registry, read, moment)
    return Replay(run.id, steps, inputs, why(load_report(latest, registry, read, slice(100), moment)), waivers)


class _Narrator:
    def __init__(self, run: Run, registry: Registry, bodies: Bodies, shown: list[Event]) -> None:
        self.run, self.registry, self.bodies = run, registry, bodies
        self.grants = grants_of(registry)
        self.declared: dict[str, str] = {}
        self.working: dict[tuple[str, str], Working] = {}
        wanted = {(e.rule, e.subject) for e in shown if type(e) is RuleOutcomeRecorded and e.source == "engine"}
        if wanted and not run.submitted.blocked and has_documents(run.submitted, bodies):
            # A document from before the limit on values is replayed without its working.
            with suppress(TooLarge):
                value = stored_document(run.sheet, run.submitted, bodies, bounded=True)
                self.working = explain(run.sheet, value, date_of(run.submitted.time), wanted)

    def step(self, command: list[Event], window: slice, signed: SignedStatement | None = None) -> Step:
        first, assessment, review = command[0], assessment_of(self.run), self.run.review
        tally = Counter(event.status for event in command if type(event) is RuleOutcomeRecorded)
        outcomes = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in tally.most_common())
        if type(first) is RuleOutcomeRecorded and first.waiver:
            explanation = f"Waivers excused {plural(len(command), 'outcome')}: {outcomes}"
        elif type(first) is RuleOutcomeRecorded:
            explanation = f"{self._name(first.actor)} recorded {plural(len(command), 'outcome')}: {outcomes}"
        elif type(first) is ReportAdded:
            added = plural(sum(type(event) is ReportAdded for event in command), "report")
            explanation = f"{self._name(first.actor)} added {added}" + (f": {outcomes}" if outcomes else "")
        else:
            explanation = self._sentence(first) + (f": {outcomes}" if outcomes else "")
        gaps = (self._gap(event) for event in command if isinstance(event, ReportEvent))
        explanation += next(filter(None, gaps), "") if self.run.incomplete else ""
        return Step(
            position=first.end,
            type=type(first).__name__,
            actor=first.actor,
            actor_name=self.registry.name(first.actor),
            credential=next(self.grants.behind(first), None),
            assurance=assurance_of(self.registry, first) if signed or is_review(command) else None,
            signed=signed,
            time=first.time,
            explanation=explanation,
            reason=content.text(self.bodies, first, "reason"),
            verdict=assessment.verdict(review),
            review=review,
            superseded_by=self.run.superseded_by,
            score=assessment.score,
            event_count=len(command),
            events=[self._event(event) for event in command[window]],
        )

    def _event(self, event: Event) -> ReplayedEvent:
        if type(event) is not RuleOutcomeRecorded:
            return ReplayedEvent(position=event.position, type=type(event).__name__, explanation=self._sentence(event))
        rule = self.run.sheet.by_id[event.rule]
        if rule.id not in self.declared:
            self.declared[rule.id] = describe(rule)
        working = self.working.get((event.rule, event.subject)) if event.source == "engine" else None
        subject = f" for {event.subject}" if event.subject else ""
        source = "excused by an approver" if event.excused else _SOURCES[event.source]
        times = (
            plural(event.occurrences, "item" if event.status == "pass" else "occurrence")
            if event.occurrences > 1
            else None
        )
        if event.waiver:
            source = (
                f"excused by the waiver {event.waiver.id}, from {' and '.join(map(self._name, event.waiver.granters))}"
            )
        marks = [event.tier, times, "inferred" if event.evidence == "inferred" else None, source]
        return ReplayedEvent(
            position=event.position,
            type="RuleOutcomeRecorded",
            explanation=f"{rule.label}{subject}: {event.status.replace('_', ' ')} ({', '.join(filter(None, marks))})",
            rule=rule.id,
            subject=event.subject,
            status=event.status,
            tier=event.tier,
            declared=self.declared[rule.id],
            values=working.values if working else None,
            arithmetic=working.arithmetic if working else None,
            band=working.band if working else None,
            self_attested=bool(working and working.self_attested),
            detail=content.text(self.bodies, event, "detail"),
        )

    def _sentence(self, event: Event) -> str:
        actor = self._name(event.actor)
        match event:
            case RunSubmitted():
                kind = "a blocked run" if event.blocked else "the run"
                replacing = f", in place of {event.supersedes}" if event.supersedes else ""
                written = f"; written by {', '.join(map(self._name, event.authors))}" if event.authors else ""
                return f"{actor} submitted {kind} under {event.sheet}@{event.sheet_version}{replacing}{written}"
            case ReportAdded():
                name = content.text(self.bodies, event, "file.name") or "a report"
                return f"{actor} added {name}, read by {event.reader}{self._gap(event)}"
            case ApprovalRecorded():
                relayed = f", relayed by {actor}" if event.on_behalf_of else ""
                own = event.decision == "approve" and self.run.is_interested(event.person, event.position)
                marks = relayed + (" (a self-approval)" if own else "") + despite(event.despite)
                return f"{self._name(event.person)} {DECIDED[event.decision]}{marks}"
            case RunSuperseded():
                return f"{actor} superseded the run with {event.by}"
            case RunErased():
                return f"{actor} erased the run's content"
        raise AssertionError(f"{type(event).__name__} in a run")

    def _gap(self, event: ReportEvent) -> str:
        said = content.text(self.bodies, event, "incomplete")
        return f" (incomplete: {GAP_CAUSES[event.incomplete]}{f': {said}' if said else ''})" if event.incomplete else ""

    def _name(self, principal_id: str) -> str:
        return self.registry.name(principal_id) or f"{principal_id} (name erased)"
