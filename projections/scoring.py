"""Scoring, version 1: every figure that a sheet and its outcomes give. Its behaviour is frozen.

Arithmetic is in fractions, thresholds apply to exact values, and a figure is rounded once, for display.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from fractions import Fraction
from hashlib import sha256
from typing import Literal, get_args

import msgspec

from ledger.domain.run import Pair, Review
from sheets.model import Rule, Sheet, Tier
from sheets.outcomes import OPEN, Facts, Status, facts, is_blocking

Verdict = Literal["honey", "jelly", "propolis", "pending"]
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


class Assessment(msgspec.Struct, frozen=True):
    """All that follows from the outcomes alone. It may be shared between runs, so nothing in it is ever changed."""

    if_approved: Verdict
    exact_score: Fraction | None
    score: float | None
    rules: RuleCounts
    counts: dict[Status, int]
    flags: list[Pair]
    """Ranked: by tier, then sheet order, then subject."""
    undecided: list[Pair]
    risk_breakdown: dict[Tier, list[str]]
    results: dict[str, Result]
    readiness: Readiness
    shown_readiness: Fraction | None
    """The exact readiness, unless the evidence is insufficient."""
    scope: bytes
    """A digest of the set of direct pairs."""

    def verdict(self, review: Review) -> Verdict:
        """An approval can complete honey, and can do nothing else."""
        return "pending" if self.if_approved == "honey" and review != "approved" else self.if_approved


class _Tally:
    """The subjects of one rule, sorted by what is known of them."""

    __slots__ = ("blocking", "flags", "inferred", "passed", "unassessed", "waiting_on_live")

    def __init__(self, rule: Rule, outcomes: list[Facts]) -> None:
        self.passed: list[str] = []
        self.flags: list[Facts] = []
        self.inferred: list[str] = []
        self.unassessed: list[str] = [] if outcomes else [""]
        self.waiting_on_live = 0
        for outcome in outcomes:
            if outcome.status in OPEN:
                self.unassessed.append(outcome.subject)
                self.waiting_on_live += bool(outcome.subchecks) and _only_live_is_unrun(rule, outcome)
            elif outcome.status == "not_applicable":
                continue
            elif outcome.evidence == "inferred":
                self.inferred.append(outcome.subject)
            elif outcome.status == "pass":
                self.passed.append(outcome.subject)
            else:
                self.flags.append(outcome)
        self.blocking = sum(is_blocking(rule, flag) for flag in self.flags) if rule.blocker else 0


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


_known: dict[tuple[Sheet, bytes], Assessment] = {}
_encode = msgspec.msgpack.Encoder().encode


def assess(sheet: Sheet, outcomes: Collection[Facts]) -> Assessment:
    """Score the current outcomes of a run. Small runs mostly come out in a few ways, and those are remembered."""
    if len(outcomes) > 100 or len(sheet.rules) > 100:
        return _assess(sheet, outcomes)
    key = sheet, _encode(list(map(facts, outcomes)))
    found = _known.get(key)
    if found is None:
        if len(_known) >= 512:
            _known.clear()
        found = _known[key] = _assess(sheet, outcomes)
    return found


def _assess(sheet: Sheet, outcomes: Iterable[Facts]) -> Assessment:
    by_rule: dict[str, list[Facts]] = {rule.id: [] for rule in sheet.rules}
    for outcome in outcomes:
        by_rule[outcome.rule].append(outcome)
    counts = Counter(outcome.status for of_rule in by_rule.values() for outcome in of_rule)
    counts["not_evaluated"] += sum(not of_rule for of_rule in by_rule.values())
    tallies = [(rule, _Tally(rule, by_rule[rule.id])) for rule in sheet.rules]
    applicable = [(rule, t) for rule, t in tallies if t.passed or t.flags or t.inferred or t.unassessed]

    flags: dict[Tier, list[Pair]] = {tier: [] for tier in TIER_WEIGHTS}
    risks: dict[Tier, list[str]] = {tier: [] for tier in TIER_WEIGHTS}
    undecided_rules, satisfied = [], 0
    for rule, tally in applicable:
        for flag in sorted(tally.flags, key=lambda flag: flag.subject):
            flags[flag.tier or rule.tier].append((rule.id, flag.subject))
        if tally.flags:
            risks[max((flag.tier or rule.tier for flag in tally.flags), key=TIER_WEIGHTS.__getitem__)].append(
                rule.label
            )
        if tally.inferred or tally.unassessed:
            undecided_rules.append((rule, tally))
        elif not tally.flags:
            satisfied += 1

    verdict: Verdict
    if flags["high"]:
        verdict = "propolis"
    elif flags["mid"] or flags["low"]:
        verdict = "pending" if any(rule.tier == "high" for rule, _ in undecided_rules) else "jelly"
    else:
        verdict = "honey" if satisfied and not undecided_rules else "pending"

    score = Fraction(100 * satisfied, len(applicable)) if applicable else None
    readiness, shown, results = _readiness(applicable)
    direct = {rule.id: sorted(t.passed + [f.subject for f in t.flags]) for rule, t in tallies if t.passed or t.flags}
    return Assessment(
        if_approved=verdict,
        exact_score=score,
        score=_as_float(score),
        rules=RuleCounts(len(applicable), satisfied, len(undecided_rules), len(tallies) - len(applicable)),
        counts={status: counts[status] for status in get_args(Status)},
        flags=[pair for pairs in flags.values() for pair in pairs],
        undecided=[(rule.id, subject) for rule, t in undecided_rules for subject in sorted(t.inferred + t.unassessed)],
        risk_breakdown=risks,
        results={rule.id: results.get(rule.id, "not_applicable") for rule in sheet.rules},
        readiness=readiness,
        shown_readiness=shown,
        scope=sha256(_encode(sorted(direct.items()))).digest()[:16],
    )


def _readiness(applicable: list[tuple[Rule, _Tally]]) -> tuple[Readiness, Fraction | None, dict[str, Result]]:
    ready, coverage, confidence, low, high = _Mean(), _Mean(), _Mean(), _Mean(), _Mean()
    results: dict[str, Result] = {}
    reasons: dict[str, None] = {}
    for rule, tally in applicable:
        failed, direct = len(tally.flags), len(tally.flags) + len(tally.passed)
        subjects = direct + len(tally.inferred) + len(tally.unassessed)
        ready.add(rule.weight, direct - failed, direct)
        coverage.add(rule.weight, direct, subjects)
        confidence.add(rule.weight, direct, direct + len(tally.inferred))
        clear = len(tally.passed) + tally.waiting_on_live
        results[rule.id] = "problem" if failed else "clear" if clear == subjects else "cant_tell"
        if results[rule.id] == "cant_tell":
            low.add(rule.weight, 0)
            high.add(rule.weight, 1)
        else:
            low.add(rule.weight, clear, clear + failed)
            high.add(rule.weight, clear, clear + failed)
        if rule.blocker and tally.blocking and (rule.blocker.when != "all" or tally.blocking == direct):
            reasons[rule.blocker.reason or rule.label] = None

    def capped(figure: Fraction | None) -> Fraction | None:
        return min(figure, CAP) if reasons and figure is not None else figure

    value, covered = capped(ready.value()), coverage.value() or Fraction()
    display: Display = "readiness" if covered >= FULL_COVERAGE else "provisional"
    if value is None or covered < PROVISIONAL_COVERAGE:
        display, text = "insufficient_evidence", "insufficient evidence"
    else:
        text = f"{int(value + Fraction(1, 2))}{' (provisional)' if display == 'provisional' else ''}"
    told = any(result != "cant_tell" for result in results.values())
    readiness = Readiness(
        value=_as_float(value),
        uncapped=_as_float(ready.value()),
        cap_reasons=list(reasons),
        coverage=float(covered),
        confidence=_as_float(confidence.value()),
        display=display,
        text=text,
        range=Range(float(capped(low.value()) or 0), float(capped(high.value()) or 0)) if told else None,
    )
    return readiness, None if display == "insufficient_evidence" else value, results


def _only_live_is_unrun(rule: Rule, outcome: Facts) -> bool:
    """Whether the sub-checks that can be run offline have passed, and only live ones are left."""
    if outcome.status != "not_evaluated" or outcome.evidence != "direct":
        return False
    offline = {
        (outcome.subchecks or {}).get(subcheck.id, "not_run") for subcheck in rule.subchecks if not subcheck.live
    }
    return "pass" in offline and "not_run" not in offline


def _as_float(figure: Fraction | None) -> float | None:
    return None if figure is None else float(figure)
