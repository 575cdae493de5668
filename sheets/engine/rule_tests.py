"""One rule's test, as a closure over an `Evaluation`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sheets.decoding import decode_json
from sheets.engine.breaches import Search, identified, in_expression, in_schema
from sheets.engine.calculations import Evaluation, Formula, Unnamed
from sheets.engine.expressions.evaluation import number_of, settled_number_of, truth_of, value_of
from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.reasons import why_false, worked
from sheets.engine.expressions.syntax import ITEM
from sheets.engine.expressions.values import Defect, Number, Undecided, clip
from sheets.engine.misses import measure
from sheets.engine.schemas.library import mismatch_by_library
from sheets.engine.schemas.validator import Validator
from sheets.errors import quoted
from sheets.model import Math, Node, Rule
from sheets.outcomes import OFF_BY, Outcome
from sheets.scoring_versions import ScoringVersion

DETAIL_CHARS = 500

Test = Callable[[Evaluation], Outcome | None]
"""Decides one subject of one rule. None leaves the rule to a person or a tool."""


def compile_test(rule: Rule, scoring: ScoringVersion, pattern_of: Callable[[str], Pattern]) -> tuple[Test, Search]:
    """A rule's test, without its `when`, and the search for all that fails it."""
    passed = Outcome(rule.id, "", "pass")
    if rule.schema is not None:
        if not scoring.strict_schemas:
            return _schema_test(rule, partial(mismatch_by_library, rule.schema), passed), _no_search
        validator = Validator(decode_json(rule.schema.encode()), pattern_of, strict=True)
        return _schema_test(rule, validator.mismatch, passed), in_schema(rule, validator)
    if rule.expr is not None:
        return _expression_test(rule, rule.expr, passed, scoring), in_expression(rule, rule.expr)
    if rule.math is not None:
        return _math_test(rule, rule.math, passed), _no_search
    return lambda evaluation: None, _no_search


def guarded(rule: Rule, when: Node | None, test: Test) -> Test:
    """A test that is not applicable unless a condition holds."""
    if when is None:
        return test
    applies, skipped = truth_of(when), Outcome(rule.id, "", "not_applicable")

    def guard(evaluation: Evaluation) -> Outcome | None:
        if applies(evaluation):
            return test(evaluation)
        if evaluation.trace:
            evaluation.trace.arithmetic = evaluation.aside(when, lambda: f"when {worked(when, evaluation, False)}")
        return skipped

    return guard


def unmet(rule: Rule, subject: str, error: Defect | Undecided) -> Outcome:
    """The outcome of a test that could not be carried through."""
    # A rule that searches cannot tell the work's defect from its own wrong guess, but for a calculation's own parts.
    guessed = rule.names == "search" and (bool(rule.expr or (rule.math and rule.math.claim)) or type(error) is Unnamed)
    if isinstance(error, Defect) and not guessed:
        return _fail(rule, subject, str(error), missing_input=True)
    return Outcome(rule.id, subject, "not_evaluated", detail=clip(str(error), DETAIL_CHARS))


def decide_entry(rule: Rule, math: Math, subject: str, named: bool, evaluation: Evaluation) -> Outcome:
    """Hold one of the document's calculations to its own formula."""
    if not named:
        raise Defect(f"missing input: {subject}.name")
    entry, position = evaluation.entry(subject)
    stated, true = evaluation.stated(entry, position), evaluation.by_own_formula(entry, position)
    return _judge(evaluation, math, Outcome(rule.id, subject, "pass"), stated, true, entry.get("units"))


def left_to(rule: Rule, subject: str, other: Rule, evaluation: Evaluation) -> Outcome:
    """The outcome of a calculation that is not held to its own formula, since another rule has the sheet's."""
    return Outcome(
        rule.id, subject, "not_applicable", detail=f"rule {quoted(other.id)} holds it to the sheet's formula"
    )


def _fail(rule: Rule, subject: str, detail: str, *, missing_input: bool = False) -> Outcome:
    detail = clip(detail, DETAIL_CHARS)
    return Outcome(rule.id, subject, "fail", tier=rule.tier, missing_input=missing_input, detail=detail)


def _no_search(evaluation: Evaluation) -> list[str]:
    return []


def _no_document() -> Defect:
    return Defect("missing input: the document")


def _schema_test(rule: Rule, mismatch: Callable[[Evaluation, Any, str], str | None], passed: Outcome) -> Test:
    def test(evaluation: Evaluation) -> Outcome:
        if evaluation.doc is None:
            raise _no_document()
        value, root = (evaluation.bound[ITEM.text][0], ITEM.text) if rule.each else (evaluation.doc, "")
        detail = mismatch(evaluation, value, root)
        return passed if detail is None else _fail(rule, "", detail)

    return test


def _expression_test(rule: Rule, tree: Node, passed: Outcome, scoring: ScoringVersion) -> Test:
    holds, lists = truth_of(tree), _quantified(tree) if scoring.strict_values else []
    sources = list(map(value_of, lists))

    def test(evaluation: Evaluation) -> Outcome:
        result = holds(evaluation)
        if evaluation.trace:
            evaluation.trace.arithmetic = evaluation.aside(tree, lambda: worked(tree, evaluation, result))
        if not result:
            why = evaluation.aside(tree, lambda: why_false(tree, evaluation)) or "the rule is not met"
            # Here, a rule that searches still sees the names as it found them.
            return identified(evaluation, _fail(rule, "", why), in_expression(rule, tree))
        if evaluation.doc is None:
            raise _no_document()
        if sources and not any(source(evaluation) for source in sources):
            detail = f"{evaluation.name(lists[0])} is empty, so there was nothing to check"
            return Outcome(rule.id, "", "not_applicable", detail=detail)
        return passed

    return test


def _quantified(tree: Node) -> list[Node]:
    """The lists of the document, if all that a condition says is something about each of their items."""
    if tree.op == "and":
        found = list(map(_quantified, tree.args))
        return [source for sources in found for source in sources] if all(found) else []
    tree, wanted = (tree.args[0], ("any",)) if tree.op == "not" else (tree, ("all", "unique"))
    if tree.op != "call" or tree.text not in wanted:
        return []
    source = tree.args[0].args[0] if tree.args[0].op == "flatten" else tree.args[0]
    source = source.args[1] if source.op == "for" else source
    return [source] if source.op in ("path", "doc", "item") else []


def _math_test(rule: Rule, math: Math, passed: Outcome) -> Test:
    def by_name(evaluation: Evaluation) -> Outcome:
        entry, position = evaluation.entry(name)
        stated = evaluation.stated(entry, position)
        return _judge(evaluation, math, passed, stated, evaluation.calc(name), entry.get("units"))

    def by_claim(evaluation: Evaluation) -> Outcome:
        stated, true = claim(evaluation), evaluation.by_formula(formula)
        if evaluation.doc is None:
            raise _no_document()
        return _judge(evaluation, math, passed, stated, true, None)

    def without_entries(evaluation: Evaluation) -> Outcome:
        if evaluation.entries == [] and math.empty == "not_applicable":
            return Outcome(rule.id, "", "not_applicable")
        raise Defect("missing input: calculations (a list with at least one entry)")

    if math.calc:
        name = math.calc
        return by_name
    if math.claim and math.formula:
        claim, formula = settled_number_of(math.claim), Formula(math.formula, number_of(math.formula))
        return by_claim
    return without_entries


def _judge(evaluation: Evaluation, math: Math, passed: Outcome, stated: Number, true: Number, units: Any) -> Outcome:
    miss = measure(evaluation, stated, true, math, units)
    if evaluation.trace:
        evaluation.trace.band, evaluation.trace.relative_miss = miss.band, miss.relative
    if miss.tier is None:
        return passed
    size = f"{OFF_BY}{miss.gap}" if evaluation.scoring.weighs_misses else None
    return Outcome(passed.rule, passed.subject, "fail", tier=miss.tier, detail=miss.detail, identities=size)
