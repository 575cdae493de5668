"""The exceptions report: what the ledger allowed, and an auditor should still look at."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from ledger.domain import content, misdating
from ledger.domain.cautions import caution_text
from ledger.domain.content import Bodies
from ledger.domain.coverage import Coverage
from ledger.domain.events import (
    ApprovalRecorded,
    Event,
    PersonalKeyAdded,
    PersonalKeysReset,
    PrincipalErased,
    WaiverDecided,
    person_behind,
)
from ledger.domain.events import RuleOutcomeRecorded as Outcome
from ledger.domain.registration import SheetVersion
from ledger.domain.run import Run
from ledger.domain.scopes import covers
from ledger.domain.times import date_of
from ledger.domain.waiver import Waiver
from ledger.ssh.keys import fingerprint
from projections.assurance import assurance_of
from projections.credentials import grants_of
from projections.exports.duties import Duties, deed
from projections.exports.extract import Extract, cells_naming, named, or_erased
from projections.exports.streaming import array_member, chunked, encode, opened
from projections.report import assessment_of
from projections.scoring import TIER_WEIGHTS
from projections.summary import RunFilter
from projections.wording import DECIDED, plural
from sheets.outcomes import is_flag

Kind = Literal[
    "self_approval",
    "self_settled",
    "relayed_decision",
    "approval_over_flags",
    "submitter_issued_token",
    "author_issued_token",
    "approver_issued_token",
    "borrowed_token",
    "after_key_reset",
    "own_rules",
    "earlier_rejection",
    "fewer_assessed",
    "older_version",
    "older_reader",
    "vouched_outcomes",
    "correction",
    "waiver",
    "withdrawal",
    "run_erased",
    "never_reviewed",
    "name_erased",
    "key_reset",
    "key_on_further_credential",
    "granted_both_sides",
    "failed_unreviewed",
]
_Use = tuple[Outcome, Waiver, list[WaiverDecided]]
"""What a waiver was used on, and the grants that it rests on."""
_Found = tuple[Kind, Event, str, Event | None]
"""A kind, the event, what to say of it, and the event that holds its reason."""


_OF_PEOPLE: tuple[Kind, ...] = ("name_erased", "key_reset", "key_on_further_credential")
_SUMMARIES: dict[Kind, str] = {
    "granted_both_sides": "granted the credentials of both the submitter and the approver of {}",
    "failed_unreviewed": "submitted {}, failed or superseded, that nobody has decided on",
}


class ExceptionItem(msgspec.Struct, frozen=True, gc=False):
    """One event to look at. `person` did it; an erased `name` is null. What is about a person or a sheet has no run.

    Nor does a summary, which stands for a number of `runs` and gives the position and time of the first.
    """

    kind: Kind
    run: str | None
    sheet: str | None
    target: str | None
    position: int
    time: str
    person: str
    name: str | None
    detail: str
    reason: str | None
    runs: int = 1


class ExceptionsReport(msgspec.Struct, frozen=True):
    """The exceptions of the `runs` that the filter chose at `position`. `counts` has every kind that was looked for."""

    filter: RunFilter
    runs: int
    position: int
    checkpoint: str
    items: list[ExceptionItem]
    counts: dict[Kind, int]


def exception_slots(run: Run) -> list[int]:
    """The content that `Exceptions.of_run` shows."""
    commands = {correction.first.position: correction.first for correction in run.corrections}
    return content.slots_of([*run.decisions, *run.settlements, *run.erasures, *commands.values()], "reason")


class Exceptions:
    """Finds and counts the exceptions of an extract. What happened to people is looked for only `with_names`."""

    def __init__(self, extract: Extract, *, with_names: bool) -> None:
        self.extract = extract
        self.registry = extract.view.registry
        self.counts: dict[Kind, int] = {kind: 0 for kind in get_args(Kind) if with_names or kind not in _OF_PEOPLE}
        self._duties = Duties(extract.view)
        self._summaries: dict[tuple[Kind, str, str | None], tuple[Event, int]] = {}
        """By kind, person and sheet: the first run's submission, and how many runs there are."""
        self._rules_used: set[object] = set()

    def write_json(self) -> Iterator[bytes]:
        """An `ExceptionsReport`, with each item on a line of its own so that a reader need not hold them all."""
        return chunked(self._pieces())

    def of_run(self, run: Run, bodies: Bodies) -> Iterator[ExceptionItem]:
        """The exceptions of one run, in the order in which they happened."""
        view = self.extract.view
        self._rules_used.add(run.sheet.ruleset)
        coverage = Coverage(self.registry, run, view.position, view.bodies)
        uses = [(outcome, waiver, waiver.grants(view.position)) for outcome, waiver in coverage.uses()]
        if uses:
            explained = (event for _, waiver, grants in uses for event in (waiver.requested, *grants))
            bodies = {**bodies, **view.bodies(content.slots_of(explained, "reason"))}
        for found in sorted(self._find(run, uses), key=lambda found: found[1].position):
            yield self._item(found, run, bodies)

    def of_no_run(self) -> Iterator[ExceptionItem]:
        """What comes after the last run: changes to rules, names and keys, and the summaries of the runs."""
        for versions in self.registry.sheets.values():
            for version in reversed(versions.values()):
                yield from self._of_version(version)
        yield from self._of_people()
        for (kind, person, sheet), (first, runs) in self._summaries.items():
            self.counts[kind] += 1
            detail = f"{_SUMMARIES[kind].format(plural(runs, 'run'))}; the first is {first.stream}"
            name = self.registry.name(person)
            yield ExceptionItem(kind, None, sheet, None, first.position, first.time, person, name, detail, None, runs)

    def _of_version(self, version: SheetVersion) -> Iterator[ExceptionItem]:
        """Acceptances of rules that a chosen run is under, or in the period: one with no run can lift all review."""
        view, chosen, slug = self.extract.view, self.extract.chosen, version.sheet.slug
        is_used = version.sheet.ruleset in self._rules_used
        is_chosen = "name_erased" in self.counts and chosen.slug in ("", slug)
        is_chosen &= chosen.within is None or covers(chosen.within, slug)
        for act in version.reviews:
            is_listed = act.position <= view.position and (is_used or (is_chosen and self._is_in_period(act)))
            if is_listed and act.decision == "accept":
                for kind, _, detail in chain(self._duties.of_acceptance(version, act), self._after_reset([act])):
                    item = self._item((kind, act, detail, act), None, view.bodies(content.slots_of([act], "reason")))
                    yield replace(item, sheet=version.name)

    def _of_people(self) -> Iterator[ExceptionItem]:
        """What happened to names and keys in the filter's period, whatever else it says."""
        view = self.extract.view
        for event in self.registry.history if "name_erased" in self.counts else ():
            if event.position <= view.position and self._is_in_period(event) and (found := self._of_person(event)):
                yield self._item(found, None, view.bodies(content.slots_of([event])))

    def _is_in_period(self, event: Event) -> bool:
        chosen = self.extract.chosen
        return misdating.in_period(self.registry.corrections, event.position, event.time, chosen.start, chosen.end)

    def _after_reset(self, acts: Iterable[Event]) -> Iterator[tuple[Kind, Event, str]]:
        for act in acts:
            if self.registry.keys_of(person_behind(act), act.position).resets:
                yield "after_key_reset", act, f"{deed(act)}, {assurance_of(self.registry, act).describe()}"

    def _of_person(self, event: Event) -> _Found | None:
        if not isinstance(event, PrincipalErased | PersonalKeysReset | PersonalKeyAdded):
            return None
        if event.principal in self.registry.outsiders:
            return None
        if isinstance(event, PrincipalErased):
            return "name_erased", event, f"erased the name of {event.principal}", event
        if isinstance(event, PersonalKeysReset):
            return "key_reset", event, f"reset the keys of {named(self.registry, event.principal)}", event
        grants = grants_of(self.registry)
        if event.signature or not grants.is_further(event):
            return None
        detail = f"enrolled {fingerprint(event.key)}, which no earlier key signed for, with a further credential"
        return "key_on_further_credential", event, f"{detail}: {next(grants.behind(event)).provenance()}", None

    def _pieces(self) -> Iterator[bytes]:
        extract = self.extract
        pinned = {"position": extract.view.position, "checkpoint": extract.checkpoint.note}
        yield opened({"filter": extract.chosen, "runs": extract.rows} | pinned)
        of_runs = (item for run, bodies in extract.runs(exception_slots) for item in self.of_run(run, bodies))
        yield from array_member("items", chain(of_runs, self.of_no_run()), b"\n")
        yield b',"counts":%b}\n' % encode(self.counts)

    def _item(self, found: _Found, run: Run | None, bodies: Bodies) -> ExceptionItem:
        kind, event, detail, explained = found
        self.counts[kind] += 1
        person = person_behind(event)
        reason = or_erased(content.text(bodies, explained, "reason"), explained, "reason") if explained else None
        run_id, sheet, target = cells_naming(run) if run else (None, None, None)
        name = self.registry.name(person)
        return ExceptionItem(kind, run_id, sheet, target, event.position, event.time, person, name, detail, reason)

    def _find(self, run: Run, uses: list[_Use]) -> Iterator[_Found]:
        assessment = assessment_of(run)
        if not run.decisions and (assessment.flags or run.submitted.blocked or run.superseded_by):
            self._summarise("failed_unreviewed", run.submitted.actor, run.sheet.slug, run)
        else:
            if not run.decisions:
                yield "never_reviewed", run.submitted, "submitted a run that nobody has decided on", None
            if (author := run.registration.registered.actor) in run.submitters:
                detail = f"submitted under version {run.sheet.version}, which {named(self.registry, author)} wrote"
                yield "own_rules", run.submitted, detail, None
        grants = {grant.position: grant for _, _, given in uses for grant in given}
        breaches = list(self._duties.breaches(run, grants.values()))
        yield from ((kind, event, detail, event) for kind, event, detail in breaches)
        if not breaches and (admin := self._duties.granter_of_both(run)):
            self._summarise("granted_both_sides", admin, None, run)
        for decision in run.decisions:
            for kind, detail in self._of_decision(run, decision):
                yield kind, decision, detail, decision
        for kind, act, detail in self._after_reset([*run.settlements, *run.decisions, *grants.values()]):
            yield kind, act, detail, act
        for outcome in _self_settled(run):
            yield "self_settled", outcome, f"settled {_pair(outcome)} as {_status(outcome)} on their own run", None
        for outcome, waiver, given in uses:
            asked = waiver.requested
            what = f"the risk of {_pair(outcome)}" if asked.kind == "accepted_risk" else _pair(outcome)
            verb = "accepted" if asked.kind == "accepted_risk" else "excused"
            detail = f"{verb} {what} by the waiver {waiver.id}, which {named(self.registry, asked.actor)} requested"
            yield "waiver", given[-1], f"{detail} until {date_of(asked.expires)}", asked
        for change in (change for change in run.corrections if not change.after.waiver):
            verb = "excused" if change.after.excused else "changed"
            detail = f"{verb} {_pair(change.after)} from {_status(change.before)} to {_status(change.after)}"
            yield "correction", change.after, detail, change.first
        for erasure in run.erasures:
            yield "run_erased", erasure, "erased the run's content", erasure

    def _of_decision(self, run: Run, decision: ApprovalRecorded) -> Iterator[tuple[Kind, str]]:
        if decision.on_behalf_of is not None:
            relay = named(self.registry, decision.actor)
            yield "relayed_decision", f"{DECIDED[decision.decision]}, as relayed by {relay}"
        if decision.decision == "withdraw":
            yield "withdrawal", "withdrew their decision"
        if decision.decision != "approve":
            return
        if run.is_interested(decision.person, decision.position):
            if decision.person in run.submitters:
                own = "their own run" if decision.person in run.senders else "a run of which they are an author"
            else:
                own = "after lifting another's flag"
            yield "self_approval", f"approved {own}"
        for caution in decision.despite:
            yield caution.kind, f"approved though {caution_text(caution)}"
        if tiers := Counter(flag.tier or run.sheet.by_id[flag.rule].tier for flag in _flags_at(run, decision.position)):
            mix = ", ".join(f"{tiers[tier]:,} {tier}" for tier in TIER_WEIGHTS if tiers[tier])
            yield "approval_over_flags", f"approved over {plural(tiers.total(), 'flag')} ({mix})"

    def _summarise(self, kind: Kind, person: str, sheet: str | None, run: Run) -> None:
        first, runs = self._summaries.get((kind, person, sheet), (run.submitted, 0))
        self._summaries[kind, person, sheet] = first, runs + 1


def _flags_at(run: Run, position: int) -> Iterator[Outcome]:
    """The flags that stood at a position. Whatever replaces a flag is a correction, so none is lost."""
    current = (run.outcomes[pair] for pair in assessment_of(run).flags)
    replaced = (change.before for change in run.corrections if change.after.position > position)
    return (flag for flag in chain(current, filter(is_flag, replaced)) if flag.position < position)


def _self_settled(run: Run) -> list[Outcome]:
    """Outcomes that took an approver, and that the submitter recorded, whether or not they still stand."""
    if run.position == run.submitted.end:
        return []
    recorded = chain(run.outcomes.values(), *(map(attrgetter(side), run.corrections) for side in ("before", "after")))
    return list({o.position: o for o in recorded if o.source == "approver" and o.actor in run.submitters}.values())


def _pair(outcome: Outcome) -> str:
    return f"rule {outcome.rule}" + (f" for {outcome.subject}" if outcome.subject else "")


def _status(outcome: Outcome) -> str:
    return outcome.status if outcome.evidence == "direct" else f"inferred {outcome.status}"
