"""A document's `calculations`: finding an entry, and recomputing it by the sheet's formula or by its own."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from sheets import limits
from sheets.engine.expressions.evaluation import number_of
from sheets.engine.expressions.reasons import worked
from sheets.engine.expressions.scope import READS, RULE_STEPS, Scope
from sheets.engine.expressions.syntax import PastLimit, calc_key, parse_expression
from sheets.engine.expressions.values import KINDS, Defect, Number, Undecided, clip, settle
from sheets.errors import Invalid, quoted
from sheets.model import Node

_PLACEHOLDER = re.compile(r"calculations\[\d+\]")
_STEPS_TO_READ_A_CHARACTER = 10
_FORMULAS_KEPT = 256
_key = lru_cache(maxsize=1024)(calc_key)


class Formula(NamedTuple):
    """A tree and its closure."""

    tree: Node
    compute: Callable[[Scope], Number]


class Trace:
    """What replay shows of one evaluation."""

    def __init__(self) -> None:
        self.reads: dict[str, Any] = {}
        self.arithmetic: str | None = None
        self.self_attested = False
        self.band: str | None = None
        self.relative_miss: Decimal | None = None


class Evaluation(Scope):
    """The scope of a sheet's expressions over one document. Each calculation is recomputed once."""

    __slots__ = ("_found", "_positions", "_seen", "entries", "formulas", "trace")

    def __init__(self, doc: Any, formulas: dict[str, Formula]) -> None:
        Scope.__init__(self, doc, RULE_STEPS)
        self.formulas = formulas
        self.trace: Trace | None = None
        entries = doc.get("calculations") if type(doc) is dict else None
        self.entries: list[Any] | None = entries if type(entries) is list else None
        self._positions: dict[str, list[int]] | None = None
        self._found: dict[str, tuple[Number | Defect | Undecided, Trace | None]] = {}
        self._seen: dict[str, Formula] = {}

    def follow(self, trace: Trace | None) -> None:
        """Record in `trace` from here on."""
        self.trace, self.reads = trace, trace.reads if trace else None
        self.notes = len(trace.reads) if trace else 0

    def positions(self) -> dict[str, list[int]]:
        """Where each usable name occurs."""
        if self._positions is None:
            self._positions = {}
            for position, entry in enumerate(self.entries or ()):
                if key := entry_key(entry):
                    self._positions.setdefault(key, []).append(position)
        return self._positions

    def entry(self, name: str) -> tuple[dict[str, Any], int]:
        """The one entry of that name, and its position."""
        positions = self.positions().get(_key(name))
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
        result, inner = self._found.get(key) or self._found.setdefault(key, self._recompute(name, key))
        if self.trace and inner:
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
        if not text.strip():
            raise Defect(f"missing input: {where}.formula")
        if len(text) <= limits.EXPRESSION_CHARS:
            self.spend(len(text) * (1 if text in self._seen else _STEPS_TO_READ_A_CHARACTER))
        try:
            formula = self._seen.get(text) or _own_formula(text)
        except PastLimit as error:
            raise Defect(f"{where}.formula: {error.cause}") from None
        except Invalid as error:
            raise Undecided(f"the formula {quoted(text)} cannot be read: {error.cause}") from None
        if len(self._seen) < _FORMULAS_KEPT:
            self._seen[text] = formula
        reads: dict[str, Any] = {}
        scope = Scope(inputs, self.steps, f"{where}.inputs", reads)
        try:
            result = formula.compute(scope)
        finally:
            self.steps = scope.steps
            if self.trace:
                self.trace.reads.update(reads)
        if not any(type(value) in (int, Decimal, list) for value in reads.values()):
            raise Undecided(f"the formula {quoted(text)} reads no input, so it proves nothing")
        if self.trace:
            self.trace.self_attested = True
            self.trace.arithmetic = worked(formula.tree, Scope(inputs, RULE_STEPS), settle(result))
        return result

    def aside(self, describe: Callable[[], str]) -> str:
        """Evaluate for the sake of words, leaving no mark on the steps or the trace."""
        steps, trace = self.steps, self.trace
        self.steps = RULE_STEPS
        self.follow(None)
        # A calculation first reached here was not paid for, so it must not be remembered.
        known = len(self._found)
        text = describe()
        while len(self._found) > known:
            self._found.popitem()
        self.steps = steps
        self.follow(trace)
        return text

    def by_formula(self, formula: Formula) -> Number:
        """Recompute a value from the document."""
        result = formula.compute(self)
        if self.trace:
            self.trace.arithmetic = self.aside(lambda: worked(formula.tree, self, settle(result)))
        return result

    def _recompute(self, name: str, key: str) -> tuple[Number | Defect | Undecided, Trace | None]:
        outer, bound = self.trace, self.bound
        inner, self.bound = Trace() if outer else None, {}
        if outer:
            self.follow(inner)
        try:
            entry, position = self.entry(name)
            formula = self.formulas.get(key)
            return self.by_formula(formula) if formula else self.by_own_formula(entry, position), inner
        except (Defect, Undecided) as error:
            return type(error)(clip(str(error), 500)), inner
        finally:
            self.bound = bound
            if outer:
                self.follow(outer)


def entry_key(entry: Any) -> str:
    """The key of an entry's name; "" unless that name can be an outcome's subject."""
    name = entry.get("name") if type(entry) is dict else None
    if type(name) is not str or len(name) > limits.IDENTIFIER_CHARS:
        return ""
    return _usable_key(name)


@lru_cache(maxsize=1024)
def _usable_key(name: str) -> str:
    # Entries without a name take their position as their subject, so no name may look like one.
    return "" if limits.CONTROL_CHARACTER.search(name) or _PLACEHOLDER.fullmatch(name) else calc_key(name)


@lru_cache(maxsize=512)
def _own_formula(text: str) -> Formula:
    tree = parse_expression(text)
    if any(node.op == "calc" for node in tree.walk()):
        raise Invalid("calc() is for sheets; give the value as an input")
    return Formula(tree, number_of(tree))


def _field(entry: dict[str, Any], position: int, key: str, types: tuple[type, ...]) -> Any:
    value = entry.get(key)
    if type(value) not in types:
        why = "" if value is None else f" (it is {KINDS[type(value)]}, not {KINDS[types[0]]})"
        raise Defect(f"missing input: calculations[{position}].{key}{why}")
    return value
