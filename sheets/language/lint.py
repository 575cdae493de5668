"""What a sheet will do, rule by rule, and which of its answer keys are wrong."""

import re
from typing import Any

import msgspec

from sheets.engine.calculations import Evaluation
from sheets.engine.expressions.evaluation import settled_number_of
from sheets.engine.expressions.syntax import parse_expression
from sheets.engine.expressions.values import EXACT, Defect, Number, Undecided, show_number
from sheets.engine.misses import DEFAULT_BANDS
from sheets.errors import Invalid
from sheets.language.flight import translate
from sheets.language.flight_schemas import is_number
from sheets.language.parsing import parse_sheet
from sheets.language.wording import describe
from sheets.model import Kind, Rule, Tier

_NAMED_RESULT = re.compile(r"^\s*\w+\s*=(?!=)")
_DECLARED_CHECKLIST = "the sheet declares it a checklist item"


class LintedRule(msgspec.Struct, frozen=True):
    """A rule in plain words. `waits` says why a person has to decide it, if one has to."""

    id: str
    label: str
    tier: Tier
    kind: Kind
    description: str
    waits: str | None


class Problem(msgspec.Struct, frozen=True):
    """Something to look at, and its path in the sheet's source."""

    field: str
    message: str


class Lint(msgspec.Struct, frozen=True):
    """`problems` are faults in a sheet that would still register. `unchecked` answer keys may or may not be right."""

    slug: str
    version: str
    rules: list[LintedRule]
    problems: list[Problem]
    unchecked: list[Problem]


def lint(data: bytes) -> Lint:
    """Explain a sheet. One that would not register is refused in the same words."""
    parsed = parse_sheet(data)
    translation = translate(parsed.fields)
    problems, unchecked = [], []
    for field, entry in translation.answer_keys.items():
        try:
            if miss := _answer_key_miss(entry):
                problems.append(Problem(f"{field}.expected_result", miss))
        except (Invalid, Defect, Undecided) as error:
            unchecked.append(Problem(field, f"the answer key cannot be recomputed: {error}"))
    rules = [_linted(rule, translation.notes) for rule in parsed.sheet.rules]
    return Lint(parsed.sheet.slug, parsed.sheet.version, rules, problems, unchecked)


def _linted(rule: Rule, notes: dict[str, str]) -> LintedRule:
    waits = notes.get(rule.id, _DECLARED_CHECKLIST) if rule.kind == "checklist" else None
    return LintedRule(rule.id, rule.label, rule.tier, rule.kind, describe(rule), waits)


def _answer_key_miss(entry: dict[str, Any]) -> str | None:
    """How the stated result is wrong. `tolerance` is an amount; without one, the default band of a miss applies."""
    formula, stated, tolerance = entry.get("formula"), entry["expected_result"], entry.get("tolerance")
    if not isinstance(formula, str) or not is_number(stated) or not (tolerance is None or is_number(tolerance)):
        raise Invalid("it needs a formula, and numbers for expected_result and tolerance")
    compute = settled_number_of(parse_expression(_NAMED_RESULT.sub("", formula)))
    true: Number = compute(Evaluation(entry.get("inputs"), {}))
    allowed = EXACT.multiply(EXACT.abs(true), DEFAULT_BANDS.tol_rel) if tolerance is None else tolerance
    miss = EXACT.abs(EXACT.subtract(stated, true))
    if miss <= allowed:
        return None
    return (
        f"the answer key says {show_number(stated)}, but the formula gives {show_number(true)}: "
        f"off by {show_number(miss)}, where {show_number(allowed)} is allowed"
    )
