"""Expression text to a tree."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, NoReturn

from sheets import limits
from sheets.decoding import parse_number
from sheets.engine.expressions import platform
from sheets.engine.expressions.dates import as_date_value
from sheets.engine.expressions.signatures import FIRST_FUNCTIONS, FUNCTIONS
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.model import Node
from sheets.scoring_versions import CURRENT, ScoringVersion
from sheets.text import LETTERS, SPACES, fold, words

DEPTH = 40
DOC, TRUE, FALSE, NULL = Node("doc"), Node("true"), Node("false"), Node("null")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
CONSTANTS = {"doc": DOC, "true": TRUE, "True": TRUE, "false": FALSE, "False": FALSE, "null": NULL, "None": NULL}
KEYWORDS = frozenset({"and", "or", "not", "in", "if", "else", "for"})
NAME = re.compile(f"[{LETTERS}][{LETTERS}0-9]*")
ITEM = Node("item", "item")
"""What a rule with `each` calls the item in hand."""

IF, OR, AND, NOT, COMPARE, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)
BINDING = {"or": OR, "and": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "%": PRODUCT, "**": POWER}
BINDING |= dict.fromkeys(COMPARISONS, COMPARE)

_SPELLINGS = {"^": "**", "×": "*", "÷": "/", "−": "-", "≥": ">=", "≤": "<=", "≠": "!="}
_HINTS = {"=": "==", "&": "and", "|": "or", "!": "not", "AND": "and", "OR": "or", "is": "==", "“": '"', "‘": "'"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_NUMBER_OR_STRING = (
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
)


class PastLimit(Invalid):
    """An expression is too long or too deep."""

    @classmethod
    def too_deep(cls) -> "PastLimit":
        """The refusal of deep nesting."""
        return cls(f"the expression is nested deeper than the limit of {DEPTH} levels")


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse_expression(text: str, scoring: ScoringVersion = CURRENT) -> Node:
    """The tree of an expression, or an `Invalid` that says where reading stopped."""
    if len(text) > limits.EXPRESSION_CHARS:
        raise PastLimit(f"the expression is {len(text):,} characters long; the limit is {limits.EXPRESSION_CHARS:,}")
    parser = _Parser(text, scoring)
    tree = parser.expression(IF)
    if parser.token.kind != "end":
        parser.refuse("an operator or the end")
    if height(tree) > DEPTH:
        raise PastLimit.too_deep()
    return check_tree(_resolve(tree), scoring)


def check_tree(tree: Node, scoring: ScoringVersion) -> Node:
    """Refuse a tree that is too deep, or that orders text which is not a date."""
    if height(tree) > DEPTH:
        raise PastLimit.too_deep()
    for node in tree.walk():
        if node.op == "compare":
            for index, operator in enumerate(node.text.split(",")):
                for side in node.args[index : index + 2]:
                    if operator[0] in "<>" and side.op == "string" and not _is_date(side.text, scoring):
                        raise Invalid(f"{operator} compares numbers or ISO dates, and {quoted(side.text)} is text")
    return tree


def height(tree: Node) -> int:
    """How many levels a tree has."""
    levels, level = 0, [tree]
    while level:
        levels, level = levels + 1, [child for node in level for child in node.args]
    return levels


def step(start: Node, key: Node) -> Node:
    """A path that goes one key further."""
    return Node("path", "", (*start.args, key) if start.op == "path" else (start, key))


def calc_key(name: str) -> str:
    """What is left of a calculation's name when case, spaces, `_` and `-` are ignored."""
    return "".join(words(fold(name).replace("_", "").replace("-", "")))


def free_variables(node: Node) -> frozenset[str]:
    """The variables that a tree reads and does not declare."""
    if node.op == "item":
        return frozenset({node.text})
    found = list(map(free_variables, node.args))
    if node.op == "for":
        return (found[0] | found[2]) - {node.text} | found[1]
    return frozenset().union(*found)


def _is_date(text: str, scoring: ScoringVersion) -> bool:
    return (as_date_value(text) if scoring.fixed_text else platform.date_value(text, set())) is not None


@cache
def _token_pattern(fixed_text: bool) -> re.Pattern[str]:
    name, end = (NAME, f"(?![{LETTERS}0-9])") if fixed_text else (platform.NAME, r"\b")
    signs = rf"not[{SPACES}]+in{end}|\*\*|[=!<>]="
    return re.compile(f"{_NUMBER_OR_STRING}|(?P<sign>{signs})|(?P<name>{name.pattern})|[^{SPACES}]")


def _tokens(text: str, scoring: ScoringVersion) -> Iterator[_Token]:
    # The two patterns agree on ASCII, and the one that lists every letter is slow to compile.
    for found in _token_pattern(scoring.fixed_text and not text.isascii()).finditer(text):
        kind, word = found.lastgroup or "sign", found[0]
        if kind == "sign" or word in KEYWORDS:
            kind = word = _SPELLINGS.get(word) or " ".join(words(word))
        yield _Token(kind, word, found.start())
    yield _Token("end", "", len(text))


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if len(code) > 1 and not 0xD800 <= int(code[1:], 16) <= 0xDFFF:
        return chr(int(code[1:], 16))
    if code not in _ESCAPES:
        raise Invalid(f"unknown escape {quoted(found[0])} in a string; write a backslash as two")
    return _ESCAPES[code]


def _bind(node: Node, variable: str) -> Node:
    """Turn what was read as a field of the document into the comprehension's variable, which is declared later."""
    if node.op == "for" and node.text == variable:
        raise Invalid(f"the variable {quoted(variable)} is used by two nested comprehensions")
    if node.op == "name" and node.text == variable:
        return Node("item", variable)
    return Node(node.op, node.text, tuple(_bind(child, variable) for child in node.args))


def _resolve(node: Node) -> Node:
    """Turn the names that no comprehension declared into fields of the document."""
    if node.op == "name":
        return step(DOC, Node("string", node.text))
    args = tuple(map(_resolve, node.args))
    if node.op == "path" and args[0].op == "path":
        args = args[0].args + args[1:]
    return Node(node.op, node.text, args)


class _Parser:
    def __init__(self, text: str, scoring: ScoringVersion) -> None:
        self.functions = FUNCTIONS if scoring.full_language else FIRST_FUNCTIONS
        self.rest = _tokens(text, scoring)
        self.token = next(self.rest)
        self.depth = 0

    def advance(self) -> _Token:
        token, self.token = self.token, next(self.rest, self.token)
        return token

    def take(self, kind: str) -> bool:
        return self.token.kind == kind and bool(self.advance())

    def expect(self, kind: str) -> str:
        if self.token.kind != kind:
            self.refuse("a name" if kind == "name" else repr(kind))
        return self.advance().text

    def refuse(self, wanted: str) -> NoReturn:
        kind, text, at = self.token
        if kind in ("'", '"'):
            raise Invalid(f"the string at character {at + 1} is never closed")
        found = "the end" if kind == "end" else quoted(text)
        hint = f"; did you mean {_HINTS[text]!r}?" if text in _HINTS else ""
        raise Invalid(f"expected {wanted} at character {at + 1}, found {found}{hint}")

    def expression(self, least: int) -> Node:
        """Read operators that bind at least as tightly as `least`."""
        self.depth += 1
        if self.depth > DEPTH:
            raise PastLimit.too_deep()
        if least <= NOT and self.take("not"):
            left = Node("not", "", (self.expression(NOT),))
        elif self.take("-"):
            left = Node("negate", "", (self.expression(SIGN),))
        else:
            left = self.path()
        while (binding := BINDING.get(self.token.kind, -1)) >= least:
            operators, operands = [], [left]
            while BINDING.get(self.token.kind) == binding:
                operators.append(self.advance().kind)
                operands.append(self.expression(SIGN if binding == POWER else binding + 1))
            if binding in (AND, OR):
                left = Node(operators[0], "", tuple(operands))
            else:
                left = Node("compare" if binding == COMPARE else "arithmetic", ",".join(operators), tuple(operands))
        if least == IF and self.take("if"):
            condition = self.expression(OR)
            self.expect("else")
            left = Node("if", "", (condition, left, self.expression(IF)))
        self.depth -= 1
        return left

    def path(self) -> Node:
        node = self.atom()
        while self.token.kind in (".", "["):
            if self.advance().kind == "[":
                node = step(node, self.expression(IF))
                self.expect("]")
            else:
                name = self.advance().text if self.token.kind in KEYWORDS else self.expect("name")
                node = step(node, Node("string", name))
        return node

    def atom(self) -> Node:
        if self.token.kind not in ("number", "string", "name", "(", "["):
            self.refuse("a value")
        kind, text, at = self.advance()
        if kind == "number":
            if re.match("0[0-9_]", text):
                raise Invalid(f"the number at character {at + 1} starts with 0; write it without separators")
            parse_number(text)
            return Node("number", text.replace("_", ""))
        if kind == "string":
            return Node("string", re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescape, text[1:-1]))
        if kind == "name":
            return self.call(text) if self.take("(") else CONSTANTS.get(text) or Node("name", text)
        items, single = self.items(")" if kind == "(" else "]")
        return items[0] if single == "for" or (single and kind == "(") else Node("list", "", items)

    def items(self, closer: str) -> tuple[tuple[Node, ...], str]:
        """What stands between brackets, and whether that is one comprehension ("for") or one bare value ("one")."""
        items: list[Node] = []
        while not self.take(closer):
            items.append(self.expression(IF))
            if len(items) == 1 and self.token.kind == "for":
                loop = self.comprehension(items[0])
                self.expect(closer)
                return (loop,), "for"
            if not self.take(","):
                self.expect(closer)
                return tuple(items), "one" if len(items) == 1 else ""
        return tuple(items), ""

    def comprehension(self, element: Node) -> Node:
        clauses = []
        while self.take("for"):
            if self.token.text in CONSTANTS:
                self.refuse("a variable")
            variable = self.expect("name")
            self.expect("in")
            source = self.expression(OR)
            clauses.append((variable, source, self.expression(OR) if self.take("if") else TRUE))
        for index, (variable, source, condition) in enumerate(reversed(clauses)):
            if max(height(element), height(condition)) > DEPTH:
                raise PastLimit.too_deep()
            element = Node("for", variable, (_bind(element, variable), source, _bind(condition, variable)))
            element = Node("flatten", "", (element,)) if index else element
        return element

    def text_and_pattern(self) -> tuple[Node, ...]:
        """In a pattern, a backslash may be written as one or as two."""
        text = self.expression(IF)
        self.expect(",")
        if self.token.kind != "string":
            self.refuse("a pattern in quotes")
        pattern = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), self.advance().text[1:-1])
        self.expect(")")
        return text, Node("string", pattern)

    def call(self, name: str) -> Node:
        if name not in self.functions:
            raise Invalid(f"unknown function {quoted(name)}{did_you_mean(name.lower(), self.functions)}")
        args = self.text_and_pattern() if name == "matches" else self.items(")")[0]
        if name == "lookup" and args and args[0].op == "name":
            args = (Node("string", args[0].text), *args[1:])
        if name == "lookup" and args and args[0].op != "string":
            raise Invalid("lookup() takes the name of a table first, such as lookup(margins, rating)")
        if not self.functions[name].allows(len(args)):
            raise Invalid(f"{name}() cannot take {len(args)} arguments")
        if name == "has" and args[0].op not in ("path", "name", "doc"):
            raise Invalid("has() takes a path without quotes, such as has(deal.noi)")
        if name == "filled" and args[0].op == "string":
            raise Invalid("filled() takes a path without quotes, such as filled(deal.name)")
        if name != "calc":
            return Node("call", name, args)
        if args[0].op != "string" or not calc_key(args[0].text):
            raise Invalid('calc() takes a name in quotes, such as calc("DSCR")')
        return Node("calc", args[0].text)
