"""A run's outcomes, counted by rule. A change to a few outcomes is counted without looking at the others."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from hashlib import sha256
from operator import attrgetter
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import asdict

from sheets.model import Rule, Sheet, Tier
from sheets.outcomes import OPEN, Facts, all_facts, is_blocking, is_flag

Verdict = Literal["honey", "jelly", "propolis", "pending"]

_MOST_REMEMBERED = 100
_kind_of = attrgetter("rule", "status", "evidence", "tier", "source")
_encode = msgspec.msgpack.Encoder().encode


class RuleTally(msgspec.Struct, frozen=True, gc=False):
    """The subjects of one rule, by what is known of them. Rules that came out alike have equal tallies."""

    tier: Tier
    weight: int
    checklist: bool
    silent_pass: int | None
    """Where its tool lists only what is wrong: how many passes the rule has when nothing is."""
    recorded: int = 0
    passed: int = 0
    high: int = 0
    mid: int = 0
    low: int = 0
    inferred_pass: int = 0
    inferred_fail: int = 0
    not_applicable: int = 0
    not_evaluated: int = 0
    error: int = 0
    blocking: int = 0
    waiting_on_live: int = 0
    from_report: int = 0
    vouched: int = 0
    """The passes and not-applicables that are the submitter's own word."""

    @property
    def failed(self) -> int:
        """How many flags there are."""
        return self.high + self.mid + self.low

    @property
    def inferred(self) -> int:
        """How many subjects have only an inference."""
        return self.inferred_pass + self.inferred_fail

    @property
    def unassessed(self) -> int:
        """How many have no answer. A rule with no outcome at all counts as one."""
        return self.not_evaluated + self.error if self.recorded else 1

    @property
    def applies(self) -> bool:
        """Whether anything but `not_applicable` was said, or nothing was."""
        return not self.recorded or self.not_applicable < self.recorded

    @property
    def is_undecided(self) -> bool:
        """Whether a subject lacks a direct answer."""
        return bool(self.inferred or self.unassessed)


class Tally(msgspec.Struct, frozen=True, dict=True):
    """It may be shared between runs, so it is never changed."""

    sheet: Sheet
    rules: dict[str, RuleTally]
    """In sheet order."""
    alike: Counter[RuleTally]
    """How many rules have each tally, so that a figure costs little however many rules there are."""
    unclear: dict[tuple[str, str], Tier | None]
    """Each flag with its tier, and with none each recorded outcome that is undecided."""
    scope: int
    """The sum of the hashes of the pairs that were directly assessed."""
    derived: list[Any] = []
    """A place for what a projection works out from this."""

    def changed(self, old: Collection[Facts], new: Collection[Facts]) -> Self:
        """The tally with some outcomes taken out and others put in."""
        sums: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        unclear = self.unclear.copy()
        gone, come = _count(self.sheet, old, -1, sums, unclear), _count(self.sheet, new, 1, sums, unclear)
        if gone == come:
            gone = come = []
        scope = self.scope - _hashes(gone) + _hashes(come)
        rules, alike = self.rules.copy(), self.alike.copy()
        for rule_id, added in sums.items():
            fields = asdict(before := rules[rule_id])
            rules[rule_id] = RuleTally(**fields | {name: fields[name] + count for name, count in added.items()})
            alike[before] -= 1
            alike[rules[rule_id]] += 1
        return type(self)(self.sheet, rules, +alike, unclear, scope)

    def verdict(self) -> Verdict:
        """What the outcomes earn, if the run is whole and is approved."""
        rules = self.alike.keys()
        if any(rule.high for rule in rules):
            return "propolis"
        if any(rule.failed for rule in rules):
            return "pending" if any(rule.is_undecided and rule.tier == "high" for rule in rules) else "jelly"
        is_clean = any(rule.applies for rule in rules) and not any(rule.is_undecided for rule in rules)
        return "honey" if is_clean else "pending"

    @cached_property
    def assessed(self) -> int:
        """How many things were looked at. Mending a scanner's findings does not make them fewer, nor does a checklist
        rule that is yet to be settled."""
        return sum(count * _things(rule) for rule, count in self.alike.items())

    @cached_property
    def is_spotless(self) -> bool:
        """Whether some rule passed, and none is flagged or undecided."""
        rules = self.alike.keys()
        return any(rule.passed for rule in rules) and not any(rule.failed or rule.is_undecided for rule in rules)


_known: dict[tuple[Sheet, bytes], Tally] = {}


def tally_of(sheet: Sheet, outcomes: Collection[Facts]) -> Tally:
    """Count the current outcomes of a run. Small runs mostly come out in a few ways, and those are remembered."""
    if len(outcomes) > _MOST_REMEMBERED or len(sheet.rules) > _MOST_REMEMBERED:
        return _empty(sheet).changed((), outcomes)
    key = sheet, _encode(list(map(all_facts, outcomes)))
    found = _known.get(key)
    if found is None:
        if len(_known) >= 512:
            _known.clear()
        found = _known[key] = _empty(sheet).changed((), outcomes)
    return found


def _empty(sheet: Sheet) -> Tally:
    rules = {
        rule.id: RuleTally(rule.tier, rule.weight, rule.kind == "checklist", _silent_pass(sheet, rule))
        for rule in sheet.rules
    }
    return Tally(sheet, rules, Counter(rules.values()), {}, 0)


def _silent_pass(sheet: Sheet, rule: Rule) -> int | None:
    return (
        int(bool(rule.tool and not rule.optional) or not rule.match)
        if (rule.tool or sheet.tool) and rule.kind == "reported"
        else None
    )


def _things(rule: RuleTally) -> int:
    if rule.failed and not rule.passed and rule.silent_pass is not None:
        return rule.silent_pass
    return rule.passed + rule.failed + (rule.unassessed if rule.checklist else 0)


def _count(
    sheet: Sheet,
    outcomes: Collection[Facts],
    sign: int,
    sums: defaultdict[str, defaultdict[str, int]],
    unclear: dict[tuple[str, str], Tier | None],
) -> list[str]:
    """Add outcomes to the sums and the unclear pairs, or take them out. Returns those that are in the scope."""
    for (rule_id, status, evidence, tier, source), count in Counter(map(_kind_of, outcomes)).items():
        of_rule = sums[rule_id]
        if status not in ("pass", "fail"):
            name = status
        elif evidence == "inferred":
            name = f"inferred_{status}"
        else:
            name = "passed" if status == "pass" else tier or sheet.by_id[rule_id].tier
        of_rule["recorded"] += sign * count
        of_rule[name] += sign * count
        if source == "file":
            of_rule["from_report"] += sign * count
        elif source == "submitter" and name in ("passed", "not_applicable"):
            of_rule["vouched"] += sign * count
    direct = []
    for outcome in outcomes:
        if outcome.evidence == "direct" and outcome.status == "pass":
            direct.append(f"{outcome.rule}\n{outcome.subject}")
            if outcome.occurrences > 1:
                sums[outcome.rule]["passed"] += sign * (outcome.occurrences - 1)
        elif outcome.status != "not_applicable":
            rule, pair, flagged = sheet.by_id[outcome.rule], (outcome.rule, outcome.subject), is_flag(outcome)
            if flagged:
                direct.append(f"{outcome.rule}\n{outcome.subject}")
            if sign > 0:
                unclear[pair] = (outcome.tier or rule.tier) if flagged else None
            else:
                del unclear[pair]
            if rule.blocker:
                sums[rule.id]["blocking"] += sign * is_blocking(rule, outcome)
            if outcome.subchecks and outcome.status in OPEN:
                sums[rule.id]["waiting_on_live"] += sign * _only_live_is_unrun(rule, outcome)
    return direct


def _hashes(pairs: list[str]) -> int:
    return sum([int.from_bytes(sha256(pair.encode()).digest()) for pair in pairs])


def _only_live_is_unrun(rule: Rule, outcome: Facts) -> bool:
    """Whether the sub-checks that can be run offline have passed, and only live ones are left."""
    if outcome.status != "not_evaluated" or outcome.evidence != "direct":
        return False
    offline = {
        (outcome.subchecks or {}).get(subcheck.id, "not_run") for subcheck in rule.subchecks if not subcheck.live
    }
    return "pass" in offline and "not_run" not in offline
