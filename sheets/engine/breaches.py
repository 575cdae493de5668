"""What a flag of the engine's rests on, so that one breach of a rule is never taken for another.

A detail names only the first thing that is wrong, so the rule is gone through again, to its end. Each term of an `and`,
each item of an `all`, each repeat under `unique` and each field of a schema that fails is a *breach*. Its identity is a
digest of its place in the rule and the values that it reads. Where numbers fall short of a fixed bound, the size of the
miss stands for them, so that a smaller miss can be told from a larger.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from sheets.engine.calculations import Evaluation, size
from sheets.engine.expressions.budget import Spent
from sheets.engine.expressions.comparing import ORDERINGS, identities
from sheets.engine.expressions.evaluation import list_of, settled_number_of, truth_of, value_of
from sheets.engine.expressions.syntax import DOC, ITEM, free_variables
from sheets.engine.expressions.values import WORKING, Defect, Undecided, numeral
from sheets.engine.schemas.validator import Validator
from sheets.model import Node, Rule
from sheets.outcomes import OFF_BY, Outcome, digest

Search = Callable[[Evaluation], list[str]]
"""The identity of each breach."""

MOST_LISTED = 1_000
"""More breaches than this have one identity between them."""
_STEPS_OF_A_DIGEST = 20
_CALCULATIONS = Node("path", "", (DOC, Node("string", "calculations")))


def identified(evaluation: Evaluation, flag: Outcome, search: Search) -> Outcome:
    """A flag with its breaches. Where finding them costs too much, it is known by the whole document."""
    if not evaluation.tells_breaches:
        return flag
    found = sorted(evaluation.on_the_side(search) or [evaluation.digest_of(evaluation.whole)])
    found = [digest(*found)] if found[MOST_LISTED:] else found
    return replace(flag, occurrences=len(found), identities="\n".join(found))


def of_item(evaluation: Evaluation, flag: Outcome, item: Any) -> Outcome:
    """The flag of an item that has only its place for a name. In another run, another item may stand there."""
    if not flag.identities:
        return flag
    own, lines = evaluation.digest_of(item), (line.partition(OFF_BY) for line in flag.identities.split("\n"))
    found = (f"{digest(own, site)} {OFF_BY}{gap}" if gap else digest(own, site) for site, _, gap in lines)
    return replace(flag, identities="\n".join(sorted(found)))


def in_expression(rule: Rule, tree: Node) -> Search:
    """The breaches of a condition."""
    return lambda evaluation: _search(tree, True, "", bool(rule.each), ())(evaluation)


def in_schema(rule: Rule, validator: Validator) -> Search:
    """The breaches of a schema."""

    def search(evaluation: Evaluation) -> list[str]:
        value = evaluation.bound[ITEM.text][0] if rule.each else evaluation.doc
        return [_digest(evaluation, path, [part]) for path, part in validator.faults(evaluation, value)]

    return search


def in_inputs(rule: Rule, *, has_item: bool) -> Search:
    """The one breach of a rule that lacks an input, by all that it reads."""

    def search(evaluation: Evaluation) -> list[str]:
        trees = [tree for tree in rule.trees if not (has_item and tree is rule.each)]
        trees += [_CALCULATIONS] if rule.math and not rule.math.claim else []
        known = frozenset({ITEM.text} if has_item else ())
        evaluation.spend(sum(map(size, trees)))
        return [_digest(evaluation, "", [_read(evaluation, part) for tree in trees for part in _reads(tree, known)])]

    return search


@lru_cache(maxsize=4096)
def _search(node: Node, wanted: bool, site: str, has_item: bool, variables: tuple[str, ...]) -> Search:
    """Where a condition is not as wanted. `site` is its place in the rule, within the loops of `variables`."""
    whole = _whole(node, wanted, site, has_item, variables)
    if node.op == "not":
        return _search(node.args[0], not wanted, site, has_item, variables)
    if node.op == ("and" if wanted else "or"):
        terms = [_search(term, wanted, f"{site}.{at}", has_item, variables) for at, term in enumerate(node.args)]
        return lambda evaluation: [found for term in terms for found in term(evaluation)]
    if (node.op, node.text) == ("call", "all" if wanted else "any") and node.args[0].op in ("for", "flatten"):
        return _or_else(_in_loop(node.args[0], wanted, site, has_item, variables), whole)
    if (node.op, node.text) == ("call", "unique") and wanted:
        return _or_else(_repeats(node.args[0], site, variables), whole)
    return whole


def _or_else(search: Search, whole: Search) -> Search:
    def either(evaluation: Evaluation) -> list[str]:
        try:
            return search(evaluation)
        except Spent:
            raise
        except (Defect, Undecided):
            return whole(evaluation)

    return either


def _in_loop(node: Node, wanted: bool, site: str, has_item: bool, variables: tuple[str, ...]) -> Search:
    loop = node.args[0] if node.op == "flatten" else node
    element, source, condition = loop.args
    within = (_in_loop if node.op == "flatten" else _search)(element, wanted, site, has_item, (*variables, loop.text))
    read, keep, cost = list_of(source), truth_of(condition), size(element) + size(condition)

    def search(evaluation: Evaluation) -> list[str]:
        values, found = read(evaluation), []
        evaluation.spend(cost * len(values))
        for index, value in enumerate(values):
            evaluation.bound[loop.text] = value, source, index
            if keep(evaluation):
                found += within(evaluation)
        return found

    return search


def _repeats(node: Node, site: str, variables: tuple[str, ...]) -> Search:
    def search(evaluation: Evaluation) -> list[str]:
        values, items = list_of(node)(evaluation), _items(evaluation, variables)
        firsts: dict[object, int] = {}
        places = [firsts.setdefault(key, at) for at, key in enumerate(identities(evaluation, node, values))]
        return [_digest(evaluation, site, [*items, values[first]]) for at, first in enumerate(places) if first != at]

    return search


def _whole(node: Node, wanted: bool, site: str, has_item: bool, variables: tuple[str, ...]) -> Search:
    """A condition that is one breach or none. An item of a loop has no name, so all of it counts."""
    holds, known = truth_of(node), frozenset({*variables, *({ITEM.text} if has_item else ())})
    # A section is as absent from one text as from another.
    read = node.args[1] if wanted and (node.op, node.text) == ("call", "has_section") else node
    reads = _reads(read, known)
    bounded = node.op == "compare" and node.text in ORDERINGS and any(map(_is_fixed, node.args))

    def search(evaluation: Evaluation) -> list[str]:
        try:
            if holds(evaluation) is wanted:
                return []
        except Spent:
            raise
        except (Defect, Undecided):
            pass
        items, values = _items(evaluation, variables), [_read(evaluation, part) for part in reads]
        if bounded and all(type(value) in (int, Decimal) for value in values):
            with suppress(Defect, Undecided, ArithmeticError):
                gap = WORKING.abs(WORKING.subtract(*(settled_number_of(side)(evaluation) for side in node.args)))
                return [f"{_digest(evaluation, site, items)} {OFF_BY}{numeral(gap)}"]
        return [_digest(evaluation, site, items + values)]

    return search


def _is_fixed(node: Node) -> bool:
    return all(part.op in ("number", "negate", "arithmetic") for part in node.walk())


@lru_cache(maxsize=4096)
def _reads(node: Node, known: frozenset[str]) -> tuple[Node, ...]:
    return tuple(dict.fromkeys(_each_read(node, known)))


def _each_read(node: Node, known: frozenset[str]) -> Iterator[Node]:
    """The places of the document that a tree may read. A list that it goes through counts as a whole."""
    args = node.args
    if node.op in ("doc", "calc") or (node.op == "item" and node.text in known):
        yield node
    elif node.op == "for":
        yield from _each_read(args[1], known)
        for part in args[0], args[2]:
            yield from _each_read(part, known - {node.text})
    elif node.op == "path" and args[0].op in ("doc", "item"):
        # The path counts as far as it is the same on every turn of a loop.
        end = next((at for at, arg in enumerate(args) if not free_variables(arg) <= known), len(args))
        if end:
            yield Node("path", "", args[:end]) if end > 1 else args[0]
        for key in args[1:]:
            yield from _each_read(key, known)
    else:
        for arg in args:
            yield from _each_read(arg, known)


def _read(evaluation: Evaluation, node: Node) -> Any:
    try:
        return value_of(node)(evaluation)
    except Spent:
        raise
    except (Defect, Undecided):
        return _read(evaluation, _CALCULATIONS) if node.op == "calc" else None


def _items(evaluation: Evaluation, variables: tuple[str, ...]) -> list[Any]:
    return [evaluation.bound[name][0] for name in variables]


def _digest(evaluation: Evaluation, site: object, values: list[Any]) -> str:
    evaluation.spend(_STEPS_OF_A_DIGEST * (1 + len(values)))
    return digest(site, *map(evaluation.digest_of, values))
