"""Which waiver covers a finding. Gates, reports, the writer and the verifier all ask here.

Entries settle all of it but one thing, whether the occurrences are the same ones, since their identities are content.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from ledger.domain.content import Bodies, BodyReader
from ledger.domain.events import RuleOutcomeRecorded, WaivedFinding, WaiverKind
from ledger.domain.findings import RaisedFlag, identity_slots, raised_flag
from ledger.domain.registry import Registry
from ledger.domain.run import Pair, Run
from ledger.domain.subjects import portable
from ledger.domain.waiver import Moment, Waiver
from sheets.language.versions import unchanged_rules
from sheets.model import gravest
from sheets.outcomes import is_flag
from sheets.readers.names import UNLISTED, UNNAMED

_unchanged = lru_cache(256)(unchanged_rules)


def is_lasting(run: Run) -> bool:
    """Whether a finding of this run can be recognised in another."""
    return run.submitted.target is not None and run.sheet.scoring.weighs_results


def can_be_excused(run: Run, outcome: RuleOutcomeRecorded) -> bool:
    """Whether this is a tool's or a submitter's flag on a reported rule, or a test that a report names as skipped."""
    if run.sheet.by_id[outcome.rule].kind != "reported":
        return False
    if is_flag(outcome):
        return all(event.source in ("file", "submitter") for event in run.raisings((outcome.rule, outcome.subject)))
    named = bool(outcome.subject) and not outcome.subject.endswith((UNLISTED, UNNAMED))
    return named and (outcome.status, outcome.source) == ("not_evaluated", "file")


def finding_of(run: Run, pair: Pair) -> WaivedFinding:
    """What the entries say of a flag or a skip."""
    events = run.raisings(pair)
    failed = {name for event in events for name, result in (event.subchecks or {}).items() if result == "fail"}
    return WaivedFinding(
        tier=run.tally.unclear[pair],
        occurrences=max(event.occurrences for event in events),
        blocker=any(event.blocker for event in events),
        missing_input=any(event.missing_input for event in events),
        subchecks=tuple(sorted(failed)),
    )


class Coverage:
    """The waivers of one run's flags and skips, as the log stood at a position.

    Identities are read once, when they are first needed, for `pairs` or else for all.
    """

    def __init__(
        self, registry: Registry, run: Run, position: int, read: BodyReader = lambda _: {}, pairs: Sequence[Pair] = ()
    ) -> None:
        self._registry, self._run, self._position, self._read, self._pairs = registry, run, position, read, pairs

    def candidates(self, pair: Pair, kind: WaiverKind) -> list[Waiver]:
        """Those that cover a pair as far as entries show. The one that lasts longest is first.

        They may have ended since the outcome was recorded; one that had ended before then has nothing to do with it.
        """
        outcome = self._run.outcomes[pair]
        found = [
            waiver
            for waiver in self.placed_at(pair)
            if waiver.requested.kind == kind
            and waiver.requested.expires > outcome.time
            and not waiver.is_revoked(outcome.position)
            and self.granters(waiver)
            and self._fits(waiver, pair)
        ]
        return sorted(found, key=lambda one: (not one.is_revoked(self._position), one.requested.expires), reverse=True)

    def covering(self, pair: Pair, kind: WaiverKind) -> Waiver | None:
        """The first of them whose occurrences are the same ones."""
        return next((waiver for waiver in self.candidates(pair, kind) if self.is_same(waiver, pair)), None)

    def in_force(self, pair: Pair, kind: WaiverKind, time: str) -> Waiver | None:
        """The same, unless it had ended by a time."""
        waiver = self.covering(pair, kind)
        return waiver if waiver and waiver.state(Moment(self._position, time)) == "in_force" else None

    def is_same(self, waiver: Waiver, pair: Pair) -> bool:
        """Whether a pair has no occurrence but those that were waived."""
        run, asked = self._run, waiver.requested
        if asked.finding.tier is None:
            return True
        if run.id == asked.run and pair[1] == asked.subject and run.raisings(pair)[-1].position < asked.position:
            return True
        return RaisedFlag(asked.finding.tier, waiver.identities).covers(raised_flag(run, pair, self._bodies))

    def granters(self, waiver: Waiver) -> tuple[str, ...]:
        """Those whose grants count for the run, if they make the quorum. Nobody's counts for their own work."""
        approval, own = self._run.sheet.approval, self._run.submitters
        counted = tuple(g.actor for g in waiver.grants(self._position) if approval.allow_self or g.actor not in own)
        return counted if len(counted) >= max(approval.quorum, waiver.requested.quorum) else ()

    def placed_at(self, pair: Pair) -> list[Waiver]:
        """Every waiver of this rule and file, for the run's sheet and target, whatever it covers."""
        submitted, registry = self._run.submitted, self._registry
        ids = registry.waiver_ids.get((submitted.sheet, submitted.target, pair[0], portable(pair[1])), ())
        return [registry.waivers[name] for name in ids]

    def uses(self) -> Iterator[tuple[RuleOutcomeRecorded, Waiver]]:
        """Each flag or skip that a waiver excused, and each flag that one accepts or did accept."""
        if not self._registry.waivers:
            return
        for change in self._run.corrections:
            if change.after.waiver:
                yield change.before, self._registry.waivers[change.after.waiver.id]
        for pair, tier in self._run.tally.unclear.items():
            if tier and (waiver := self.covering(pair, "accepted_risk")):
                yield self._run.outcomes[pair], waiver

    def related(self) -> list[Waiver]:
        """The waivers that the run rests on, and those that were requested for its findings, oldest first."""
        found = {waiver.id: waiver for _, waiver in self.uses()}
        found |= {waiver.id: waiver for waiver in self._registry.waivers_of(self._run.id)}
        asked = (waiver for waiver in found.values() if waiver.requested.position <= self._position)
        return sorted(asked, key=lambda waiver: waiver.requested.position)

    def _fits(self, waiver: Waiver, pair: Pair) -> bool:
        run, asked = self._run, waiver.requested
        if run.submitted.scoring_version != asked.scoring_version:
            return False
        if run.id != asked.run and not (is_lasting(run) and _can_recur(run.raisings(pair))):
            return False
        # In another checkout folder only a file's name is left to go by, so no other file may share it.
        if asked.subject != pair[1] and not (
            run.is_scanned(run.raisings(pair)[0]) and self._namesakes[pair[0], portable(pair[1])] == 1
        ):
            return False
        judged_by = self._registry.sheets[asked.sheet][asked.sheet_version].under(asked.scoring_version)
        return _is_within(finding_of(run, pair), asked.finding) and asked.rule in _unchanged(judged_by, run.sheet)

    @cached_property
    def _namesakes(self) -> Counter[Pair]:
        lifted = {(change.before.rule, change.before.subject) for change in self._run.corrections}
        return Counter((rule, portable(subject)) for rule, subject in self._run.tally.unclear.keys() | lifted)

    @cached_property
    def _bodies(self) -> Bodies:
        return self._read(identity_slots(self._run, filter(self.placed_at, self._pairs or self._run.tally.unclear)))


def _can_recur(raisings: Sequence[RuleOutcomeRecorded]) -> bool:
    """An approver's flag is a judgement of its own run, unless a detail is all that it is known by."""
    judged = [event for event in raisings if event.source == "approver"]
    return not judged or all("detail" in (event.content or ()) and event.source != "file" for event in raisings)


def _is_within(found: WaivedFinding, waived: WaivedFinding) -> bool:
    if found.tier is None or waived.tier is None:
        return found.tier == waived.tier
    return (
        gravest(waived.tier, found.tier) == waived.tier
        and found.occurrences <= waived.occurrences
        and found.blocker <= waived.blocker
        and found.missing_input == waived.missing_input
        and set(found.subchecks) <= set(waived.subchecks)
    )
