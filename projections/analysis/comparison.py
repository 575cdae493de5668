"""Comparing two runs. A difference in figures is given only where both assessed the same things in the same way."""

from collections.abc import Container, Iterable
from fractions import Fraction
from typing import Literal, get_args

import msgspec

from ledger.domain.content import BodyReader
from ledger.domain.events import RuleOutcomeRecorded
from ledger.domain.findings import RaisedFlag, counterparts, identity_slots, raised_flag
from ledger.domain.run import Pair, Run
from projections.report import assessment_of
from sheets.language.versions import unchanged_rules
from sheets.model import Sheet
from sheets.outcomes import is_flag

Reason = Literal["scoring_version", "ruleset", "subject_set"]

_Fate = Literal["resolved", "no_longer_reported", "lifted", "unverified"]

SCOPE_CHANGED = "assessment scope changed"
REVERSED = "the pair is reversed: the run that stands as before was submitted later, so what was fixed shows as new"


class RulePair(msgspec.Struct, frozen=True, gc=False):
    """A rule and a subject."""

    rule: str
    subject: str


class Delta(msgspec.Struct, frozen=True):
    """After minus before."""

    readiness: float | None
    score: float | None


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """What changed from one run to another, as both stood at `position`."""

    before: str
    after: str
    position: int
    comparable: bool
    message: str
    reasons: list[Reason]
    entered: list[RulePair]
    left: list[RulePair]
    delta: Delta | None
    new: list[RulePair]
    persisting: list[RulePair]
    resolved: list[RulePair]
    no_longer_reported: list[RulePair]
    lifted: list[RulePair]
    unverified: list[RulePair]
    cut_off: list[RulePair]
    """Tests that passed before and are missing now, where a failure may have stopped their runner."""
    notes: list[str]


def scope_changes(old: Sheet, old_scope: bytes, new: Sheet, new_scope: bytes) -> list[Reason]:
    """Each way in which two runs are not comparable."""
    differs: dict[Reason, bool] = {
        "scoring_version": old.scoring_version != new.scoring_version,
        "ruleset": old.ruleset != new.ruleset,
        "subject_set": old_scope != new_scope,
    }
    return [reason for reason, holds in differs.items() if holds]


def compare(before: Run, after: Run, position: int, read: BodyReader) -> Comparison:
    """Compare two runs."""
    old, new = assessment_of(before), assessment_of(after)
    reasons = scope_changes(before.sheet, old.scope, after.sheet, new.scope)
    old_direct, new_direct = _direct(before), _direct(after)
    unchanged = unchanged_rules(before.sheet, after.sheet) if before.sheet is not after.sheet else before.sheet.by_id
    earlier, later = _raised_flags(before, read), _raised_flags(after, read)
    same = counterparts(earlier, later)
    persisting = {pair for pair, found in later.items() if pair in same and earlier[same[pair]].covers(found)}
    remaining, aftermath = set(same.values()), _Aftermath(before, after, unchanged)
    fates = {pair: aftermath.fate(pair, earlier[pair]) for pair in old.flags if pair not in remaining}

    delta, notes = (None, []) if reasons else delta_between(before, after)
    if any(found.identities is None for found in (*earlier.values(), *later.values())):
        notes.insert(0, "a run was erased, so its findings cannot be told from new ones")
    if before.submitted.position > after.submitted.position:
        notes.insert(0, REVERSED)
    if before.submitted.target != after.submitted.target:
        notes.append("these runs have different targets, and scores across targets are not a ranking")
    return Comparison(
        before=before.id,
        after=after.id,
        position=position,
        comparable=not reasons,
        message=SCOPE_CHANGED if reasons else "the same things were assessed under the same rules",
        reasons=reasons,
        entered=_pairs(sorted(new_direct.keys() - old_direct.keys())),
        left=_pairs(sorted(old_direct.keys() - new_direct.keys())),
        delta=delta,
        new=_pairs(pair for pair in new.flags if pair not in persisting),
        persisting=_pairs(pair for pair in new.flags if pair in persisting),
        **{fate: _pairs(pair for pair in fates if fates[pair] == fate) for fate in get_args(_Fate)},
        cut_off=_pairs(_cut_off(before, after)),
        notes=notes,
    )


def delta_between(before: Run, after: Run) -> tuple[Delta, list[str]]:
    """How the figures moved between two runs of one scope, and why any of them has no delta."""
    old, new = assessment_of(before), assessment_of(after)
    if before.incomplete or after.incomplete:
        return Delta(None, None), ["the figures have no delta, because a run is incomplete"]
    if _lifted(after).intersection(old.flags).difference(new.flags):
        return Delta(None, None), ["the figures have no delta, because a flag was lifted, not fixed"]
    same_undecided = set(old.undecided) == set(new.undecided)
    score = _difference(old.exact_score, new.exact_score) if same_undecided else None
    delta, notes = Delta(_difference(old.shown_readiness, new.shown_readiness), score), []
    if delta.readiness is None:
        notes.append("readiness has no delta, because a run has insufficient evidence")
    if not same_undecided:
        notes.append("the score has no delta, because different things are undecided")
    return delta, notes


def _lifted(run: Run) -> set[Pair]:
    """Where a flag was corrected, or an approver's correction stands."""
    changes = {((change.after.rule, change.after.subject), is_flag(change.before)) for change in run.corrections}
    return {pair for pair, was_flag in changes if was_flag or run.outcomes[pair].source == "approver"}


class _Aftermath:
    """What the later run shows of each flag that it no longer has."""

    def __init__(self, before: Run, after: Run, unchanged: Container[str]) -> None:
        self._after, self._unchanged = after, unchanged
        self._lifted = _lifted(after)
        scanners = [{tool for report in run.reports for tool in report.scanners} for run in (before, after)]
        listed = any("subjects" in (report.content or ()) for report in after.reports)
        # Where the scanned files are listed, silence passes each, and so one with no outcome was not scanned.
        rescanned = scanners[0] and scanners[0] <= scanners[1] and not (after.incomplete or listed)
        self._scanned = {event.rule for event in after.outcomes.values() if rescanned and event.source == "file"}

    def fate(self, pair: Pair, flag: RaisedFlag) -> _Fate:
        outcome = self._after.outcomes.get(pair)
        if pair in self._lifted:
            return "lifted"
        if pair[0] not in self._unchanged:
            return "unverified"
        if outcome and (outcome.status, outcome.evidence) == ("pass", "direct"):
            return "resolved"
        counted = self._after.outcomes.get((pair[0], "")) if self._after.sheet.by_id[pair[0]].each else None
        if outcome is None and counted and (counted.status, counted.source) == ("pass", "engine"):
            # The passing items of a long list are only counted, so this one is either mended or gone.
            return "no_longer_reported"
        return "no_longer_reported" if outcome is None and flag.scanned and pair[0] in self._scanned else "unverified"


def _cut_off(before: Run, after: Run) -> list[Pair]:
    """A runner that stops at a failure leaves a tidy report, which ends on that failure or has fewer tests."""
    earlier, later = _as_reported(before), _as_reported(after)
    failed = {pair for pair, event in later.items() if is_flag(event) and not after.is_scanned(event)}
    rules = after.sheet.by_id
    tools = {rules[rule].tool for rule, _ in failed}
    gone, added = (
        [pair for pair in one if pair not in other and pair[0] in rules and rules[pair[0]].tool in tools]
        for one, other in ((earlier, later), (later, earlier))
    )
    ends_on_failure = not failed.isdisjoint(dict(later.keys()).items())
    return [pair for pair in gone if earlier[pair].status == "pass"] if ends_on_failure or gone[len(added) :] else []


def _as_reported(run: Run) -> dict[Pair, RuleOutcomeRecorded]:
    """What reports said of each subject, in their order, whoever has lifted or excused it since."""
    said = {pair: event for pair, event in run.outcomes.items() if pair[1]}
    said |= {(change.before.rule, change.before.subject): change.before for change in reversed(run.corrections)}
    return {pair: event for pair, event in said.items() if pair[1] and event.source == "file"}


def _raised_flags(run: Run, read: BodyReader) -> dict[Pair, RaisedFlag]:
    flags = assessment_of(run).flags
    bodies = read(identity_slots(run, flags))
    return {pair: raised_flag(run, pair, bodies) for pair in flags}


def _direct(run: Run) -> dict[Pair, str]:
    return {
        pair: outcome.status
        for pair, outcome in run.outcomes.items()
        if outcome.evidence == "direct" and outcome.status in ("pass", "fail")
    }


def _difference(old: Fraction | None, new: Fraction | None) -> float | None:
    return None if old is None or new is None else float(new - old)


def _pairs(pairs: Iterable[Pair]) -> list[RulePair]:
    return [RulePair(rule, subject) for rule, subject in pairs]
