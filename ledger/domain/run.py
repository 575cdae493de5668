"""A run: the state that its events fold to."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Literal, Self, cast

import msgspec

from ledger.domain.events import (
    ApprovalRecorded,
    Event,
    ReportAdded,
    ReportEvent,
    RuleOutcomeRecorded,
    RunErased,
    RunSubmitted,
    RunSuperseded,
    check_known,
    commands_of,
)
from ledger.domain.registration import SheetVersion
from ledger.domain.registry import Registry
from ledger.domain.volume import volume_of
from ledger.errors import Unproven
from ledger.tlog.merkle import HASH_BYTES
from sheets.model import Rule, gravest
from sheets.outcomes import OPEN, Facts, is_blocking, is_flag, joined
from sheets.tally import Tally, tally_of

Review = Literal["awaiting", "approved", "rejected", "escalated"]
Pair = tuple[str, str]
"""A rule and a subject."""

_NO_SCANS = frozenset[int]()


class Correction(msgspec.Struct, frozen=True, gc=False):
    """A changed pass, fail or not_applicable, or an excuse. The reason is in `first`, its command's first event."""

    before: RuleOutcomeRecorded
    after: RuleOutcomeRecorded
    first: Event


class Run:
    """Once a run is shared it is never changed: change a `copy()`."""

    def __init__(self, submitted: RunSubmitted, registration: SheetVersion) -> None:
        self.id = submitted.stream
        self.submitted = submitted
        self.registration = registration
        self.sheet = registration.under(submitted.scoring_version)
        self.last: Event = submitted
        self.outcomes: dict[Pair, RuleOutcomeRecorded] = {}
        self.recorded: Sequence[RuleOutcomeRecorded] = ()
        """What stood of the outcomes that were recorded last."""
        self.corrections: list[Correction] = []
        self.noted: tuple[Sequence[RuleOutcomeRecorded], ...] = ()
        """The commands that gave a reason for outcomes, other than for corrections alone. It is in the first event."""
        self.raisers: dict[Pair, str] = {}
        """Who first raised a flag, where someone has recorded it again since."""
        self.repeated: dict[Pair, tuple[RuleOutcomeRecorded, ...]] = {}
        """Every event behind a flag that was raised more than once."""
        self.reports: tuple[ReportEvent, ...] = (submitted,) if submitted.reader else ()
        """The events that hold tools' reports."""
        self._scans = _scans_among(self.reports) if self.reports else _NO_SCANS
        self.incomplete = submitted.incomplete
        """Why the first of them that is not whole is not. Nothing mends that."""
        self.joiners: dict[str, int] = {}
        """Those who became submitters by adding a report, with their owners, and where they did."""
        self.lifters: dict[str, int] = {}
        """Those who lifted a flag that another had raised, and where they first did."""
        self.sendings: tuple[Event, ...] = (submitted,)
        """The first event of each command from the submitting side."""
        self.settlements: tuple[Event, ...] = ()
        """The first event of each command in which an approver recorded anything but flags."""
        self.decisions: tuple[ApprovalRecorded, ...] = ()
        self.review: Review = "awaiting"
        """Where the people stand."""
        self.erasures: tuple[RunErased, ...] = ()
        self.superseded_by: str | None = None
        self._shares = False
        """Whether a copy has the same outcomes, corrections and raisers. They are copied when they change."""
        self._counted: list[Tally] = []
        """The tally, once it has been asked for. Copies share this list until their outcomes change."""
        self.basis = registration.leaf
        """What a decision is bound to. Each command with a submission or outcomes makes it SHA-256(basis ‖ leaves)."""

    def copy(self) -> Self:
        """A run that can be changed without touching this one."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        self._shares = twin._shares = True
        return twin

    def apply(self, events: Sequence[Event], leaves: bytes) -> None:
        """Fold in whole commands, given with their leaf hashes end to end."""
        start = 0
        while start < len(events):
            event, stop = events[start], start + 1
            if type(event) is RuleOutcomeRecorded or event is self.submitted or type(event) is ReportAdded:
                stop += max(event.end - event.position, 0)
                self._record(event, cast("Sequence[RuleOutcomeRecorded]", events[start:stop]))
                self.basis = sha256(self.basis + leaves[start * HASH_BYTES : stop * HASH_BYTES]).digest()
            elif type(event) is ApprovalRecorded:
                self.decisions += (event,)
            elif type(event) is RunSuperseded:
                self.superseded_by = event.by
            elif type(event) is RunErased:
                self.erasures += (event,)
            else:
                raise Unproven(f"a {type(event).__name__} has no place in a run", f"position {event.position}")
            start = stop
        self.last = events[-1]
        if self.decisions:
            self.review = self.review_under(self.sheet.approval.quorum)

    @property
    def version(self) -> int:
        """How many events the run has."""
        return self.last.version

    @property
    def position(self) -> int:
        """Where the run's latest command ends."""
        return self.last.end

    @property
    def senders(self) -> tuple[str | None, ...]:
        """Whose run it is, to read, to add to and to supersede: whoever sent it or a report, and their owners."""
        return self.submitted.actor, self.submitted.owner, *self.joiners

    @property
    def submitters(self) -> tuple[str | None, ...]:
        """Who counts as the submitter in the separation of duties: the senders, and the authors."""
        return self.senders + self.submitted.authors

    @property
    def tally(self) -> Tally:
        """The current outcomes, counted."""
        if not self._counted:
            self._counted.append(tally_of(self.sheet, self.outcomes.values()))
        return self._counted[0]

    @cached_property
    def volume(self) -> int:
        """The bytes of text in all the outcomes ever recorded. It is first counted when a later command adds to it."""
        return volume_of(self.sheet, self.outcomes.values())

    @property
    def has_report(self) -> bool:
        """Whether the run came from a tool's report."""
        return bool(self.reports)

    def raisings(self, pair: Pair) -> tuple[RuleOutcomeRecorded, ...]:
        """The events behind a flag."""
        return self.repeated.get(pair) or (self.outcomes[pair],)

    def is_scanned(self, event: RuleOutcomeRecorded) -> bool:
        """Whether a flag is a scanner's, whose subject is a file and whose occurrences are known by their code."""
        return event.source == "file" and event.end in self._scans and "identities" in (event.content or ())

    def switched_off(self) -> list[RuleOutcomeRecorded]:
        """The engine's outcomes for reported rules whose `when` does not hold."""
        guarded = (
            self.outcomes.get((rule.id, "")) for rule in self.sheet.rules if rule.when and rule.kind == "reported"
        )
        return [found for found in guarded if found and found.source == "engine" and found.status not in OPEN]

    def is_interested(self, person: str, at: int) -> bool:
        """Whether an approval by this person at this position is a self-approval."""
        joined_later = self.joiners.get(person, at) > at and person not in self.submitted.authors
        return (person in self.submitters and not joined_later) or self.lifters.get(person, at) < at

    def part_played(self, person: str) -> str:
        """What a person who is interested in the run did, in words that `a run` can follow."""
        if person in self.senders:
            return "submitted"
        return "is an author of" if person in self.submitters else "lifted another's flag on"

    def standing(self) -> list[ApprovalRecorded]:
        """The decisions that count: each person's latest, unless it is a withdrawal or approved an earlier basis."""
        latest = {decision.person: decision for decision in self.decisions}
        return [
            decision
            for decision in latest.values()
            if decision.decision != "withdraw" and (decision.decision != "approve" or decision.basis == self.basis)
        ]

    def approvals(self) -> list[ApprovalRecorded]:
        """The approvals that count towards the quorum."""
        return [decision for decision in self.standing() if decision.decision == "approve"]

    def count_with(self, outcomes: Sequence[RuleOutcomeRecorded]) -> int:
        """How many outcomes the run would have once these were recorded."""
        return len(self.outcomes) + sum((outcome.rule, outcome.subject) not in self.outcomes for outcome in outcomes)

    def open_checklist(self) -> list[Rule]:
        """The checklist rules that nobody has settled."""
        return [
            rule
            for rule in self.sheet.checklist
            if (found := self.outcomes.get((rule.id, ""))) is None or found.status in OPEN
        ]

    def people(self) -> set[str]:
        """Every principal that the run's report names."""
        people = {event.actor for event in (*self.outcomes.values(), *self.erasures)}
        people.update(filter(None, self.submitters))
        for change in self.corrections:
            people.update((change.before.actor, *(change.after.waiver.granters if change.after.waiver else ())))
        for decision in self.decisions:
            people.update((decision.actor, decision.person))
        return people

    def review_under(self, quorum: int) -> Review:
        """Where the people would stand if this many had to approve."""
        decisions = [decision.decision for decision in self.standing()]
        if "reject" in decisions:
            return "rejected"
        if decisions.count("approve") >= quorum:
            return "approved"
        return "escalated" if "escalate" in decisions else "awaiting"

    def _record(self, first: Event, command: Sequence[RuleOutcomeRecorded]) -> None:
        counted, self._counted = self._counted, []
        if first is self.submitted:
            self.recorded = self._take_reports(command[1:]) if self.reports else command[1:]
            self.outcomes = {(event.rule, event.subject): event for event in self.recorded}
            return
        self.volume += volume_of(self.sheet, command)
        if self._shares:
            self.outcomes, self.corrections, self.raisers = (
                self.outcomes.copy(),
                self.corrections[:],
                self.raisers.copy(),
            )
            self._shares = False
        from_reports = type(first) is ReportAdded
        command = self._standing(self._take_reports(command) if from_reports else command, from_reports)
        if from_reports or any(event.source == "submitter" for event in command):
            self.sendings += (first,)
        if any(event.source == "approver" and not is_flag(event) for event in command):
            self.settlements += (first,)
        if counted:
            latest = {(event.rule, event.subject): event for event in command}
            replaced = [self.outcomes[pair] for pair in latest if pair in self.outcomes]
            self._counted.append(counted[0].changed(replaced, latest.values()))
        corrected, self.recorded = len(self.corrections), command
        for event in command:
            if (before := self.outcomes.get((event.rule, event.subject))) and not from_reports:
                self._note_change(before, event, first)
            elif event.excused:
                self.corrections.append(Correction(self._silence(event), event, first))
            self.outcomes[event.rule, event.subject] = event
        if "reason" in (first.content or ()) and len(self.corrections) - corrected < len(command):
            self.noted += (command,)

    def _take_reports(self, events: Sequence[Event]) -> Sequence[RuleOutcomeRecorded]:
        """Note the reports that these events start with, and give the outcomes after them."""
        added = tuple(event for event in events if type(event) is ReportAdded)
        if added:
            self.reports += added
            self._scans |= _scans_among(added)
            self.incomplete = self.incomplete or next((event.incomplete for event in added if event.incomplete), None)
            senders = filter(None, (added[0].actor, added[0].owner))
            self.joiners = {new: added[0].position for new in senders if new not in self.senders} | self.joiners
        return cast("Sequence[RuleOutcomeRecorded]", events[len(added) :])

    def _standing(self, outcomes: Sequence[RuleOutcomeRecorded], from_reports: bool) -> list[RuleOutcomeRecorded]:
        """What a later command's outcomes come to. A flag that is raised again loses no tier and no occurrence."""
        self.repeated, standing = self.repeated.copy(), []
        for event in outcomes:
            pair = event.rule, event.subject
            if not (from_reports or is_flag(event)):
                self.repeated.pop(pair, None)
            elif before := self.outcomes.get(pair):
                if is_flag(before) and is_flag(event):
                    self.repeated[pair] = (*self.raisings(pair), event)
                if from_reports:
                    event = joined(self.sheet.by_id[event.rule], before, event)
                elif is_flag(before) and before.tier and before.source != "engine":
                    event = msgspec.structs.replace(event, tier=gravest(before.tier, event.tier))
            standing.append(event)
        return standing

    def _silence(self, after: RuleOutcomeRecorded) -> RuleOutcomeRecorded:
        """What a report's having no outcome amounts to."""
        return RuleOutcomeRecorded(
            actor=self.submitted.actor,
            rule=after.rule,
            subject=after.subject,
            status="not_evaluated",
            evidence="direct",
            source="implied",
        )

    def _note_change(self, before: RuleOutcomeRecorded, after: RuleOutcomeRecorded, first: Event) -> None:
        if before.status not in OPEN or after.excused:
            self.corrections.append(Correction(before, after, first))
        if after.waiver:
            self.raisers.pop((before.rule, before.subject), None)
        elif is_flag(before):
            pair = before.rule, before.subject
            raiser = self.raisers.pop(pair, before.actor)
            if is_flag(after):
                self.raisers[pair] = raiser
            if raiser != after.actor and lifts(self.sheet.by_id[after.rule], before, after):
                self.lifters = {after.actor: after.position} | self.lifters


def _scans_among(reports: Sequence[ReportEvent]) -> frozenset[int]:
    """Where the commands end that hold a scanner's report."""
    return frozenset([report.end for report in reports if (report.reader or "").startswith("sarif/")])


RunFinder = Callable[[str], Run | None]
"""A run as it stood before the event in question. Evidence of part of a ledger may not have it."""


def lifts(rule: Rule, before: Facts | None, after: Facts) -> bool:
    """Whether a change takes away a flag, or the readiness cap that came with it."""
    if before is None or not is_flag(before):
        return False
    return not is_flag(after) or (is_blocking(rule, before) and not is_blocking(rule, after))


def fold(registry: Registry, run: Run | None, events: Sequence[Event], leaves: bytes) -> Run:
    """The run after these events, which start it if there is none yet. The run that was given stays as it is."""
    check_known(events)
    if run is not None:
        run = run.copy()
    elif type(submitted := events[0]) is RunSubmitted:
        run = Run(submitted, registry.sheet_of(submitted))
    else:
        raise Unproven("a run does not start with its submission", f"position {submitted.position}")
    run.apply(events, leaves)
    return run


def fold_until(registry: Registry, events: Sequence[Event], leaves: bytes, at: int) -> Run | None:
    """The run as it stood at a position, if it had been submitted by then."""
    if events and events[-1].end <= at:
        return fold(registry, None, events, leaves)
    count = bisect_right(events, at, key=lambda event: event.end)
    return fold(registry, None, events[:count], leaves) if count else None


def each_state(registry: Registry, events: Sequence[Event], leaves: bytes) -> Iterator[Run]:
    """The run after each of its commands. It is one object that moves on, so copy what must stay."""
    run, done = None, 0
    for command in commands_of(events):
        own = leaves[done : (done := done + len(command) * HASH_BYTES)]
        if run is None:
            run = fold(registry, None, command, own)
        else:
            run.apply(command, own)
        yield run
