"""What a sheet will do, rule by rule, and whether its examples and answer keys are right."""

from collections.abc import Iterator
from typing import Any

import msgspec

from sheets.engine.calculations import own_formula
from sheets.engine.expressions.budget import RULE_STEPS
from sheets.engine.expressions.scope import Rulebook, Scope
from sheets.engine.expressions.spelling import respell
from sheets.engine.expressions.syntax import calc_key
from sheets.engine.expressions.values import EXACT, Defect, Number, Undecided, settle, show_number
from sheets.engine.misses import DEFAULT_BANDS
from sheets.errors import Invalid, quoted
from sheets.language.dependencies import sheet_formulas
from sheets.language.examples import run_examples
from sheets.language.flight import translate
from sheets.language.flight_schemas import is_number
from sheets.language.kinds import Kinds
from sheets.language.parsing import parse_sheet
from sheets.language.wording import describe
from sheets.model import Kind, Rule, Sheet, Tier
from sheets.scoring_versions import CURRENT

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
    """`problems` are wrong answer keys, and examples that fail and so keep the sheet from registering.

    `unchecked` answer keys may or may not be right. `advice` names where wrong work could pass.
    """

    slug: str
    version: str
    rules: list[LintedRule]
    problems: list[Problem]
    unchecked: list[Problem]
    advice: list[Problem]
    examples: int
    never_failed: list[str]
    """The rules that the engine decides and that no example makes fail."""


def lint(data: bytes) -> Lint:
    """Explain a sheet. One that does not compile is refused in the words of registration."""
    parsed = parse_sheet(data)
    translation = translate(parsed.fields)
    examples = run_examples(parsed)
    problems, unchecked = [Problem(example.field, example.miss) for example in examples if example.miss], []
    for field, entry in translation.answer_keys.items():
        try:
            if miss := _answer_key_miss(entry):
                problems.append(Problem(f"{field}.expected_result", miss))
        except (Invalid, Defect, Undecided) as error:
            unchecked.append(Problem(field, f"the answer key cannot be recomputed: {error}"))
    rules = [_linted(rule, translation.notes) for rule in parsed.sheet.rules]
    sheet, flagged = parsed.sheet, {rule for example in examples for rule in example.flags}
    never_failed = [
        rule.id for rule in sheet.rules if (rule.schema or rule.expr or rule.math) and rule.id not in flagged
    ]
    return Lint(
        sheet.slug, sheet.version, rules, problems, unchecked, list(_advice(sheet)), len(examples), never_failed
    )


def _advice(sheet: Sheet) -> Iterator[Problem]:
    kinds, formulas = Kinds(sheet.rules), sheet_formulas(sheet.rules)
    for index, rule in enumerate(sheet.rules):
        messages = list(kinds.loose(rule))
        messages += [
            f"calc({quoted(node.text)}) follows the submitter's own formula; give it one in a `math` rule"
            for tree in rule.trees
            for node in tree.walk()
            if node.op == "calc" and calc_key(node.text) not in formulas
        ]
        if rule.math and rule.math.calc and rule.math.monetary is None:
            messages.append("a miss is weighed as money, even if it is not; set `monetary`")
        yield from (
            Problem(f"eval_spec.rules[{index}]", f"{rule.id}: {message}") for message in dict.fromkeys(messages)
        )


def _linted(rule: Rule, notes: dict[str, str]) -> LintedRule:
    waits = notes.get(rule.id, _DECLARED_CHECKLIST) if rule.kind == "checklist" else None
    return LintedRule(rule.id, rule.label, rule.tier, rule.kind, describe(rule), waits)


def _answer_key_miss(entry: dict[str, Any]) -> str | None:
    """How the stated result is wrong. `tolerance` is an amount; without one, the default band of a miss applies."""
    formula, stated, tolerance = entry.get("formula"), entry["expected_result"], entry.get("tolerance")
    if not isinstance(formula, str) or not is_number(stated) or not (tolerance is None or is_number(tolerance)):
        raise Invalid("it needs a formula, and numbers for expected_result and tolerance")
    inputs = entry["inputs"] if type(entry.get("inputs")) is dict else {}
    compute = own_formula(respell(formula, inputs), CURRENT).compute
    true: Number = settle(compute(Scope(Rulebook(CURRENT, {}, {}), inputs, RULE_STEPS)))
    allowed = EXACT.multiply(EXACT.abs(true), DEFAULT_BANDS.tol_rel) if tolerance is None else tolerance
    miss = EXACT.abs(EXACT.subtract(stated, true))
    if miss <= allowed:
        return None
    return (
        f"the answer key says {show_number(stated)}, but the formula gives {show_number(true)}: "
        f"off by {show_number(miss)}, where {show_number(allowed)} is allowed"
    )
