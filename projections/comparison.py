"""Comparing two runs. A difference in figures is given only where both assessed the same things in the same way."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

import msgspec

from ledger.domain.run import Pair, Run
from projections.report import assessment_of
from sheets.language.versions import unchanged_rules
from sheets.model import Sheet

Reason = Literal["scoring_version", "ruleset", "subject_set"]

SCOPE_CHANGED = "assessment scope changed"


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
    unverified: list[RulePair]
    notes: list[str]


def scope_changes(old: Sheet, old_scope: bytes, new: Sheet, new_scope: bytes) -> list[Reason]:
    """Each way in which two runs are not comparable."""
    differs: dict[Reason, bool] = {
        "scoring_version": old.scoring_version != new.scoring_version,
        "ruleset": old.ruleset != new.ruleset,
        "subject_set": old_scope != new_scope,
    }
    return [reason for reason, holds in differs.items() if holds]


def compare(before: Run, after: Run, position: int) -> Comparison:
    """Compare two runs."""
    old, new = assessment_of(before), assessment_of(after)
    reasons = scope_changes(before.sheet, old.scope, after.sheet, new.scope)
    old_direct, new_direct = _direct(before), _direct(after)
    unchanged = unchanged_rules(before.sheet, after.sheet) if before.sheet is not after.sheet else before.sheet.by_id
    gone = [pair for pair in old.flags if new_direct.get(pair) != "fail"]
    resolved = {pair for pair in gone if pair in new_direct and pair[0] in unchanged}

    delta, notes = None, []
    if not reasons:
        same_undecided = set(old.undecided) == set(new.undecided)
        score = _difference(old.exact_score, new.exact_score) if same_undecided else None
        delta = Delta(_difference(old.shown_readiness, new.shown_readiness), score)
        if delta.readiness is None:
            notes.append("readiness has no delta, because a run has insufficient evidence")
        if not same_undecided:
            notes.append("the score has no delta, because different things are undecided")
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
        new=_pairs(pair for pair in new.flags if old_direct.get(pair) != "fail"),
        persisting=_pairs(pair for pair in new.flags if old_direct.get(pair) == "fail"),
        resolved=_pairs(pair for pair in gone if pair in resolved),
        unverified=_pairs(pair for pair in gone if pair not in resolved),
        notes=notes,
    )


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
