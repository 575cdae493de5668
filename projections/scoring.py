"""Scoring: every figure that a sheet and its outcomes give.

Arithmetic is in fractions, thresholds apply to exact values, and a figure is rounded once, for display.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from fractions import Fraction
from functools import cached_property
from hashlib import sha256
from typing import Literal

import msgspec

from ledger.domain.run import Pair, Review
from sheets.model import Sheet, Tier
from sheets.outcomes import Facts, Status
from sheets.tally import RuleTally, Tally, tally_of
from sheets.tally import Verdict as Verdict

Result = Literal["clear", "problem", "cant_tell", "not_applicable"]
Display = Literal["readiness", "provisional", "insufficient_evidence"]

TIER_WEIGHTS: dict[Tier, int] = {"high": 5, "mid": 2, "low": 1}
CAP = Fraction(40)
FULL_COVERAGE, PROVISIONAL_COVERAGE = 80, 50


class RuleCounts(msgspec.Struct, frozen=True):
    """Rules that are not applicable are left out of `declared`."""

    declared: int
    satisfied: int
    undecided: int
    not_applicable: int


class Range(msgspec.Struct, frozen=True):
    """Readiness if every rule that cannot be told failed, and if every one passed."""

    low: float
    high: float


class Readiness(msgspec.Struct, frozen=True):
    """Weighted readiness. Show `text` to people: with insufficient evidence it hides the number."""

    value: float | None
    uncapped: float | None
    cap_reasons: list[str]
    coverage: float
    confidence: float | None
    display: Display
    text: str
    range: Range | None


class Assessment(msgspec.Struct, frozen=True, dict=True):
    """All that follows from the outcomes alone. It may be shared between runs, so nothing in it is ever changed.

    The figures cost little whatever the size of the run. The lists are made when they are first asked for.
    """

    if_approved: Verdict
    exact_score: Fraction | None
    score: float | None
    rules: RuleCounts
    counts: dict[Status, int]
    flag_count: int
    readiness: Readiness
    shown_readiness: Fraction | None
    """The exact readiness, unless the evidence is insufficient."""
    scope: bytes
    """A digest of the set of direct pairs."""
    sheet: Sheet
    by_rule: dict[str, RuleTally]
    unclear: dict[Pair, Tier | None]

    def verdict(self, review: Review) -> Verdict:
        """An approval can complete honey, and can do nothing else."""
        return "pending" if self.if_approved == "honey" and review != "approved" else self.if_approved

    @cached_property
    def flags(self) -> list[Pair]:
        """Ranked: by tier, then sheet order, then subject."""
        return [pair for tier in TIER_WEIGHTS for pair in self._in_order(self._pairs(tier))]

    @cached_property
    def undecided(self) -> list[Pair]:
        """In sheet order, then by subject."""
        silent = [(rule_id, "") for rule_id, rule in self.by_rule.items() if not rule.recorded]
        return self._in_order(self._pairs(None) + silent)

    @cached_property
    def risk_breakdown(self) -> dict[Tier, list[str]]:
        """The labels of the flagged rules, each under the tier of its worst flag."""
        risks: dict[Tier, list[str]] = {tier: [] for tier in TIER_WEIGHTS}
        for rule_id, rule in self.by_rule.items() if self.flag_count else ():
            if rule.failed:
                risks["high" if rule.high else "mid" if rule.mid else "low"].append(self.sheet.by_id[rule_id].label)
        return risks

    @cached_property
    def flagged_rules(self) -> list[str]:
        """The ids of the rules that have a flag, in sheet order."""
        return [rule_id for rule_id, rule in self.by_rule.items() if rule.failed] if self.flag_count else []

    @cached_property
    def results(self) -> dict[str, Result]:
        """What each rule comes to."""
        of_tally = {rule: _result(rule) for rule in set(self.by_rule.values())}
        return {rule_id: of_tally[rule] for rule_id, rule in self.by_rule.items()}

    def _pairs(self, tier: Tier | None) -> list[Pair]:
        return [pair for pair, found in self.unclear.items() if found == tier]

    def _in_order(self, pairs: list[Pair]) -> list[Pair]:
        places = {rule_id: place for place, rule_id in enumerate(self.by_rule)} if pairs else {}
        return sorted(pairs, key=lambda pair: (places[pair[0]], pair[1]))


class _Mean:
    """A weighted mean of ratios, as a percentage. Terms are pooled by denominator, since fractions are slow."""

    def __init__(self) -> None:
        self.weight = 0
        self._numerators: defaultdict[int, int] = defaultdict(int)

    def add(self, weight: int, numerator: int, denominator: int = 1) -> None:
        if denominator:
            self.weight += weight
            self._numerators[denominator] += weight * numerator

    def value(self) -> Fraction | None:
        if not self.weight:
            return None
        return sum((Fraction(100 * n, d * self.weight) for d, n in self._numerators.items()), Fraction())


def assess(sheet: Sheet, outcomes: Collection[Facts], *, incomplete: bool = False) -> Assessment:
    """Score the current outcomes of a run."""
    return assess_tally(tally_of(sheet, outcomes), incomplete=incomplete)


def assess_tally(tally: Tally, *, incomplete: bool = False) -> Assessment:
    """Score outcomes that have been counted, once for each tally."""
    if not tally.derived:
        tally.derived.append(_assess(tally))
    assessment: Assessment = tally.derived[0]
    if incomplete and assessment.if_approved != "propolis":
        # What a report left out could be of any tier.
        if not tally.derived[1:]:
            tally.derived.append(msgspec.structs.replace(assessment, if_approved="pending"))
        assessment = tally.derived[1]
    return assessment


def _assess(tally: Tally) -> Assessment:
    def total(of_rule: Callable[[RuleTally], int]) -> int:
        return sum(count * of_rule(rule) for rule, count in tally.alike.items())

    flags, applicable = total(lambda rule: rule.failed), total(lambda rule: rule.applies)
    undecided = total(lambda rule: rule.is_undecided)
    satisfied = total(lambda rule: rule.applies and not (rule.failed or rule.is_undecided))
    score = Fraction(100 * satisfied, applicable) if applicable else None
    readiness, shown = _readiness(tally)
    return Assessment(
        if_approved=tally.verdict(),
        exact_score=score,
        score=_as_float(score),
        rules=RuleCounts(applicable, satisfied, undecided, len(tally.rules) - applicable),
        counts={
            "pass": total(lambda rule: rule.passed + rule.inferred_pass),
            "fail": total(lambda rule: rule.failed + rule.inferred_fail),
            "not_applicable": total(lambda rule: rule.not_applicable),
            "not_evaluated": total(lambda rule: rule.unassessed - rule.error),
            "error": total(lambda rule: rule.error),
        },
        flag_count=flags,
        readiness=readiness,
        shown_readiness=shown,
        scope=sha256(b"%x" % tally.scope).digest()[:16],
        sheet=tally.sheet,
        by_rule=tally.rules,
        unclear=tally.unclear,
    )


def _result(rule: RuleTally) -> Result:
    if not rule.applies:
        return "not_applicable"
    if rule.failed:
        return "problem"
    return "clear" if rule.waiting_on_live == rule.inferred + rule.unassessed else "cant_tell"


def _cap_reasons(tally: Tally) -> list[str]:
    reasons: dict[str, None] = {}
    for rule in tally.sheet.rules if any(found.blocking for found in tally.alike) else ():
        found = tally.rules[rule.id]
        direct = found.failed + found.passed
        if rule.blocker and found.blocking and (rule.blocker.when != "all" or found.blocking == direct):
            reasons[rule.blocker.reason or rule.label] = None
    return list(reasons)


def _readiness(tally: Tally) -> tuple[Readiness, Fraction | None]:
    ready, coverage, confidence, low, high = _Mean(), _Mean(), _Mean(), _Mean(), _Mean()
    reasons, told = _cap_reasons(tally), False
    for rule, count in tally.alike.items():
        if not rule.applies:
            continue
        weight, direct = count * rule.weight, rule.failed + rule.passed
        ready.add(weight, rule.passed, direct)
        coverage.add(weight, direct, direct + rule.inferred + rule.unassessed)
        confidence.add(weight, direct, direct + rule.inferred)
        if _result(rule) == "cant_tell":
            low.add(weight, 0)
            high.add(weight, 1)
        else:
            clear, told = rule.passed + rule.waiting_on_live, True
            low.add(weight, clear, clear + rule.failed)
            high.add(weight, clear, clear + rule.failed)

    def capped(figure: Fraction | None) -> Fraction | None:
        return min(figure, CAP) if reasons and figure is not None else figure

    value, covered = capped(ready.value()), coverage.value() or Fraction()
    display: Display = "readiness" if covered >= FULL_COVERAGE else "provisional"
    if value is None or covered < PROVISIONAL_COVERAGE:
        display, text = "insufficient_evidence", "insufficient evidence"
    else:
        text = f"{int(value + Fraction(1, 2))}{' (provisional)' if display == 'provisional' else ''}"
    readiness = Readiness(
        value=_as_float(value),
        uncapped=_as_float(ready.value()),
        cap_reasons=reasons,
        coverage=float(covered),
        confidence=_as_float(confidence.value()),
        display=display,
        text=text,
        range=Range(float(capped(low.value()) or 0), float(capped(high.value()) or 0)) if told else None,
    )
    return readiness, None if display == "insufficient_evidence" else value


def _as_float(figure: Fraction | None) -> float | None:
    return None if figure is None else float(figure)
