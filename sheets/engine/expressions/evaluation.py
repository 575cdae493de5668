"""A tree to a closure over a `Scope`. This is the only evaluator: deciding, details and replay all call it."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from sheets.engine.expressions import signatures
from sheets.engine.expressions.budget import ITEM_BYTES
from sheets.engine.expressions.comparing import allows_null, comparison
from sheets.engine.expressions.functions import APPLY, texts
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.signatures import FUNCTIONS
from sheets.engine.expressions.syntax import free_variables
from sheets.engine.expressions.values import EXACT, OPERATORS, WORKING, Defect, Number, numeral, settle
from sheets.model import Node

Evaluate = Callable[[Scope], Any]

_ABSENT = object()
_ANY_ITEM = Node("item", "an item")
_CONSTANTS = {"true": True, "false": False, "null": None}
_COMPUTED = ("sum", "sqrt", "mean", "median", "log", "exp")
_TYPES = {signatures.TEXT: str, signatures.DATE: str, signatures.OBJECT: dict}
_SELECTING = ("abs", "min", "max")
_SLOW_STEPS = 1_000


@lru_cache(maxsize=4096)
def value_of(node: Node) -> Evaluate:
    """Evaluate a node to a value that is ready to compare. It raises `Defect` or `Undecided`."""
    if _is_computed(node):
        compute = number_of(node)
        return lambda scope: settle(compute(scope))
    return _once(node, value_of, _BUILDERS[node.op](node))


def number_of(node: Node) -> Callable[[Scope], Number]:
    """Evaluate a node to a number with all its working digits."""
    if node.op == "calc":
        name = node.text
        return lambda scope: scope.calc(name)
    if node.op == "arithmetic":
        return _arithmetic(node)
    if _is_computed(node):
        return _once(node, number_of, {"sum": _sum, "sqrt": _root}.get(node.text, _applied)(node))
    if node.op == "negate" or (node.op == "call" and node.text in _SELECTING):
        return _once(node, number_of, _selection(node, number_of))
    return _if(node, number_of) if node.op == "if" else settled_number_of(node)


def settled_number_of(node: Node) -> Callable[[Scope], Number]:
    """Evaluate a node to a number that is ready to compare."""
    return _typed(node, (int, Decimal), "a number")


def truth_of(node: Node) -> Callable[[Scope], bool]:
    """Evaluate a node to true or false. Nothing else counts as either."""
    is_condition = node.op == "call" and FUNCTIONS[node.text].gives == signatures.CONDITION
    if is_condition or node.op in ("compare", "and", "or", "not", "true"):
        return value_of(node)
    return _typed(node, (bool,), "true or false")


def list_of(node: Node) -> Callable[[Scope], list[Any]]:
    """Evaluate a node to a list."""
    return _typed(node, (list,), "a list")


def items_of(node: Node, element_of: Callable[[Node], Evaluate] = value_of) -> Callable[[Scope], Iterable[Any]]:
    """Evaluate a node to a list's items. Those of a comprehension come one by one, from `element_of`."""
    if node.op == "flatten":
        rows = items_of(node.args[0], lambda inner: items_of(inner, element_of))
        return lambda scope: (item for row in rows(scope) for item in row)
    if node.op == "list":
        elements = list(map(element_of, node.args))
        return lambda scope: (element(scope) for element in elements)
    if node.op != "for":
        node = Node("for", _ANY_ITEM.text, (_ANY_ITEM, node, Node("true")))
    variable, (element, source, condition) = node.text, node.args
    produce, read, keep = element_of(element), list_of(source), truth_of(condition)
    keeps_all = condition.op == "true"
    cost = sum(1 for part in (element, condition) for _ in part.walk())

    def items(scope: Scope) -> Iterator[Any]:
        values, bound = read(scope), scope.bound
        scope.spend(cost * len(values))
        for index, value in enumerate(values):
            bound[variable] = value, source, index
            if keeps_all or keep(scope):
                yield produce(scope)

    return items


def _is_computed(node: Node) -> bool:
    return node.op in ("arithmetic", "calc") or (node.op == "call" and node.text in _COMPUTED)


def _once(node: Node, reading: Callable[[Node], Evaluate], evaluate: Evaluate) -> Evaluate:
    """Within a loop, a call or a list that reads no variable is worked out once, so shares of a total are linear."""
    if node.op not in ("call", "for", "flatten", "list") or free_variables(node):
        return evaluate
    key = node, reading

    def once(scope: Scope) -> Any:
        if not scope.bound or not scope.scoring.whole_budget:
            return evaluate(scope)
        if key not in scope.known:
            try:
                scope.known[key] = evaluate(scope)
            except Defect as defect:
                scope.known[key] = Defect(*defect.args)
        if type(value := scope.known[key]) is Defect:
            raise Defect(*value.args)
        return value

    return once


def _typed(node: Node, types: tuple[type, ...], wanted: str) -> Evaluate:
    if node.op in ("path", "item", "doc"):
        find = _finder(node)

        def read(scope: Scope) -> Any:
            value = find(scope)
            if scope.reads is not None and value is not _ABSENT:
                scope.note(node, value)
            if type(value) in types:
                return value
            raise scope.missing(node, None if value is _ABSENT else value, wanted)

        return read
    evaluate = value_of(node)

    def check(scope: Scope) -> Any:
        value = evaluate(scope)
        if type(value) in types:
            return value
        raise scope.missing(node, value, wanted)

    return check


def _reader(node: Node, *, null: bool = False) -> Evaluate:
    return _typed(node, (int, Decimal, str, bool, list, dict, *((type(None),) if null else ())), "")


def _finder(node: Node) -> Evaluate:
    """Follow a path, to `_ABSENT` if it leads nowhere."""
    start, *keys = node.args or (node,)
    variable = start.text if start.op == "item" else None
    if start.op in ("doc", "item") and all(key.op == "string" for key in keys):
        names = tuple(key.text for key in keys)

        def by_names(scope: Scope) -> Any:
            value = scope.doc if variable is None else scope.bound[variable][0]
            try:
                for name in names:
                    value = value[name]
            except (KeyError, TypeError):
                return _ABSENT
            return value

        return by_names
    begin = _finder(start) if start.op in ("doc", "item") else value_of(start)
    steps = [_typed(key, (str, int, Decimal), "a key or an index") for key in keys]

    def by_steps(scope: Scope) -> Any:
        value = begin(scope)
        for step in steps:
            key = step(scope)
            if type(key) is str:
                value = value.get(key, _ABSENT) if type(value) is dict else _ABSENT
            elif type(value) is dict and scope.scoring.full_language:
                value = value.get(numeral(key), _ABSENT)
            else:
                within = type(value) is list and -len(value) <= key < len(value) and key == int(key)
                value = value[int(key)] if within else _ABSENT
        return value

    return by_steps


def _constant(node: Node) -> Evaluate:
    value = Decimal(node.text) if node.op == "number" else node.text if node.op == "string" else _CONSTANTS[node.op]
    return lambda scope: value


def _list(node: Node) -> Evaluate:
    items = [value_of(item) for item in node.args]
    return lambda scope: [item(scope) for item in items]


def _gathered(node: Node, element_of: Callable[[Node], Evaluate] = value_of) -> Evaluate:
    """Evaluate a node to a list that is held whole."""
    items, element = items_of(node, element_of), node
    while element.op in ("for", "flatten"):
        element = element.args[0]
    size = 8 + ITEM_BYTES * sum(part.op in ("list", "arithmetic", "negate", "call") for part in element.walk())

    def gather(scope: Scope) -> list[Any]:
        values = []
        for value in items(scope):
            scope.hold(size)
            values.append(value)
        return values

    return gather


def _out_of_range(scope: Scope, node: Node, error: ArithmeticError) -> Defect:
    if isinstance(error, ZeroDivisionError):
        return Defect(f"division by zero in {scope.name(node)}")
    cause = "has no defined result" if isinstance(error, InvalidOperation) else "is past the limit of 1e±9999"
    return Defect(f"{scope.name(node)} {cause}")


def _arithmetic(node: Node) -> Evaluate:
    first, *others = map(number_of, node.args)
    rest = [(OPERATORS[sign], operand) for sign, operand in zip(node.text.split(","), others, strict=True)]
    slow = node.text == "**"

    def compute(scope: Scope) -> Number:
        if slow:
            scope.spend(_SLOW_STEPS if node.args[1].op != "number" or not node.args[1].text.isdigit() else 10)
        result = first(scope)
        try:
            for apply, operand in rest:
                result = apply(result, operand(scope))
        except ArithmeticError as error:
            raise _out_of_range(scope, node, error) from None
        return result

    return compute


def _sum(node: Node) -> Evaluate:
    numbers = items_of(node.args[0], number_of)

    def compute(scope: Scope) -> Number:
        total: Number = 0
        try:
            for number in numbers(scope):
                total = WORKING.add(total, number)
        except ArithmeticError as error:
            raise _out_of_range(scope, node, error) from None
        return total

    return compute


def _root(node: Node) -> Evaluate:
    operand = number_of(node.args[0])

    def compute(scope: Scope) -> Number:
        scope.spend(_SLOW_STEPS // 10)
        try:
            return WORKING.sqrt(operand(scope))
        except ArithmeticError as error:
            raise _out_of_range(scope, node, error) from None

    return compute


def _selection(node: Node, operand_of: Callable[[Node], Evaluate] = settled_number_of) -> Evaluate:
    """Negation, abs, min and max lose no digits, so they keep as many as `operand_of` gives them."""
    if node.text in ("min", "max"):
        return _extreme(node, operand_of)
    operand, apply = operand_of(node.args[0]), EXACT.minus if node.op == "negate" else EXACT.abs
    return lambda scope: apply(operand(scope))


def _compare(node: Node) -> Evaluate:
    args, signs = node.args, node.text.split(",")
    null = any(map(allows_null, args))
    first, *others = (_reader(arg, null=null) if arg.op in ("path", "item", "doc") else value_of(arg) for arg in args)
    links = [(comparison(sign, args[at], args[at + 1]), others[at]) for at, sign in enumerate(signs)]

    if len(links) == 1:
        [(holds, second)] = links
        return lambda scope: holds(scope, first(scope), second(scope))

    def chain(scope: Scope) -> bool:
        left = first(scope)
        for holds, operand in links:
            right = operand(scope)
            if not holds(scope, left, right):
                return False
            left = right
        return True

    return chain


def _connective(node: Node) -> Evaluate:
    terms, decisive = [truth_of(term) for term in node.args], node.op == "or"

    def combine(scope: Scope) -> bool:
        for term in terms:
            if term(scope) is decisive:
                return decisive
        return not decisive

    return combine


def _not(node: Node) -> Evaluate:
    term = truth_of(node.args[0])
    return lambda scope: not term(scope)


def _if(node: Node, branch_of: Callable[[Node], Evaluate] = value_of) -> Evaluate:
    condition, then, otherwise = truth_of(node.args[0]), branch_of(node.args[1]), branch_of(node.args[2])
    return lambda scope: then(scope) if condition(scope) else otherwise(scope)


def _call(node: Node) -> Evaluate:
    name = node.text
    if name in APPLY:
        return _applied(node)
    if name in ("all", "any"):
        truths, combine = items_of(node.args[0], truth_of), all if name == "all" else any
        return lambda scope: combine(truths(scope))
    if name in ("len", "count"):
        return _length(node)
    return _selection(node) if name in _SELECTING else _presence(node)


def _applied(node: Node) -> Evaluate:
    apply, kind_of = APPLY[node.text], FUNCTIONS[node.text].kind_of
    readers = [_argument(arg, kind_of(index), node.text in _COMPUTED) for index, arg in enumerate(node.args)]

    def call(scope: Scope) -> Any:
        values = [read(scope) for read in readers]
        try:
            return apply(scope, node, *values)
        except ArithmeticError as error:
            raise _out_of_range(scope, node, error) from None

    return call


def _argument(node: Node, kind: str, computed: bool) -> Evaluate:
    if kind == signatures.NUMBER:
        return number_of(node) if computed else settled_number_of(node)
    if kind in (signatures.LIST, signatures.NUMBERS):
        return _gathered(node, number_of if computed else value_of)
    return _typed(node, (_TYPES[kind],), kind) if kind in _TYPES else _reader(node)


def _length(node: Node) -> Evaluate:
    [arg] = node.args
    if node.text == "len" and (arg.op, arg.text) == ("call", "text"):
        read = _reader(arg.args[0])
        # The length of a text is known without making it.
        return lambda scope: max(0, sum(len(piece) + 1 for piece in texts(scope, read(scope))) - 1)
    sized = list_of(arg) if node.text == "count" else _typed(arg, (list, str, dict), "a list or text")
    return lambda scope: len(sized(scope))


def _presence(node: Node) -> Evaluate:
    [arg], any_value = node.args, node.text == "has"
    find = _finder(arg) if arg.op in ("path", "item", "doc") else value_of(arg)

    def present(scope: Scope) -> bool:
        value = find(scope)
        if value is _ABSENT:
            return False
        if scope.reads is not None:
            scope.note(arg, value)
        if any_value:
            return value is not None
        if type(value) is str and len(value) > 256:
            scope.spend(len(value) >> 6)
        return scope.is_filled(value)

    return present


def _extreme(node: Node, operand_of: Callable[[Node], Evaluate]) -> Evaluate:
    source = node.args[0] if len(node.args) == 1 else Node("list", "", node.args)
    numbers, pick = items_of(source, operand_of), min if node.text == "min" else max

    def compute(scope: Scope) -> Any:
        if (value := pick(numbers(scope), default=None)) is None:
            raise scope.empty(source, node.text)
        return value

    return compute


_BUILDERS: dict[str, Callable[[Node], Evaluate]] = {
    **dict.fromkeys(("number", "string", "true", "false", "null"), _constant),
    **dict.fromkeys(("path", "item", "doc"), _reader),
    **dict.fromkeys(("for", "flatten"), _gathered),
    **dict.fromkeys(("and", "or"), _connective),
    "list": _list,
    "negate": _selection,
    "compare": _compare,
    "not": _not,
    "if": _if,
    "call": _call,
}
