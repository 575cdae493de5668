"""A rule as it was declared, in words."""

import msgspec

from sheets.engine.expressions.printing import render
from sheets.engine.expressions.values import clip, show_number
from sheets.engine.misses import percent
from sheets.model import Math, Rule, Tier

_FIRES = {"any": "any subject fails", "all": "every assessed subject fails", "marked": "a failure is marked as one"}


class Band(msgspec.Struct, frozen=True):
    """A stretch of relative miss, as fractions. One with `least_amount` lies over the others, for money only."""

    name: str
    tier: Tier | None
    start: float
    end: float | None
    text: str
    least_amount: str | None = None


def describe(rule: Rule) -> str:
    """What the rule tests, when it applies and what a failure weighs."""
    sentences = [_test(rule)]
    if rule.each:
        named = f", named by {render(rule.subject)}" if rule.subject else ""
        empty = "fails" if rule.empty == "fail" else "is not applicable"
        sentences.insert(0, f"For each item of {render(rule.each)}{named}; an empty list {empty}.")
    if rule.when:
        sentences.append(f"Applies only when {render(rule.when)}.")
    if rule.math:
        sentences.append(f"Size of a miss: {'; '.join(band.text for band in bands(rule))}.")
        given, sign = rule.math.bands, rule.math.currency or ""
        amounts = (("up to", given.tol_abs, "always"), ("from", given.max_abs, "never"))
        sentences += [
            f"A miss {side} {sign}{show_number(amount)} {how} passes."
            for side, amount, how in amounts
            if amount is not None
        ]
    if rule.names == "search":
        sentences.append("Names are searched for, and a person decides if one is not found.")
    if rule.names == "exact" or not (rule.math and rule.math.claim):
        sentences.append(f"{'A missing input' if rule.math else 'A failure'} is a {rule.tier} flag.")
    if rule.blocker:
        counted = f" on {' or '.join(rule.blocker.subchecks)}" if rule.blocker.subchecks else ""
        sentences.append(f"A blocker that caps readiness when {_FIRES[rule.blocker.when]}{counted}.")
    return " ".join(sentences)


def bands(rule: Rule) -> list[Band]:
    """The bands of a math rule from the smallest miss up, then the one for money; none for other rules."""
    if rule.math is None:
        return []
    given = rule.math.bands
    tolerance, notable, material = given.tol_rel, given.low_rel, given.critical_rel
    found = [Band("within tolerance", None, 0, float(tolerance), f"up to {percent(tolerance)} passes")]
    if tolerance < notable:
        found.append(
            Band("minor variance", "low", float(tolerance), float(notable), f"below {percent(notable)} is low")
        )
    if notable < material:
        found.append(Band("notable miss", "mid", float(notable), float(material), f"below {percent(material)} is mid"))
    found.append(Band("material miss", "high", float(material), None, f"from {percent(material)} is high"))
    floor = max(given.abs_floor_rel, tolerance)
    if rule.math.monetary is not False and floor < material:
        amount = (rule.math.currency or "") + show_number(given.critical_abs)
        text = f"money that is off by at least {amount} and {percent(floor)} is high"
        found.append(Band("high-dollar impact", "high", float(floor), float(material), text, amount))
    return found


def _test(rule: Rule) -> str:
    if rule.math:
        return _math(rule.math)
    if rule.expr:
        return f"Must be true: {render(rule.expr)}."
    if rule.schema:
        return f"The {'item' if rule.each else 'document'} must match the JSON Schema {clip(rule.schema, 600)}."
    if rule.kind == "checklist":
        return f"A person decides: {rule.label.rstrip('.')}."
    text = f"Reported by {rule.tool or 'a tool'}, {'once for the run' if rule.scope == 'run' else 'for each subject'}"
    if rule.match:
        text += f", under ids that match {' or '.join(rule.match)}{', if there are any' if rule.optional else ''}"
    if rule.subchecks:
        text += f", with the sub-checks {', '.join(part.id + ' (live)' * part.live for part in rule.subchecks)}"
    return f"{text}."


def _math(test: Math) -> str:
    if test.formula is None:
        empty = "fails" if test.empty == "fail" else "is not applicable"
        return f"Each calculation's result must agree with its own formula and inputs; an empty list {empty}."
    stated = render(test.claim) if test.claim else f"result of {test.calc}"
    return f"The stated {stated} must agree with {render(test.formula)}."
