"""Which of a sheet's formulas each `calc()` leads to."""

from collections.abc import Iterable
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter

from sheets.engine.expressions.syntax import calc_key, height
from sheets.engine.expressions.values import EXACT
from sheets.errors import Invalid, quoted
from sheets.model import Node, Rule

CHAIN_DEPTH = 120
_LEVELS_OF_A_CALL = 2


def meaning(node: Node) -> Node:
    """A tree without the spelling of its numbers and calculation names."""
    if node.op == "number":
        return Node("number", EXACT.to_sci_string(EXACT.normalize(Decimal(node.text))))
    return Node(node.op, calc_key(node.text) if node.op == "calc" else node.text, tuple(map(meaning, node.args)))


def calcs_in(*trees: Node | None) -> set[str]:
    """The keys of the calculations that these trees name."""
    return {calc_key(node.text) for tree in trees if tree for node in tree.walk() if node.op == "calc"}


def tables_in(*trees: Node) -> set[str]:
    """The names of the tables that these trees look in."""
    return {node.args[0].text for tree in trees for node in tree.walk() if (node.op, node.text) == ("call", "lookup")}


def sheet_formulas(rules: Iterable[Rule]) -> dict[str, Node]:
    """The sheet's formula for each calculation, every one after those that it uses."""
    formulas: dict[str, Node] = {}
    owners: dict[str, str] = {}
    for index, rule in enumerate(rules):
        if rule.math and rule.math.calc and rule.math.formula:
            key, path = calc_key(rule.math.calc), f"eval_spec.rules[{index}].math.formula"
            if key in formulas and meaning(formulas[key]) != meaning(rule.math.formula):
                cause = f"{quoted(rule.math.calc)} has another formula at {owners[key]}; calc() needs one"
                raise Invalid(cause, path)
            formulas.setdefault(key, rule.math.formula)
            owners.setdefault(key, path)
    uses = {key: sorted(calcs_in(formula) & formulas.keys()) for key, formula in formulas.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1]
        cause = f"the formula needs its own result: {' → '.join(map(quoted, cycle[:6]))}"
        raise Invalid(cause, owners[cycle[0]]) from None
    depths: dict[str, int] = {}
    for key in order:
        depths[key] = height(formulas[key]) + _LEVELS_OF_A_CALL + max((depths[used] for used in uses[key]), default=0)
        if depths[key] > CHAIN_DEPTH:
            raise Invalid(f"formulas nest through calc() deeper than the limit of {CHAIN_DEPTH} levels", owners[key])
    return {key: formulas[key] for key in order}
