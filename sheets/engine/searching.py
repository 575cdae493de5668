"""Rules with `names: search`, whose author did not know where in the document each name would stand.

A name is looked for among the document's own fields, then among the results of its calculations, then among their
inputs and the fields of nested objects. One that is not found, or has two values, leaves the rule to a person.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import takewhile
from typing import Any, NamedTuple

from sheets.engine.calculations import Evaluation
from sheets.engine.expressions.comparing import identity
from sheets.engine.expressions.spelling import by_plain_name, other_names, plain
from sheets.engine.expressions.syntax import DOC, ITEM
from sheets.engine.expressions.values import EXACT, Undecided
from sheets.errors import quoted
from sheets.model import Node, Rule
from sheets.outcomes import Outcome

WHOLE = ("result", "output")
"""What Flight Sheets call the document."""
Keys = tuple[str, ...]
_Test = Callable[[Evaluation], Outcome | None]
_OF_A_RESULT = ("result", "calc", "calculated")
_PERCENT = ("%", "percent", "percentage", "pct")
_NESTING = 4
_STEPS_OF_A_NAME = 20


class Found(NamedTuple):
    """A value, and the place among `calculations` of the entry that gives it."""

    value: Any
    entry: int | None = None
    is_result: bool = False


class Names:
    """All that a name may mean in one document."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._doc = evaluation.doc if type(evaluation.doc) is dict else {}
        self._fields: defaultdict[str, list[Found]] = defaultdict(list)
        self._results: defaultdict[str, list[Found]] = defaultdict(list)
        self._others: defaultdict[str, list[Found]] = defaultdict(list)
        self._add(self._fields, self._doc)
        for nested in _nested(self._doc, _NESTING):
            self._add(self._others, nested)
        evaluation.spend(_STEPS_OF_A_NAME * len(evaluation.entries or ()))
        for at, entry in enumerate(evaluation.entries or ()):
            if type(entry) is dict and type(name := entry.get("name")) is str and len(name) <= 200:
                for key in dict.fromkeys(map(plain, (name, *other_names(name)))):
                    self._results[key].append(Found(entry.get("result"), at, True))
            if type(entry) is dict and type(entry.get("inputs")) is dict:
                self._add(self._others, entry["inputs"], at)

    def find(self, keys: Keys, own: int | None = None) -> tuple[Keys, Found]:
        """The keys that make the name, and its value. The inputs of the entry `own` come before those of others."""
        first, *rest = keys
        if first in WHOLE and rest:
            holder = self._doc.get(first)
            if type(holder) is dict and rest[0] in holder:
                return keys[:2], Found(holder[rest[0]])
            return keys[:2], self._named(rest[0], own)
        return keys[:1], self._named(first, own)

    def is_percentage(self, found: Found) -> bool:
        """Whether this is a result that its entry gives in per cent."""
        entries = self._evaluation.entries
        if not entries or found.entry is None or not found.is_result:
            return False
        return entries[found.entry].get("units") in _PERCENT and type(found.value) in (int, Decimal)

    def _named(self, name: str, own: int | None) -> Found:
        if name in self._doc:
            return Found(self._doc[name])
        key = plain(name)
        stems = [key, *(key.removesuffix(suffix) for suffix in _OF_A_RESULT)]
        results = next(filter(None, map(self._results.get, stems)), None)
        others = self._others.get(key, [])
        self._evaluation.spend(len(others))
        mine = [found for found in others if found.entry == own and own is not None]
        candidates = self._fields.get(key) or results or mine or others
        if not candidates:
            raise Undecided(f"{quoted(name)} is not found in the document")
        if len({identity(self._evaluation, found.value) for found in candidates}) > 1:
            raise Undecided(f"{quoted(name)} has more than one value in the document")
        return candidates[0]

    def _add(self, index: dict[str, list[Found]], fields: dict[str, Any], entry: int | None = None) -> None:
        self._evaluation.spend(_STEPS_OF_A_NAME * (1 + len(fields)))
        for key, names in by_plain_name(fields).items():
            index[key] += [Found(fields[name], entry) for name in names]


def searching(rule: Rule, test: _Test) -> _Test:
    """A test that reads the names as they were found."""
    paths = list(dict.fromkeys(keys for tree in rule.trees if tree is not rule.each for keys in _paths(tree)))

    def run(evaluation: Evaluation) -> Outcome | None:
        names, own = _names(evaluation), claimed_entry(evaluation, rule)
        item = evaluation.bound[ITEM.text][0] if rule.each else None
        found: dict[Keys, Found] = {}
        for keys in paths:
            evaluation.spend(_STEPS_OF_A_NAME)
            in_item = type(item) is dict and keys[0] in item
            name, value = (keys[:1], Found(item[keys[0]])) if in_item and item else names.find(keys, own)
            _check_leads_somewhere(value.value, keys, len(name))
            found[name] = value
        stated = {name: each.value for name, each in found.items()}
        shares = {name: EXACT.scaleb(each.value, -2) for name, each in found.items() if names.is_percentage(each)}
        outcome = _over(evaluation, stated, test)
        if not shares or outcome is None or (rule.math and outcome.status == "pass"):
            return outcome
        # 75 in per cent may be meant against 80 or against 0.8.
        other = _over(evaluation, stated | shares, test)
        if other and other.status != outcome.status and not rule.math:
            raise Undecided(f"{quoted(min(shares)[-1])} is in per cent, and the rule may mean that or a fraction")
        return other if other and other.status == "pass" else _over(evaluation, stated, test)

    return run


def claimed_entry(evaluation: Evaluation, rule: Rule) -> int | None:
    """The place of the calculation whose result a rule holds to the sheet's formula."""
    claim = rule.math.claim if rule.math else None
    for keys in _paths(claim) if claim and claim.op == "path" else ():
        found = _names(evaluation).find(keys)[1]
        return found.entry if found.is_result else None
    return None


def _names(evaluation: Evaluation) -> Names:
    if not isinstance(evaluation.names, Names):
        evaluation.names = Names(evaluation)
    return evaluation.names


def _nested(fields: dict[str, Any], depth: int) -> Iterator[dict[str, Any]]:
    for value in fields.values() if depth else ():
        if type(value) is dict:
            yield value
            yield from _nested(value, depth - 1)


def _paths(tree: Node) -> Iterator[Keys]:
    for node in tree.walk():
        if node.op == "path" and node.args[0] == DOC and node.args[1].op == "string":
            yield tuple(key.text for key in takewhile(lambda key: key.op == "string", node.args[1:]))


def _check_leads_somewhere(value: Any, keys: Keys, start: int) -> None:
    for key in keys[start:]:
        if type(value) is not dict or key not in value:
            raise Undecided(f"{quoted('.'.join(keys))} is not found in the document")
        value = value[key]


def _over(evaluation: Evaluation, values: dict[Keys, Any], test: _Test) -> Outcome | None:
    whole, view = evaluation.doc, dict[str, Any]()
    for keys, value in sorted(values.items(), key=lambda pair: -len(pair[0])):
        (view.setdefault(keys[0], {}) if keys[1:] else view)[keys[-1]] = value
    if type(whole) is dict:
        evaluation.spend(len(whole))
        view = whole | view
    evaluation.doc, evaluation.known = view if values else whole, {}
    try:
        return test(evaluation)
    finally:
        evaluation.doc = whole
