"""What a sheet's schemas say of the kind of each value, and the expressions that cannot work with those kinds."""

from collections.abc import Iterable, Iterator

from sheets.decoding import decode_json
from sheets.engine.expressions.dates import as_date_value
from sheets.engine.expressions.printing import render
from sheets.engine.expressions.signatures import ANY, CONDITION, DATE, FUNCTIONS, LIST, NUMBER, NUMBERS, OBJECT, TEXT
from sheets.engine.expressions.syntax import ITEM
from sheets.engine.expressions.values import KINDS, clip
from sheets.engine.schemas.assertions import TYPE_OF_KEYWORD, TYPES, listed
from sheets.engine.schemas.structure import Schema, Structure
from sheets.model import Node, Rule

Place = tuple[str | None, ...]
"""The keys that lead to a value in the document. None stands for any item of a list."""
Bound = dict[str, Place | None]

GIVES = {
    **dict.fromkeys(("compare", "and", "or", "not", "true", "false"), CONDITION),
    **dict.fromkeys(("number", "arithmetic", "negate", "calc"), NUMBER),
    **dict.fromkeys(("list", "for", "flatten"), LIST),
    "string": TEXT,
    "null": "null",
}
_MOST_PLACES = 20_000
_ADVICE = {
    (TEXT, NUMBER): "write number({})",
    (DATE, NUMBER): "write days(from, to) for the days between two dates, or add_days(date, days)",
    (TEXT, LIST): "write len({}) for the length of a text",
    (NUMBER, DATE): 'write a date in quotes, as in "2026-03-31"',
}


def gives(node: Node) -> str | None:
    """The kind of a node's value, if that does not depend on the document."""
    kind = FUNCTIONS[node.text].gives if node.op == "call" else GIVES.get(node.op)
    return None if kind == ANY else kind


class Kinds:
    """The kinds that a sheet's rules fix. A rule with a `when` fixes none."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._declared: dict[Place, set[str]] = {}
        self._used: set[Place | None] = set()
        for rule in rules:
            start = _variables(rule).get(ITEM.text, ())
            if rule.schema and not rule.when and start is not None:
                self._declare(Structure(decode_json(rule.schema.encode())), start)
            if not rule.when:
                self._used.add(_place(rule.each, {}) if rule.each else None)
                uses = (use for node, bound in _nodes(rule) for use in _uses(node, bound))
                self._used.update(_place(arg, bound) for arg, _, bound in uses)

    def faults(self, rule: Rule) -> Iterator[str]:
        """What can never work in a rule, with what to write."""
        for node, bound in reversed(list(_nodes(rule))):
            for arg, wanted, inner in _uses(node, bound):
                found = self._of(arg, inner)
                if found and not any(_serves(kind, wanted, arg) for kind in found):
                    yield _fault(node, arg, min(found), wanted)
            for sign, left, right in _links(node):
                yield from self._unlike(node, sign, left, right, bound)
            if node.text in ("len", "count") and node.op == "call":
                [arg] = node.args
                if arg.op == "for" and gives(arg.args[0]) == CONDITION:
                    yield f"{_shown(node)} counts the false ones too; put the condition after `if`"
                if (found := self._of(arg, bound)) and found <= {NUMBER, CONDITION}:
                    yield _fault(node, arg, min(found), "a list or text")

    def loose(self, rule: Rule) -> Iterator[str]:
        """Each `len` or `in` on a value that may as well be text as a list."""
        for node, bound in _nodes(rule):
            sized = [(node.args[0], "len() also counts the characters of a text")] if node.text == "len" else []
            sized += [(right, "`in` also finds a part of a text") for sign, _, right in _links(node) if "in" in sign]
            for arg, why in sized if node.op in ("call", "compare") else ():
                place = _place(arg, bound)
                declared = self._declared.get(place or (), {TEXT, LIST}) if place is not None else set()
                if len(declared - {"null"}) > 1 and place not in self._used:
                    yield f"no rule fixes the type of {_shown(arg)}, and {why}; give it a `type` in a schema"

    def _unlike(self, node: Node, sign: str, left: Node, right: Node, bound: Bound) -> Iterator[str]:
        first, second = self._of(left, bound), self._of(right, bound)
        if "in" in sign or "null" in (left.op, right.op):
            return
        for arg, found, other in ((left, first, second), (right, second, first)):
            if found and sign[0] in "<>" and found.isdisjoint((NUMBER, DATE, TEXT)):
                yield _fault(node, arg, min(found), "a number or a date")
            elif found and other == {NUMBER} and NUMBER not in found:
                yield _fault(node, arg, min(found), NUMBER)

    def _of(self, node: Node, bound: Bound) -> set[str]:
        if kind := gives(node):
            return {DATE if node.op == "string" and as_date_value(node.text) else kind}
        place = _place(node, bound)
        return set() if place is None else self._declared.get(place, set())

    def _declare(self, structure: Structure, start: Place) -> None:
        waiting: list[tuple[Schema, Place]] = [(structure.root, start)]
        # A schema that refers to itself has no end.
        for schema, place in waiting:
            if ("type" in schema or place not in self._declared) and (kinds := _kinds(schema)):
                before = self._declared.setdefault(place, kinds)
                self._declared[place] = (before | {DATE} if TEXT in before else before) & kinds or before
            if len(waiting) < min(_MOST_PLACES, 20 * len(structure.parts)):
                below = [(child, (*place, key)) for key, child in schema.get("properties", {}).items()]
                below += [] if "prefixItems" in schema else [(schema.get("items"), (*place, None))]
                below += [(part, place) for part in structure.conjuncts(schema)]
                waiting += [(child, at) for child, at in below if type(child) is dict]


def _kinds(schema: Schema) -> set[str]:
    names = listed(schema.get("type", [TYPE_OF_KEYWORD[key] for key in schema if key in TYPE_OF_KEYWORD]))
    kinds = {KINDS[TYPES[name][0]] for name in names}
    return kinds - {TEXT} | {DATE} if schema.get("format") in ("date", "date-time") else kinds


def _variables(rule: Rule) -> Bound:
    return {ITEM.text: _item_of(rule.each, {})} if rule.each else {}


def _nodes(rule: Rule) -> Iterator[tuple[Node, Bound]]:
    """Every node of a rule, with where the items of its variables are."""
    waiting = [(tree, _variables(rule)) for tree in reversed(rule.trees)]
    while waiting:
        node, bound = waiting.pop()
        yield node, bound
        inner = bound | {node.text: _item_of(node.args[1], bound)} if node.op == "for" else bound
        waiting += reversed([(arg, bound if index == 1 else inner) for index, arg in enumerate(node.args)])


def _item_of(source: Node, bound: Bound) -> Place | None:
    place = _place(source, bound)
    return None if place is None else (*place, None)


def _place(node: Node, bound: Bound) -> Place | None:
    start, *keys = node.args if node.op == "path" else (node,)
    place = () if start.op == "doc" else bound.get(start.text) if start.op == "item" else None
    if place is None or any(key.op not in ("string", "number") for key in keys):
        return None
    return (*place, *(key.text if key.op == "string" else None for key in keys))


def _uses(node: Node, bound: Bound) -> Iterator[tuple[Node, str, Bound]]:
    """The operands that must be of one kind, with that kind."""
    if node.op in ("arithmetic", "negate", "and", "or", "not"):
        yield from ((arg, GIVES[node.op], bound) for arg in node.args)
    elif node.op == "for":
        yield node.args[1], LIST, bound
    elif node.op == "call":
        for index, arg in enumerate(node.args):
            wanted = FUNCTIONS[node.text].kind_of(index)
            if wanted == NUMBERS and arg.op == "for":
                yield arg.args[0], NUMBER, bound | {arg.text: _item_of(arg.args[1], bound)}
            elif wanted != ANY:
                yield arg, LIST if wanted == NUMBERS else wanted, bound


def _links(node: Node) -> Iterator[tuple[str, Node, Node]]:
    return zip(node.text.split(","), node.args, node.args[1:], strict=False) if node.op == "compare" else iter(())


def _serves(kind: str, wanted: str, node: Node) -> bool:
    return kind == wanted or ({kind, wanted} == {TEXT, DATE} and (kind == DATE or node.op != "string"))


def _fault(node: Node, arg: Node, found: str, wanted: str) -> str:
    advice = _ADVICE.get((found, wanted), "write values({})" if (found, wanted) == (OBJECT, LIST) else "")
    cause = f"{_shown(node)} can never work: {_shown(arg)} is {found}, not {wanted}"
    return f"{cause}; {advice.format(_shown(arg))}" if advice else cause


def _shown(node: Node) -> str:
    return clip(render(node), 120)
