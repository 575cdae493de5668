"""Deciding a sheet's rules over a document, and showing the working."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from sheets import limits
from sheets.engine.calculations import Evaluation, Formula, Trace, entry_key
from sheets.engine.expressions.evaluation import number_of, settled_number_of, truth_of
from sheets.engine.expressions.reasons import why_false, worked
from sheets.engine.expressions.scope import RULE_STEPS, RUN_STEPS
from sheets.engine.expressions.syntax import calc_key
from sheets.engine.expressions.values import Defect, Number, Undecided, clip, show
from sheets.engine.misses import measure
from sheets.engine.shapes import mismatch_finder
from sheets.errors import Invalid
from sheets.model import Math, Node, Rule, Sheet
from sheets.outcomes import Outcome

DETAIL_CHARS = 500

Test = Callable[[Evaluation], Outcome | None]
"""Decides one subject of one rule. None leaves the rule to a person or a tool."""


class Working(msgspec.Struct, frozen=True):
    """How the engine reached one outcome. `values` holds the first fifty or so that it read, by path."""

    values: dict[str, str]
    arithmetic: str | None = None
    band: str | None = None
    self_attested: bool = False
    relative_miss: float | None = None


def decide(sheet: Sheet, document: Any) -> list[Outcome]:
    """The outcomes that follow from the document alone, in sheet order."""
    return _program(sheet).decide(document, None)


def explain(sheet: Sheet, document: Any) -> dict[tuple[str, str], Working]:
    """The working behind each outcome of `decide`, by rule and subject."""
    traces: list[Trace] = []
    outcomes = _program(sheet).decide(document, traces)
    return {(outcome.rule, outcome.subject): _working(trace) for outcome, trace in zip(outcomes, traces, strict=True)}


def _working(trace: Trace) -> Working:
    values = {path: show(value, 20) for path, value in trace.reads.items()}
    relative = None if trace.relative_miss is None else min(float(trace.relative_miss), sys.float_info.max)
    return Working(values, trace.arithmetic, trace.band, trace.self_attested, relative)


class _Program:
    """A sheet as closures. It holds nothing of any one run, so threads share it."""

    def __init__(self, sheet: Sheet) -> None:
        self.formulas = {
            calc_key(test.calc): Formula(test.formula, number_of(test.formula))
            for rule in sheet.rules
            if (test := rule.math) and test.calc and test.formula
        }
        self.tests = [(rule, "", _guarded(rule, _test(rule))) for rule in sheet.rules if rule.when or _is_decided(rule)]
        self.has_each = any(_is_each(rule) for rule in sheet.rules)

    def decide(self, document: Any, traces: list[Trace] | None) -> list[Outcome]:
        evaluation, outcomes, left = Evaluation(document, self.formulas), [], RUN_STEPS
        for rule, subject, test in self._by_entry(evaluation) if self.has_each else self.tests:
            evaluation.steps = allowed = RULE_STEPS if left > RULE_STEPS else left
            if traces is not None:
                evaluation.follow(Trace())
            try:
                outcome = test(evaluation)
            except Defect as defect:
                outcome = _fail(rule, subject, str(defect), missing_input=True)
            except Undecided as doubt:
                outcome = Outcome(rule.id, subject, "not_evaluated", detail=clip(str(doubt), DETAIL_CHARS))
            left -= allowed - evaluation.steps
            if outcome is not None:
                outcomes.append(outcome)
                if traces is not None and evaluation.trace:
                    traces.append(evaluation.trace)
        return outcomes

    def _by_entry(self, evaluation: Evaluation) -> Iterator[tuple[Rule, str, Test]]:
        """The tests, with each `each` rule that applies spread over the entries."""
        spread = {
            rule.id for rule, _, _ in self.tests if _is_each(rule) and evaluation.entries and _applies(rule, evaluation)
        }
        subjects = _subjects(evaluation) if spread else []
        if len(spread) * (len(subjects) - 1) + len(self.tests) > limits.OUTCOMES:
            raise Invalid(f"would give more outcomes than the limit of {limits.OUTCOMES:,}", "document.calculations")
        for rule, _, test in self.tests:
            if rule.id in spread and rule.math:
                for subject, named in subjects:
                    yield rule, subject, partial(_test_entry, rule, rule.math, subject, named)
            else:
                yield rule, "", test


_programs: WeakKeyDictionary[Sheet, _Program] = WeakKeyDictionary()


def _program(sheet: Sheet) -> _Program:
    return _programs.get(sheet) or _programs.setdefault(sheet, _Program(sheet))


def _is_decided(rule: Rule) -> bool:
    return rule.kind in ("schema", "expr", "math")


def _is_each(rule: Rule) -> bool:
    return rule.math is not None and rule.math.formula is None


def _applies(rule: Rule, evaluation: Evaluation) -> bool:
    """Whether `when` holds. If it cannot be decided, the rule's own test is left to say why."""
    try:
        return rule.when is None or truth_of(rule.when)(Evaluation(evaluation.doc, evaluation.formulas))
    except (Defect, Undecided):
        return False


def _subjects(evaluation: Evaluation) -> list[tuple[str, bool]]:
    """The subject of each entry, and whether that is its name. Entries that share a name share a subject."""
    subjects: dict[str | int, tuple[str, bool]] = {}
    for position, entry in enumerate(evaluation.entries or ()):
        key = entry_key(entry)
        subjects.setdefault(key or position, (entry["name"], True) if key else (f"calculations[{position}]", False))
        if len(subjects) > limits.OUTCOMES:
            break
    return list(subjects.values())


def _fail(rule: Rule, subject: str, detail: str, *, missing_input: bool = False) -> Outcome:
    detail = clip(detail, DETAIL_CHARS)
    return Outcome(rule.id, subject, "fail", tier=rule.tier, missing_input=missing_input, detail=detail)


def _guarded(rule: Rule, test: Test) -> Test:
    when = rule.when
    if when is None:
        return test
    applies, skipped = truth_of(when), Outcome(rule.id, "", "not_applicable")

    def guarded(evaluation: Evaluation) -> Outcome | None:
        if applies(evaluation):
            return test(evaluation)
        if evaluation.trace:
            evaluation.trace.arithmetic = "when " + evaluation.aside(lambda: worked(when, evaluation, False))
        return skipped

    return guarded


def _test(rule: Rule) -> Test:
    passed = Outcome(rule.id, "", "pass")
    if rule.schema is not None:
        return _schema_test(rule, rule.schema, passed)
    if rule.expr is not None:
        return _expression_test(rule, rule.expr, passed)
    if rule.math is not None:
        return _math_test(rule, rule.math, passed)
    return lambda evaluation: None


def _no_document() -> Defect:
    return Defect("missing input: the document")


def _schema_test(rule: Rule, schema: str, passed: Outcome) -> Test:
    mismatch = mismatch_finder(schema)

    def test(evaluation: Evaluation) -> Outcome:
        if evaluation.doc is None:
            raise _no_document()
        detail = mismatch(evaluation.doc)
        return passed if detail is None else _fail(rule, "", detail)

    return test


def _expression_test(rule: Rule, tree: Node, passed: Outcome) -> Test:
    holds = truth_of(tree)

    def test(evaluation: Evaluation) -> Outcome:
        result = holds(evaluation)
        if evaluation.trace:
            evaluation.trace.arithmetic = evaluation.aside(lambda: worked(tree, evaluation, result))
        if not result:
            return _fail(rule, "", evaluation.aside(lambda: why_false(tree, evaluation)))
        if evaluation.doc is None:
            raise _no_document()
        return passed

    return test


def _math_test(rule: Rule, math: Math, passed: Outcome) -> Test:
    def by_name(evaluation: Evaluation) -> Outcome:
        entry, position = evaluation.entry(name)
        return _judge(
            evaluation, math, passed, evaluation.stated(entry, position), evaluation.calc(name), entry.get("units")
        )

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


def _test_entry(rule: Rule, math: Math, subject: str, named: bool, evaluation: Evaluation) -> Outcome:
    if not named:
        raise Defect(f"missing input: {subject}.name")
    entry, position = evaluation.entry(subject)
    stated, true = evaluation.stated(entry, position), evaluation.by_own_formula(entry, position)
    return _judge(evaluation, math, Outcome(rule.id, subject, "pass"), stated, true, entry.get("units"))


def _judge(evaluation: Evaluation, math: Math, passed: Outcome, stated: Number, true: Number, units: Any) -> Outcome:
    miss = measure(stated, true, math, units)
    if evaluation.trace:
        evaluation.trace.band, evaluation.trace.relative_miss = miss.band, miss.relative
    if miss.tier is None:
        return passed
    return Outcome(passed.rule, passed.subject, "fail", tier=miss.tier, detail=miss.detail)
