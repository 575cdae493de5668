"""A document's `calculations`: finding an entry, and recomputing it by the sheet's formula or by its own."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgspec

from sheets import limits
from sheets.engine.expressions import platform
from sheets.engine.expressions.budget import RULE_STEPS, RUN_STEPS, Spent
from sheets.engine.expressions.evaluation import number_of
from sheets.engine.expressions.reasons import worked
from sheets.engine.expressions.scope import READS, Rulebook, Scope
from sheets.engine.expressions.spelling import other_names, respell
from sheets.engine.expressions.syntax import DOC, PastLimit, calc_key, parse_expression
from sheets.engine.expressions.values import KINDS, Defect, Number, Undecided, clip, numeral, settle
from sheets.errors import Invalid, Unsupported, quoted
from sheets.model import Node
from sheets.scoring_versions import ScoringVersion
from sheets.text import strip
from sheets.watching import charge

WORD_STEPS = RUN_STEPS // 2
"""For all the details of one run, or all its working. Running out of them shortens words, and moves no outcome."""
BREACH_STEPS = RUN_STEPS // 5
"""For finding the breaches behind all the flags of one run. Running out of them moves no outcome either."""

T = TypeVar("T")

_encode = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
_PLACEHOLDERS = {True: re.compile(r"calculations\[[0-9]+\]"), False: re.compile(r"calculations\[\d+\]")}
_STEPS_TO_READ_A_CHARACTER = 10
_STEPS_TO_COMPILE_A_CHARACTER = 30
_STEPS_TO_PRINT_A_NODE = 40
_READ_TEXT = ("number", "days", "year", "month")
_FORMULAS_KEPT = 256
_key = lru_cache(maxsize=1024)(calc_key)


class Formula(NamedTuple):
    """A tree and its closure."""

    tree: Node
    compute: Callable[[Scope], Number]
    names: frozenset[str] = frozenset()
    """Of a submitter's formula: the inputs that it reads."""


class Unnamed(Defect):
    """A submitter's formula reads a name that is not among its inputs."""


class Trace:
    """What replay shows of one evaluation."""

    def __init__(self) -> None:
        self.reads: dict[str, Any] = {}
        self.arithmetic: str | None = None
        self.self_attested = False
        self.band: str | None = None
        self.relative_miss: Decimal | None = None


_Recomputed = tuple[Number | Defect | Undecided, Trace | None, set[str]]


class Evaluation(Scope):
    """The scope of a sheet's expressions over one document. Each calculation is recomputed once."""

    __slots__ = (
        *("_digests", "_found", "_positions", "_seen", "_spare"),
        *("allowed", "entries", "formulas", "names", "tells_breaches", "trace", "whole", "words"),
    )

    def __init__(self, rulebook: Rulebook, doc: Any, formulas: dict[str, Formula], today: str | None = None) -> None:
        Scope.__init__(self, rulebook, doc, RULE_STEPS)
        self.today, self.tells_breaches = today, rulebook.scoring.tells_breaches
        self.allowed, self.words = RULE_STEPS, WORD_STEPS
        self.whole = doc
        """The document, even while a rule that searches is shown another."""
        self.formulas = formulas
        self.trace: Trace | None = None
        entries = doc.get("calculations") if type(doc) is dict else None
        self.entries: list[Any] | None = entries if type(entries) is list else None
        self.names: object = None
        """What rules that search have found out about the document."""
        self._positions: dict[str, list[int]] | None = None
        self._found: dict[str, _Recomputed] = {}
        self._seen: dict[str, Formula] = {}
        self._spare = BREACH_STEPS
        self._digests: dict[int, tuple[str, Any]] = {}

    def begin(self, left: int) -> None:
        """Start on a rule, in a run that has so many steps left."""
        self.steps = self.allowed = RULE_STEPS if left > RULE_STEPS else left
        self.held = 0
        if self.bound or self.known:
            self.bound, self.known = {}, {}

    def follow(self, trace: Trace | None) -> None:
        """Record in `trace` from here on."""
        self.trace, self.reads = trace, trace.reads if trace else None
        self.notes = len(trace.reads) if trace else 0

    def positions(self) -> dict[str, list[int]]:
        """Where each usable name occurs."""
        if self._positions is None:
            self._positions = {}
            abbreviated: dict[str, list[int]] = {}
            charge(10 * len(self.entries or ()))
            for position, entry in enumerate(self.entries or ()):
                if key := entry_key(entry, self.scoring):
                    self._positions.setdefault(key, []).append(position)
                    for other in other_names(entry["name"]) if self.scoring.finds_names and ")" in key else ():
                        abbreviated.setdefault(calc_key(other), []).append(position)
            for key, found in abbreviated.items():
                self._positions.setdefault(key, found)
        return self._positions

    def entry(self, name: str) -> tuple[dict[str, Any], int]:
        """The one entry of that name, and its position."""
        positions = (self._positions or self.positions()).get(_key(name))
        if not positions or not self.entries:
            raise Defect(f"missing input: the calculation {quoted(name)}")
        if len(positions) > 1:
            raise Defect(f"missing input: the calculation {quoted(name)} (it appears {len(positions):,} times)")
        return self.entries[positions[0]], positions[0]

    def stated(self, entry: dict[str, Any], position: int) -> Number:
        """The result that an entry states."""
        result: Number = _field(entry, position, "result", (int, Decimal))
        if self.reads is not None:
            self.reads[f"calculations[{position}].result"] = result
        return result

    def calc(self, name: str) -> Number:
        """The recomputed value of a calculation."""
        key = _key(name)
        result, inner, doubts = self._found.get(key) or self._found.setdefault(key, self._recompute(name, key))
        if doubts:
            self.doubts |= doubts
        if inner and self.trace:
            self.trace.self_attested |= inner.self_attested
            self.trace.arithmetic = inner.arithmetic
            if len(self.trace.reads) < READS:
                self.trace.reads.update(inner.reads)
        if isinstance(result, Exception):
            raise type(result)(*result.args)
        if self.reads is not None and len(self.reads) < READS:
            self.reads[f'calc("{name}")'] = settle(result)
        return result

    def by_own_formula(self, entry: dict[str, Any], position: int) -> Number:
        """Recompute an entry from the formula and inputs that the submitter gave."""
        text, inputs = _field(entry, position, "formula", (str,)), entry.get("inputs")
        where = f"calculations[{position}]"
        if not strip(text):
            raise Defect(f"missing input: {where}.formula")
        if len(text) <= limits.EXPRESSION_CHARS:
            self.spend(len(text) * (1 if text in self._seen else _STEPS_TO_READ_A_CHARACTER))
            self.work(0 if text in self._seen else len(text) * _STEPS_TO_COMPILE_A_CHARACTER)
            if not self.scoring.fixed_text:
                self.doubts |= platform.doubts_in_source(text)
        try:
            formula = self._read_formula(text, inputs)
        except PastLimit as error:
            raise Defect(f"{where}.formula: {error.cause}") from None
        except Invalid as error:
            raise Undecided(f"the formula {quoted(text)} cannot be read: {error.cause}") from None
        reads: dict[str, Any] = {}
        scope = self._over(inputs, f"{where}.inputs", reads)
        try:
            result = formula.compute(scope)
        except Defect as defect:
            raise defect if type(inputs) is dict and formula.names <= inputs.keys() else Unnamed(*defect.args) from None
        finally:
            self.steps, self.held = scope.steps, scope.held
            if self.trace:
                self.trace.reads.update(reads)
        if not any(type(value) in (int, Decimal, list) for value in reads.values()) and not (
            reads and any(node.op == "call" and node.text in _READ_TEXT for node in formula.tree.walk())
        ):
            raise Undecided(f"the formula {quoted(text)} reads no input, so it proves nothing")
        if self.trace:
            self.trace.self_attested = True
            self.trace.arithmetic = self.aside(formula.tree, lambda: self._worked_over(inputs, formula.tree, result))
        return result

    def _read_formula(self, text: str, inputs: Any) -> Formula:
        """As it is written or, if that fails, with its names spelled as the inputs are."""
        may_respell = self.scoring.finds_names and type(inputs) is dict and len(text) <= limits.EXPRESSION_CHARS
        try:
            formula = self._seen.get(text) or own_formula(text, self.scoring)
            if len(self._seen) < _FORMULAS_KEPT:
                self._seen[text] = formula
            if not may_respell or formula.names <= inputs.keys():
                return formula
        except Invalid as error:
            if not may_respell or isinstance(error, PastLimit):
                raise
        self.spend(_STEPS_TO_READ_A_CHARACTER * len(inputs))
        respelled = respell(text, inputs)
        self.spend(_STEPS_TO_COMPILE_A_CHARACTER * len(respelled))
        return own_formula(respelled, self.scoring)

    def aside(self, tree: Node, describe: Callable[[], str]) -> str | None:
        """Evaluate a tree for the sake of words, leaving no mark on the steps or the trace.

        Words may cost a few times what the rule has, so a branch that was not taken is worked only if that is cheap.
        """
        printing = _STEPS_TO_PRINT_A_NODE * size(tree)
        if printing > self.words:
            return None
        charge(printing)
        allowed = min(self.words - printing, RULE_STEPS, printing + 4 * (self.allowed - self.steps))
        words, cost = self._unmarked(allowed, describe)
        self.words -= printing + cost
        return words

    def on_the_side(self, search: Callable[["Evaluation"], T]) -> T | None:
        """The same for the sake of a flag's breaches, which have steps of their own. None if those run out."""
        if self._spare <= 0:
            return None
        found, cost = self._unmarked(min(self._spare, RULE_STEPS), lambda: search(self))
        self._spare -= cost
        return found

    def digest_of(self, value: Any) -> str:
        """A short name for a value of the document. A long one is gone through once."""
        if type(value) is int or type(value) is Decimal:
            return numeral(value)
        if id(value) not in self._digests:
            charge(10 + (len(data := _encode(value)) >> 6))
            # The value itself is kept so that no other can take its address.
            self._digests[id(value)] = sha256(data).hexdigest(), value
        return self._digests[id(value)][0]

    def _unmarked(self, allowed: int, work: Callable[[], T]) -> tuple[T | None, int]:
        """What some work gives within these steps, and how many it took."""
        before = self.steps, self.held, self.known, self.doubts
        trace, found = self.trace, len(self._found)
        self.steps, self.held, self.known, self.doubts = allowed, 0, self.known.copy(), set()
        self.follow(None)
        try:
            result = work()
        except (Unsupported, Spent):
            result = None
        finally:
            # A calculation first reached here was not paid for, so it must not be remembered.
            while len(self._found) > found:
                self._found.popitem()
            cost = len(self.known) + allowed - self.steps
            self.steps, self.held, self.known, self.doubts = before
            self.follow(trace)
        return result, cost

    def by_formula(self, formula: Formula) -> Number:
        """Recompute a value from the document."""
        result = formula.compute(self)
        if self.trace:
            self.trace.arithmetic = self.aside(formula.tree, lambda: worked(formula.tree, self, settle(result)))
        return result

    def _over(self, inputs: Any, root: str = "", reads: dict[str, Any] | None = None) -> Scope:
        scope = Scope(self.rulebook, inputs, self.steps, root, reads)
        scope.held, scope.doubts = self.held, self.doubts
        return scope

    def _worked_over(self, inputs: Any, tree: Node, result: Number) -> str:
        scope = self._over(inputs)
        text = worked(tree, scope, settle(result))
        self.steps = scope.steps
        return text

    def _recompute(self, name: str, key: str) -> _Recomputed:
        outer, bound, doubts = self.trace, self.bound, self.doubts
        inner, self.bound, self.doubts = Trace() if outer else None, {}, set()
        if outer:
            self.follow(inner)
        try:
            entry, position = self.entry(name)
            formula = self.formulas.get(key)
            return self.by_formula(formula) if formula else self.by_own_formula(entry, position), inner, self.doubts
        except (Defect, Undecided) as error:
            return type(error)(clip(str(error), 500)), inner, self.doubts
        finally:
            self.bound, self.doubts = bound, doubts
            if outer:
                self.follow(outer)


@lru_cache(maxsize=4096)
def size(tree: Node) -> int:
    """How many nodes a tree has."""
    return sum(1 for _ in tree.walk())


def entry_key(entry: Any, scoring: ScoringVersion) -> str:
    """The key of an entry's name; "" unless that name can be an outcome's subject."""
    name = entry.get("name") if type(entry) is dict else None
    if type(name) is not str or len(name) > limits.IDENTIFIER_CHARS:
        return ""
    return _usable_key(name, scoring.fixed_text)


@lru_cache(maxsize=1024)
def _usable_key(name: str, fixed_text: bool) -> str:
    # Entries without a name take their position as their subject, so no name may look like one.
    return "" if limits.CONTROL_CHARACTER.search(name) or _PLACEHOLDERS[fixed_text].fullmatch(name) else calc_key(name)


@lru_cache(maxsize=512)
def own_formula(text: str, scoring: ScoringVersion) -> Formula:
    """A formula over nothing but its own inputs."""
    tree = parse_expression(text, scoring)
    for node in tree.walk():
        if node.op == "calc" or (node.op == "call" and node.text in ("lookup", "today", "matches")):
            raise Invalid(f"{'calc' if node.op == 'calc' else node.text}() is for sheets; give the value as an input")
    paths = (node.args for node in tree.walk() if node.op == "path")
    return Formula(tree, number_of(tree), frozenset(path[1].text for path in paths if path[0] == DOC))


def _field(entry: dict[str, Any], position: int, key: str, types: tuple[type, ...]) -> Any:
    value = entry.get(key)
    if type(value) not in types:
        why = "" if value is None else f" (it is {KINDS[type(value)]}, not {KINDS[types[0]]})"
        raise Defect(f"missing input: calculations[{position}].{key}{why}")
    return value
