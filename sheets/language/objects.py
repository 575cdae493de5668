"""The object form of an expression to the same tree that its text gives."""

from decimal import Decimal
from typing import Any

from sheets import limits
from sheets.engine.expressions import syntax
from sheets.engine.expressions.printing import render
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.language.sections import Section, located
from sheets.model import Node
from sheets.scoring_versions import ScoringVersion
from sheets.text import has_recent_letter

OPERATIONS = dict.fromkeys(syntax.COMPARISONS, ("left", "right")) | {
    "and": ("terms",),
    "or": ("terms",),
    "not": ("term",),
    "if": ("cond", "then"),
    "all_nonempty": ("array", "field"),
}
OPERANDS = ("field", "calc", "len")


def read_expression(value: Any, path: str, scoring: ScoringVersion) -> Node:
    """The tree of an expression that a sheet gives as text, as an object or as a constant."""
    if type(value) is str:
        with located(path):
            return syntax.parse_expression(value, scoring)
    return read_operand(value, path, scoring)


def read_operand(value: Any, path: str, scoring: ScoringVersion) -> Node:
    """The tree of the object form, in which a string stands for itself."""
    tree = _operand(value, path)
    with located(path):
        syntax.check_tree(tree, scoring)
        if len(render(tree)) > limits.EXPRESSION_CHARS:
            raise Invalid(
                f"written as text, the expression is past the limit of {limits.EXPRESSION_CHARS:,} characters"
            )
    return tree


def _operand(value: Any, path: str) -> Node:
    if type(value) is str:
        return Node("string", value)
    if type(value) is int or type(value) is Decimal:
        number = Node("number", str(value).removeprefix("-").upper())
        return Node("negate", "", (number,)) if value < 0 else number
    if type(value) is list:
        return Node("list", "", tuple(_operand(item, f"{path}[{index}]") for index, item in enumerate(value)))
    if type(value) is not dict:
        return syntax.CONSTANTS[str(value)]
    if "op" in value:
        return _operation(value, path)
    section = Section(value, path, (*OPERANDS, "op"))
    key = section.one_of(OPERANDS)
    if key == "calc":
        if not syntax.calc_key(section.text(key)):
            raise Invalid("needs the name of a calculation", section.at(key))
        return Node("calc", section.text(key))
    field = _path(syntax.DOC, section, key)
    return Node("call", "len", (field,)) if key == "len" else field


def _operation(value: dict[str, Any], path: str) -> Node:
    op = str(value["op"])
    if op == "approx":
        raise Invalid("approx can only be the outermost operator of a rule's expr", f"{path}.op")
    if op not in OPERATIONS:
        raise Invalid(f"unknown operator {quoted(op)}{did_you_mean(op.lower(), [*OPERATIONS, 'approx'])}", f"{path}.op")
    section = Section(value, path, ("op", *OPERATIONS[op]))
    if op == "all_nonempty":
        array = _path(syntax.DOC, section, "array")
        filled = Node("call", "filled", (_path(Node("item", "item"), section, "field"),))
        some = Node("compare", ">", (Node("call", "len", (array,)), Node("number", "0")))
        return Node("and", "", (some, Node("call", "all", (Node("for", "item", (filled, array, syntax.TRUE)),))))
    if op in ("and", "or"):
        if not section.items("terms"):
            raise Invalid("needs at least one term", section.at("terms"))
        return Node(op, "", tuple(_operand(term, at) for term, at in section.items("terms")))
    args = tuple(_operand(section.required(key), section.at(key)) for key in OPERATIONS[op])
    if op == "if":
        return Node("if", "", (*args, syntax.TRUE))
    return Node("not", "", args) if op == "not" else Node("compare", op, args)


def _path(start: Node, section: Section, key: str) -> Node:
    """Follow `a.b[0].c` from `start`. Between the dots a key may hold anything but brackets."""
    for part in section.text(key).split("."):
        name, *indexes = part.split("[")
        if not name or "]" in name or not all(_is_index(index) for index in indexes):
            raise Invalid(f"{quoted(section.text(key))} is not a path such as deal.units[0].rent", section.at(key))
        start = syntax.step(start, Node("string", name))
        for index in indexes:
            start = syntax.step(start, Node("number", str(int(index[:-1]))))
    return start


def _is_index(text: str) -> bool:
    return text.endswith("]") and len(text) < 10 and text[:-1].isdecimal() and not has_recent_letter(text)
