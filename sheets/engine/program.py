"""Deciding a sheet's rules over a document, and showing the working."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from sheets import limits
from sheets.decoding import decode_json
from sheets.engine.breaches import Search, identified, in_inputs, of_item
from sheets.engine.calculations import Evaluation, Formula, Trace, entry_key, size
from sheets.engine.expressions.budget import RULE_STEPS, RUN_STEPS, Spent
from sheets.engine.expressions.evaluation import number_of, truth_of
from sheets.engine.expressions.patterns import Pattern, compile_pattern
from sheets.engine.expressions.scope import Rulebook
from sheets.engine.expressions.syntax import ITEM, calc_key, free_variables
from sheets.engine.expressions.tables import build_table
from sheets.engine.expressions.values import Defect, Undecided, show
from sheets.engine.items import Items, read_items
from sheets.engine.rule_tests import Test, compile_test, decide_entry, guarded, left_to, unmet
from sheets.engine.searching import claimed_entry, searching
from sheets.errors import Invalid, Unsupported
from sheets.model import Node, Rule, Sheet
from sheets.outcomes import Outcome, Status
from sheets.watching import charge

Pair = tuple[str, str]
"""A rule and a subject."""

LISTED_PASSES = 10_000
"""How many items that pass or do not apply a run lists one by one. Beyond that, one outcome counts a rule's."""
ITEM_STEPS = 200
"""What each item adds to the steps of a rule with `each`."""
_STEPS_TO_COMPILE_A_NODE = 30
_STEPS_TO_SHOW_A_VALUE = 200


class Working(msgspec.Struct, frozen=True):
    """How the engine reached one outcome. `values` holds the first fifty or so that it read, by path."""

    values: dict[str, str]
    arithmetic: str | None = None
    band: str | None = None
    self_attested: bool = False
    relative_miss: float | None = None


def decide(
    sheet: Sheet, document: Any, today: str | None = None, steps: int = RUN_STEPS, *, terse: bool = False
) -> list[Outcome]:
    """The outcomes that follow from the document and the UTC date of its submission alone, in sheet order.

    `terse` ones are only for scoring: a flag may lack its detail and its occurrences.
    """
    return Decision(sheet, document, today, steps, terse=terse).outcomes()


def explain(
    sheet: Sheet, document: Any, today: str | None = None, wanted: Collection[Pair] | None = None
) -> dict[Pair, Working]:
    """The working behind the wanted outcomes of `decide`, or behind all. What would cost too much is left out."""
    if wanted is None:
        wanted = {(outcome.rule, outcome.subject) for outcome in decide(sheet, document, today)}
    decision = Decision(sheet, document, today, RUN_STEPS, wanted)
    with suppress(Unsupported):
        decision.outcomes()
    return decision.working


class _Step(msgspec.Struct, frozen=True):
    """A rule's test and the nodes in it. With `each`, `test` is for one item and `whole` comes before the first."""

    rule: Rule
    test: Test
    nodes: int
    whole: Test | None = None
    subject: str = ""


class _Program:
    """A sheet as closures. It holds nothing of any one run, so threads share it."""

    def __init__(self, sheet: Sheet) -> None:
        charge(sum(len(text) for text in (sheet.tables or {}).values()))
        tables = {name: build_table(decode_json(text.encode())) for name, text in (sheet.tables or {}).items()}
        self.rulebook = Rulebook(sheet.scoring, tables, {})
        decided = [rule for rule in sheet.rules if rule.when or rule.kind in ("schema", "expr", "math")]
        self.searches: dict[str, Search] = {}
        self.steps = list(map(self._step, decided))
        self.formulas = {
            calc_key(test.calc): Formula(test.formula, number_of(test.formula))
            for rule in decided
            if (test := rule.math) and test.calc and test.formula
        }
        self.over_entries = [rule for rule in decided if rule.math and rule.math.formula is None]
        self.claiming = [rule for rule in decided if rule.names == "search" and rule.math and rule.math.claim]
        self.nodes = sum(10 + step.nodes for step in self.steps)

    def _step(self, rule: Rule) -> _Step:
        nodes = sum(map(size, rule.trees))
        charge(_STEPS_TO_COMPILE_A_NODE * nodes + 3 * len(rule.schema or ""))
        for node in (node for tree in rule.trees for node in tree.walk()):
            if (node.op, node.text) == ("call", "matches"):
                self._pattern(node.args[1].text)
        test, self.searches[rule.id] = compile_test(rule, self.rulebook.scoring, self._pattern)
        if rule.names == "search" and (rule.expr or (rule.math and rule.math.claim)):
            return _Step(rule, searching(rule, guarded(rule, rule.when, test)), nodes)
        if rule.each and rule.when and not free_variables(rule.when):
            return _Step(rule, test, nodes, guarded(rule, rule.when, lambda evaluation: None))
        return _Step(rule, guarded(rule, rule.when, test), nodes)

    def _pattern(self, source: str) -> Pattern:
        patterns = self.rulebook.patterns
        return patterns.get(source) or patterns.setdefault(source, compile_pattern(source))


_programs: WeakKeyDictionary[Sheet, _Program] = WeakKeyDictionary()


class Decision:
    """One pass over a document. It keeps the `working` of the pairs that are wanted, and the `doubts` of any."""

    def __init__(
        self,
        sheet: Sheet,
        document: Any,
        today: str | None,
        steps: int,
        wanted: Collection[Pair] | None = None,
        *,
        terse: bool = False,
    ) -> None:
        self._program = program = _programs.get(sheet) or _programs.setdefault(sheet, _Program(sheet))
        self._evaluation = Evaluation(program.rulebook, document, program.formulas, today)
        if terse:
            evaluation = self._evaluation
            evaluation.words, evaluation.tells_breaches = 0, False
        self._left, self._wanted, self._listed = steps, wanted, 0
        self._is_plain = wanted is None and program.rulebook.scoring.fixed_text
        """Whether there is neither working nor a doubt to keep."""
        self._uncounted = 0
        self._items: dict[tuple[Node, Node | None], Items] = {}
        self.working: dict[Pair, Working] = {}
        self.doubts: dict[Pair, set[str]] = {}

    def outcomes(self) -> list[Outcome]:
        """Decide every rule."""
        program, evaluation = self._program, self._evaluation
        outcomes: list[Outcome] = []
        charge(program.nodes)
        for step in self._by_entry() if program.over_entries else program.steps:
            rule = step.rule
            evaluation.begin(self._left)
            if rule.each:
                outcomes += self._each(step, rule.each, limits.OUTCOMES - len(outcomes))
            elif self._wanted is not None and rule.schema and not evaluation.scoring.strict_schemas:
                # Such a schema has no working, and takes no steps from other rules.
                self._one(rule, step.subject, guarded(rule, rule.when, lambda evaluation: None))
            elif (outcome := self._one(rule, step.subject, step.test)) is not None:
                outcomes.append(outcome)
            self._left -= evaluation.allowed - evaluation.steps
        return outcomes

    def _one(self, rule: Rule, subject: str, test: Test) -> Outcome | None:
        try:
            outcome = test(self._evaluation) if self._is_plain else self._followed(rule, subject, test)
        except (Defect, Undecided) as error:
            outcome = unmet(rule, subject, error)
        return self._identified(rule, outcome) if outcome and outcome.status == "fail" else outcome

    def _identified(self, rule: Rule, outcome: Outcome, *, has_item: bool = False) -> Outcome:
        """A flag with what it rests on, unless its test has said so."""
        if outcome.identities or outcome.status != "fail" or not self._evaluation.tells_breaches:
            return outcome
        tested = has_item or not rule.each
        search, inputs = self._program.searches[rule.id], in_inputs(rule, has_item=has_item)
        return identified(self._evaluation, outcome, lambda scope: (tested and search(scope)) or inputs(scope))

    def _followed(self, rule: Rule, subject: str, test: Test) -> Outcome | None:
        evaluation = self._evaluation
        if self._wanted is not None:
            # A calculation is recomputed once, so its working has to be kept even by a rule that is not wanted.
            shown = (rule.id, subject) in self._wanted or not (rule.each and subject)
            evaluation.follow(Trace() if shown and evaluation.words > 0 else None)
        try:
            return test(evaluation)
        finally:
            if evaluation.doubts:
                self.doubts[rule.id, subject], evaluation.doubts = evaluation.doubts, set()
            if evaluation.trace:
                evaluation.words -= _STEPS_TO_SHOW_A_VALUE * (1 + len(evaluation.trace.reads))
                if (rule.id, subject) in (self._wanted or ()):
                    self.working[rule.id, subject] = _working(evaluation.trace)
                evaluation.follow(None)

    def _each(self, step: _Step, each: Node, room: int) -> list[Outcome]:
        """One outcome for each item. Those of items that pass are counted in one when there are many."""
        rule, evaluation = step.rule, self._evaluation
        if step.whole and (skipped := self._one(rule, "", step.whole)):
            return [skipped]
        try:
            items = self._items.get((each, rule.subject)) or read_items(evaluation, each, rule.subject)
        except (Defect, Undecided) as error:
            return [self._identified(rule, unmet(rule, "", error))]
        self._items = {(each, rule.subject): items}
        if not items.values:
            empty = unmet(rule, "", evaluation.empty(each, "item to check"))
            return [self._identified(rule, empty) if rule.empty == "fail" else Outcome(rule.id, "", "not_applicable")]
        more = min(self._left - evaluation.allowed, ITEM_STEPS * len(items.values))
        evaluation.steps, evaluation.allowed = evaluation.steps + more, evaluation.allowed + more

        outcomes, quiet, loud = list[Outcome](), Counter[str](), 0
        lists_all = len(items.values) <= min(LISTED_PASSES - self._listed, room)
        for index, subject in enumerate(items.subjects):
            try:
                outcome = self._item(step, each, items, index)
            except Spent as spent:
                reached = f"{len(items.values) - index:,} of {len(items.values):,} items were not reached: {spent}"
                return [*outcomes, unmet(rule, "", Spent(reached))]
            if outcome.status in ("pass", "not_applicable"):
                quiet[outcome.status] += 1
                if not lists_all:
                    continue
            elif (loud := loud + 1) > room:
                raise Invalid(f"more items fail than the limit of {limits.OUTCOMES:,} outcomes for a run", "document")
            outcomes.append(replace(outcome, subject=subject))
        if lists_all:
            self._listed += quiet.total()
        elif quiet:
            detail = (
                f"of {len(items.values):,} items, {quiet['pass']:,} pass and {quiet['not_applicable']:,} do not apply"
            )
            status: Status = "pass" if quiet["pass"] else "not_applicable"
            outcomes.append(Outcome(rule.id, "", status, detail=detail, occurrences=quiet["pass"] or 1))
        return outcomes

    def _item(self, step: _Step, each: Node, items: Items, index: int) -> Outcome:
        evaluation = self._evaluation
        evaluation.spend(5 + step.nodes)
        evaluation.bound[ITEM.text] = items.values[index], each, index
        try:
            test = step.test
            outcome = test(evaluation) if self._is_plain else self._followed(step.rule, items.subjects[index], test)
            assert outcome is not None
            if outcome.status == "pass" and index in items.nameless:
                raise Defect(items.nameless[index])
        except Spent:
            raise
        except (Defect, Undecided) as error:
            evaluation.spend(5 * step.nodes)
            outcome = unmet(step.rule, "", error)
        if outcome.status != "fail":
            return outcome
        outcome = self._identified(step.rule, outcome, has_item=True)
        is_named = step.rule.subject and index not in items.nameless
        return outcome if is_named else of_item(evaluation, outcome, items.values[index])

    def _by_entry(self) -> Iterator[_Step]:
        """The steps, with each rule over `calculations` that applies spread over the entries."""
        program, evaluation = self._program, self._evaluation
        spread = {rule.id for rule in program.over_entries if evaluation.entries and self._applies(rule)}
        subjects = _subjects(evaluation) if spread else []
        if len(spread) * (len(subjects) - 1) + len(program.steps) > limits.OUTCOMES:
            raise Invalid(f"would give more outcomes than the limit of {limits.OUTCOMES:,}", "document.calculations")
        for step in program.steps:
            if step.rule.id in spread and step.rule.math:
                claimed = self._claimed() if step.rule.names == "search" else {}
                for subject, named in subjects:
                    charge(100)
                    test: Test = partial(decide_entry, step.rule, step.rule.math, subject, named)
                    if subject in claimed:
                        test = partial(left_to, step.rule, subject, claimed[subject])
                    yield _Step(step.rule, test, 0, subject=subject)
            else:
                yield step

    def _claimed(self) -> dict[str, Rule]:
        """By name, the calculations that other rules hold to the sheet's own formula and tolerance."""
        evaluation, claimed = self._evaluation, {}
        evaluation.begin(self._left)
        for rule in self._program.claiming:
            with suppress(Undecided):
                if not rule.when and (at := claimed_entry(evaluation, rule)) is not None and evaluation.entries:
                    claimed[evaluation.entries[at]["name"]] = rule
        self._left -= evaluation.allowed - evaluation.steps
        return claimed

    def _applies(self, rule: Rule) -> bool:
        """Whether `when` holds. If it cannot be decided, the rule's own test is left to say why."""
        if rule.when is None:
            return True
        main = self._evaluation
        probe = Evaluation(main.rulebook, main.doc, main.formulas, main.today)
        probe.begin(self._left if main.scoring.whole_budget else RULE_STEPS)
        try:
            return truth_of(rule.when)(probe)
        except (Defect, Undecided):
            return False
        finally:
            self.doubts[rule.id, ""] = probe.doubts
            if main.scoring.whole_budget:
                self._left -= probe.allowed - probe.steps
            else:
                self._uncounted += probe.allowed - probe.steps
                if self._uncounted > RUN_STEPS:
                    raise Unsupported("scoring version 1 did not count the steps of `when`, and they are too many")


def _working(trace: Trace) -> Working:
    values = {path: show(value, 20) for path, value in trace.reads.items()}
    relative = None if trace.relative_miss is None else min(float(trace.relative_miss), sys.float_info.max)
    return Working(values, trace.arithmetic, trace.band, trace.self_attested, relative)


def _subjects(evaluation: Evaluation) -> list[tuple[str, bool]]:
    """The subject of each entry, and whether that is its name. Entries that share a name share a subject."""
    subjects: dict[str | int, tuple[str, bool]] = {}
    charge(10 * len(evaluation.entries or ()))
    for position, entry in enumerate(evaluation.entries or ()):
        key = entry_key(entry, evaluation.scoring)
        subjects.setdefault(key or position, (entry["name"], True) if key else (f"calculations[{position}]", False))
        if len(subjects) > limits.OUTCOMES:
            break
    return list(subjects.values())
