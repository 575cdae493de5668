"""The checks of an existing Flight Sheet that are written as expressions or formulas, as the tests of native rules."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

from sheets import limits
from sheets.engine.expressions.printing import render
from sheets.engine.expressions.signatures import CONDITION
from sheets.engine.expressions.spelling import STRING, by_plain_name, plain, rewrite_phrases, split_result
from sheets.engine.expressions.syntax import DOC, ITEM, KEYWORDS, parse_expression, step
from sheets.engine.expressions.values import EXACT
from sheets.engine.misses import DEFAULT_BANDS
from sheets.engine.searching import WHOLE
from sheets.errors import Invalid
from sheets.language.flight_schemas import is_number
from sheets.language.kinds import gives
from sheets.language.objects import read_operand
from sheets.language.rules import read_rule
from sheets.model import Node
from sheets.scoring_versions import ScoringVersion
from sheets.text import LETTERS, strip
from sheets.watching import charge

Entry = dict[str, Any]
Test = dict[str, Any]

SEARCH = {"names": "search"}
_CONDITION_KEYS = ("assertion", "condition", "expression", "expr")
_REMARKS = frozenset({"action", "on_fail", "error_message", "fail_message", "failure_message", "unit", "units", "note"})
_BESIDE_A_CONDITION = _REMARKS | {*_CONDITION_KEYS, "pass_on_true", "tolerance", "match_field"}
_CLAIM_KEYS = ("result_field", "output_field")
_TOLERANCE_KEYS = ("tolerance", "expected_precision")
_BESIDE_A_FORMULA = _REMARKS | {*_CLAIM_KEYS, *_TOLERANCE_KEYS, "formula", "inputs", "expected_result"}
_WORDS = {
    "AND": " and ",
    "&&": " and ",
    "OR": " or ",
    "||": " or ",
    "NOT": " not ",
    "!": " not ",
    "IN": " in ",
    "===": "==",
    "!==": "!=",
    "!=": "!=",
    "TRUE": "true",
    "FALSE": "false",
    "NULL": "null",
    "is not": "!=",
    "is": "==",
    "Math.": "",
    "math.": "",
}
_FOREIGN = (
    r"""calculations\[\?\(?@?\.?name *== *['"](?P<calculation>[^'"]{1,200})['"]\)?\]\.result"""
    rf"|{STRING}|[=!]==|!=?|&&|\|\||(?<![{LETTERS}0-9.])(?:[Mm]ath\.(?=[a-z]+\()"
    rf"|(?:AND|OR|NOT|IN|TRUE|FALSE|NULL|is(?: not)?(?= (?:None|null|[Tt]rue|[Ff]alse)))(?![{LETTERS}0-9]))"
)
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}
_INEXACT = ("/", "**", "sqrt", "mean", "log", "exp")
_FOR_NATIVE_SHEETS = ("lookup", "matches", "today")
_ID_SUFFIX = re.compile("[_ ](?:formula|check|calculation|correct)$")
_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%")
_MAY_BE_NONE = re.compile("missing.*|open(?:questions|issues|items)")


def condition_test(terms: Entry, prose: str, scoring: ScoringVersion, *, flag: bool = False) -> Test | None:
    """The test of a check, or of a `flag` that must not be raised. None unless all of its terms are understood."""
    texts = [terms[key] for key in _CONDITION_KEYS if key in terms] or [prose]
    holds, tolerance = terms.get("pass_on_true", True), terms.get("tolerance")
    if terms.keys() - _BESIDE_A_CONDITION or texts[1:] or type(holds) is not bool or (flag and not holds):
        return None
    if not (tolerance is None or is_number(tolerance)) or (tree := _parsed(texts[0], scoring)) is None:
        return None
    is_field = tree.op == "path" and texts[0] is not prose
    if not (is_field or gives(tree) == CONDITION) or DOC not in tree.walk():
        return None
    tree = _with_tolerance(tree, None if tolerance is None else read_operand(tolerance, "", scoring))
    return _if_sound({"expr": render(tree if holds and not flag else _opposite(tree))} | SEARCH, scoring)


def math_tests(terms: Entry, name: str, scoring: ScoringVersion) -> list[Test]:
    """The stated value against the formula and, where the sheet gives too few inputs, also against its answer."""
    text, answer = terms.get("formula", ""), terms.get("expected_result")
    if terms.keys() - _BESIDE_A_FORMULA or type(text) is not str or not (answer is None or is_number(answer)):
        return []
    result, text = split_result(text)
    claim, bands = _claim(terms, result or _ID_SUFFIX.sub("", name), scoring), _bands(terms)
    formula = _parsed(text, scoring) or _parsed(rewrite_phrases(text[: limits.EXPRESSION_CHARS + 1], _joined), scoring)
    if claim is None or bands is None or (formula is None and (strip(text) or answer is None)):
        return []
    formulas = [_with_inputs(formula, terms.get("inputs"), scoring)] if formula else []
    if answer is not None and all(DOC in tree.walk() for tree in formulas):
        formulas.append(read_operand(answer, "", scoring))
    each = {"each": render(claim[0])} if claim[0] else {}
    maths = ({"claim": render(claim[1]), "formula": render(tree)} | bands for tree in formulas)
    tests = [_if_sound(each | {"math": math} | SEARCH, scoring) for math in maths]
    return [] if None in tests else list(filter(None, tests))


def sections_test(sections: list[str], nullable: Collection[str], scoring: ScoringVersion) -> Test | None:
    """Each section is there and filled. A list of what is missing or open says something by being empty."""

    def terms() -> Iterator[str]:
        for name in dict.fromkeys(sections):
            key = Node("string", name)
            blank = "null" if name in nullable else "[]" if _MAY_BE_NONE.fullmatch(plain(name[:200])) else None
            present = f"has_section(doc, {render(key)})"
            yield f"({present} or {render(step(DOC, key))} == {blank})" if blank else present

    return _if_sound({"expr": " and ".join(terms())}, scoring)


def _if_sound(test: Test, scoring: ScoringVersion) -> Test | None:
    try:
        read_rule({"id": "trial", **test}, "", DEFAULT_BANDS, scoring)
    except Invalid:
        return None
    return test


def _parsed(text: Any, scoring: ScoringVersion) -> Node | None:
    if type(text) is not str or len(text) > limits.EXPRESSION_CHARS:
        return None
    charge(100 * len(text))
    try:
        tree = parse_expression(re.sub(_FOREIGN, _native_word, text), scoring)
    except Invalid:
        return None
    if any(node.op == "calc" or (node.op == "call" and node.text in _FOR_NATIVE_SHEETS) for node in tree.walk()):
        return None
    return _with_lengths(tree)


def _native_word(found: re.Match[str]) -> str:
    if found["calculation"]:
        return render(_field(f"{found['calculation']}_result"))
    return _WORDS.get(found[0], found[0])


def _field(name: str) -> Node:
    return step(DOC, Node("string", name))


def _joined(phrase: str) -> str | None:
    return render(_field(phrase)) if KEYWORDS.isdisjoint(phrase.split(" ")) else None


def _with_lengths(node: Node) -> Node:
    args = tuple(map(_with_lengths, node.args))
    if node.op == "path" and args[-1] == Node("string", "length") and args[:-1] != (DOC,):
        return Node("call", "len", (Node("path", "", args[:-1]) if args[2:] else args[0],))
    return Node(node.op, node.text, args)


def _with_tolerance(node: Node, tolerance: Node | None) -> Node:
    """No written number equals a third, so a quotient only has to agree with it."""
    args = tuple(_with_tolerance(arg, tolerance) for arg in node.args)
    if node.op != "compare" or node.text not in ("==", "!="):
        return Node(node.op, node.text, args)
    inexact = [_is_inexact(arg) for arg in args]
    if tolerance:
        near = Node("compare", "<=", (Node("call", "abs", (Node("arithmetic", "-", args),)), tolerance))
    elif sum(inexact) == 1:
        near = Node("call", "agrees", args if inexact[1] else args[::-1])
    else:
        return Node(node.op, node.text, args)
    return near if node.text == "==" else _opposite(near)


def _is_inexact(node: Node) -> bool:
    if node.op not in ("arithmetic", "negate", "call") or node.text == "round":
        return False
    return any(sign in _INEXACT for sign in node.text.split(",")) or any(map(_is_inexact, node.args))


def _opposite(node: Node) -> Node:
    """Turned inside out where that is possible, so that a finding can name the value and what it should be."""
    if node.op == "compare" and node.text in _OPPOSITES:
        return Node("compare", _OPPOSITES[node.text], node.args)
    if node.op in ("and", "or"):
        return Node("or" if node.op == "and" else "and", "", tuple(map(_opposite, node.args)))
    return node.args[0] if node.op == "not" else Node("not", "", (node,))


def _claim(terms: Entry, name: str, scoring: ScoringVersion) -> tuple[Node | None, Node] | None:
    """The list whose items each state a value, if there is one, and that value."""
    field = next((terms[key] for key in _CLAIM_KEYS if key in terms), None)
    if field is None:
        return (None, _field(name)) if name else None
    if type(field) is not str:
        return None
    trees = [_parsed(part, scoring) for part in re.split(r"\[\*?\]\.", field.removeprefix("$."), maxsplit=1)]
    paths = [tree for tree in trees if tree and tree.op == "path" and tree.args[0] == DOC]
    if len(paths) < len(trees):
        return None
    if not paths[1:]:
        return None, paths[0]
    keys = paths[0].args[1:]
    each = Node("path", "", (DOC, *(keys[1:] if keys[0].text in WHOLE and keys[1:] else keys)))
    return each, Node("path", "", (_field(ITEM.text), *paths[1].args[1:]))


def _bands(terms: Entry) -> Test | None:
    """A tolerance is an amount or a percentage. A precision from 2 up counts decimal places; 0 or 1 may be either."""
    key = next((key for key in _TOLERANCE_KEYS if terms.get(key) is not None), None)
    if key is None:
        return {}
    given = terms[key]
    if type(given) is str and (found := _PERCENTAGE.fullmatch(given)):
        return {"tol_rel": EXACT.scaleb(Decimal(found[1]), -2)}
    if key == "expected_precision" and type(given) is int:
        given = EXACT.scaleb(5, -given - 1) if 2 <= given <= 20 else None
    return {"tol_rel": 0, "tol_abs": given} if is_number(given) else None


def _with_inputs(formula: Node, inputs: Any, scoring: ScoringVersion) -> Node:
    """The sheet's own inputs are those of the assignment, so work on other figures is wrong."""
    given = inputs if type(inputs) is dict else {}
    known = by_plain_name(given)

    def fill(node: Node) -> Node:
        if node.op == "path" and len(node.args) == 2 and node.args[0] == DOC and node.args[1].op == "string":
            name = node.args[1].text
            values = [given[name]] if name in given else [given[key] for key in known.get(plain(name), ())]
            numbers = values[0] if values and type(values[0]) is list else values
            if len(values) == 1 and len(numbers) <= 100 and all(map(is_number, numbers)):
                return Node("list", "", operands(numbers)) if numbers is not values else operands(numbers)[0]
        return Node(node.op, node.text, tuple(map(fill, node.args)))

    def operands(numbers: list[Any]) -> tuple[Node, ...]:
        charge(50 * len(numbers))
        return tuple(read_operand(number, "", scoring) for number in numbers)

    return fill(formula)
