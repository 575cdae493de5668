"""Which waiver covers a finding. Gates, reports, the writer and the verifier all ask here.

Entries settle all of it but one thing, whether the occurrences are the same ones, since their identities are content.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from ledger.domain.content import SALT_BYTES, Bodies, BodyReader, slot
from ledger.domain.events import RuleOutcomeRecorded, WaivedFinding, WaiverKind
from ledger.domain.findings import are_among, identities_of, identity_slots
from ledger.domain.registry import Registry
from ledger.domain.run import Pair, Run
from ledger.domain.subjects import portable
from ledger.domain.waiver import Terms, Waiver
from sheets.language.versions import unchanged_rules
from sheets.model import gravest
from sheets.outcomes import is_flag
from sheets.readers.names import UNLISTED, UNNAMED

_EXCUSABLE = frozenset({"file", "submitter"})
_unchanged = lru_cache(256)(unchanged_rules)


def is_lasting(run: Run) -> bool:
    """Whether a finding of this run can be recognised in another."""
    return run.submitted.target is not None and run.sheet.scoring.weighs_results


def can_be_excused(run: Run, outcome: RuleOutcomeRecorded) -> bool:
    """Whether this is a tool's or a submitter's flag on a reported rule, or a test that a report names as skipped."""
    if run.sheet.by_id[outcome.rule].kind != "reported":
        return False
    if is_flag(outcome):
        repeated = run.repeated.get((outcome.rule, outcome.subject))
        return all(event.source in _EXCUSABLE for event in repeated) if repeated else outcome.source in _EXCUSABLE
    named = bool(outcome.subject) and not outcome.subject.endswith((UNLISTED, UNNAMED))
    return named and (outcome.status, outcome.source) == ("not_evaluated", "file")


def finding_of(run: Run, pair: Pair) -> WaivedFinding:
    """What the entries say of a flag or a skip."""
    events = run.raisings(pair)
    failed = {name for event in events for name in _failed(event)}
    return WaivedFinding(
        tier=run.tally.unclear[pair],
        occurrences=max(event.occurrences for event in events),
        blocker=any(event.blocker for event in events),
        missing_input=any(event.missing_input for event in events),
        subchecks=tuple(sorted(failed)),
    )


class Coverage:
    """The waivers of one run's flags and skips, as the log stood at a position.

    A submission asks about each of its findings, so what they have in common is worked out once.
    """

    def __init__(self, registry: Registry, run: Run, position: int, bodies: Bodies | BodyReader | None = None) -> None:
        self._registry, self._run, self._position, self._bodies = registry, run, position, bodies or {}
        self._sheet, self._target, self._is_lasting = run.submitted.sheet, run.submitted.target, is_lasting(run)
        self._granters: dict[Terms, tuple[str, ...]] = {}

    def candidates(self, pairs: Iterable[Pair], kind: WaiverKind) -> list[tuple[Pair, Waiver]]:
        """Each pair with each waiver that fits it."""
        waivers = self._registry.waivers
        return [
            (pair, waiver)
            for pair in pairs
            for name in self.ids_at(pair)
            if (waiver := waivers[name]).requested.kind == kind and self.fits(waiver, pair)
        ]

    def covering(self, pairs: Iterable[Pair], kind: WaiverKind) -> dict[Pair, Waiver]:
        """For each pair that has one, the waiver that covers it."""
        return self.choose(self.candidates(pairs, kind))

    def choose(self, candidates: list[tuple[Pair, Waiver]]) -> dict[Pair, Waiver]:
        """Of each pair's candidates, the one of the same occurrences that lasts longest."""
        bodies, found = self._bodies, dict[Pair, Waiver]()
        if callable(bodies):
            bodies = bodies(identity_slots(self._run, dict(candidates))) if candidates else {}
        for pair, waiver in candidates:
            if self.is_same(waiver, pair, bodies):
                found[pair] = max(found[pair], waiver, key=self._endurance) if pair in found else waiver
        return found

    def fits(self, waiver: Waiver, pair: Pair) -> bool:
        """Whether entries show that a waiver which is placed at a pair covers it.

        It may have ended since the outcome was recorded; one that had ended before then has nothing to do with it.
        """
        run, asked = self._run, waiver.requested
        outcome, waived, is_own = run.outcomes[pair], asked.finding, asked.run == run.id
        if asked.expires <= outcome.time or (waiver.revoked and waiver.is_revoked(outcome.position)):
            return False
        if not (is_own or self._is_lasting) or not self.granters(waiver):
            return False
        raisings = run.repeated.get(pair) or (outcome,)
        tier = (outcome.tier or run.sheet.by_id[pair[0]].tier) if is_flag(outcome) else None
        # In another checkout folder only a file's name is left to go by, so no other file may share it.
        if asked.subject != pair[1] and not (
            run.is_scanned(raisings[0]) and self._namesakes[pair[0], portable(pair[1])] == 1
        ):
            return False
        if tier is None or waived.tier is None:
            return tier == waived.tier
        for flag in raisings:
            if (
                flag.occurrences > waived.occurrences
                or flag.blocker > waived.blocker
                or flag.missing_input != waived.missing_input
                or (flag.subchecks and not _failed(flag) <= set(waived.subchecks))
                or (flag.source == "approver" and not is_own and _is_judged(raisings))
            ):
                return False
        return tier == waived.tier or gravest(waived.tier, tier) == waived.tier

    def is_same(self, waiver: Waiver, pair: Pair, bodies: Bodies) -> bool:
        """Whether a pair has no occurrence but those that were waived."""
        run, asked = self._run, waiver.requested
        stored = None if pair in run.repeated else bodies.get(slot(run.outcomes[pair], "identities"))
        if stored and stored[SALT_BYTES:] == waiver.listed:
            return True
        if run.id == asked.run and pair[1] == asked.subject and run.raisings(pair)[-1].position < asked.position:
            return True
        return are_among(identities_of(run, pair, bodies), waiver.identities)

    def granters(self, waiver: Waiver) -> tuple[str, ...]:
        """Those whose grants count for the run, if they make the quorum and the rule is still the one that they saw."""
        terms = waiver.terms if waiver.decided <= self._position else waiver.terms_at(self._position)
        if (found := self._granters.get(terms)) is None:
            found = self._granters[terms] = self._counted(terms)
        return found

    def placed_at(self, pair: Pair) -> list[Waiver]:
        """Every waiver of this rule and file, for the run's sheet and target, whatever it covers."""
        return [self._registry.waivers[name] for name in self.ids_at(pair)]

    def ids_at(self, pair: Pair) -> tuple[str, ...]:
        """Their ids."""
        return self._registry.waiver_ids.get((self._sheet, self._target, pair[0], portable(pair[1])), ())

    def uses(self) -> Iterator[tuple[RuleOutcomeRecorded, Waiver]]:
        """Each flag or skip that a waiver excused, and each flag that one accepts or did accept."""
        if not self._registry.waivers:
            return
        for change in self._run.corrections:
            if change.after.waiver:
                yield change.before, self._registry.waivers[change.after.waiver.id]
        flags = [pair for pair, tier in self._run.tally.unclear.items() if tier]
        for pair, waiver in self.covering(flags, "accepted_risk").items():
            yield self._run.outcomes[pair], waiver

    def related(self) -> list[Waiver]:
        """The waivers that the run rests on, and those that were requested for its findings, oldest first."""
        found = {waiver.id: waiver for _, waiver in self.uses()}
        found |= {waiver.id: waiver for waiver in self._registry.waivers_of(self._run.id)}
        asked = (waiver for waiver in found.values() if waiver.requested.position <= self._position)
        return sorted(asked, key=lambda waiver: waiver.requested.position)

    def _counted(self, terms: Terms) -> tuple[str, ...]:
        """Nobody's grant counts for their own work."""
        run, approval = self._run, self._run.sheet.approval
        if terms.scoring_version != run.submitted.scoring_version:
            return ()
        judged_by = self._registry.sheets[self._sheet][terms.sheet_version].under(terms.scoring_version)
        counted = tuple(person for person in terms.granters if approval.allow_self or person not in run.submitters)
        holds = len(counted) >= max(approval.quorum, terms.quorum) and terms.rule in _unchanged(judged_by, run.sheet)
        return counted if holds else ()

    def _endurance(self, waiver: Waiver) -> tuple[bool, str]:
        return not waiver.is_revoked(self._position), waiver.requested.expires

    @cached_property
    def _namesakes(self) -> Counter[Pair]:
        lifted = {(change.before.rule, change.before.subject) for change in self._run.corrections}
        return Counter((rule, portable(subject)) for rule, subject in self._run.tally.unclear.keys() | lifted)


def _is_judged(raisings: Sequence[RuleOutcomeRecorded]) -> bool:
    """An approver's flag is a judgement of its own run, unless a detail is all that it is known by."""
    return any("detail" not in (event.content or ()) or event.source == "file" for event in raisings)


def _failed(flag: RuleOutcomeRecorded) -> set[str]:
    return {name for name, result in (flag.subchecks or {}).items() if result == "fail"}
