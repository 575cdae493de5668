"""A tree back to text."""

import json
from collections.abc import Callable

from sheets.engine.expressions import syntax
from sheets.engine.expressions.syntax import ATOM, BINDING, IF, NOT, OR, POWER, SIGN
from sheets.model import Node

Substitute = Callable[[Node], str | None]


def render(node: Node, substitute: Substitute | None = None, least: int = IF) -> str:
    """Text that parses to this tree. Where `substitute` has text for a node, that stands in its place."""
    if substitute and (text := substitute(node)) is not None:
        return f"({text})" if least > SIGN and text.startswith("-") else text
    text, binding = _render(node, substitute)
    return f"({text})" if binding < least else text


def join_path(start: str, key: str | int) -> str:
    """The path of a key or index within `start`, which is "" for the whole document."""
    if isinstance(key, int) or not syntax.NAME.fullmatch(key):
        return f"{start or 'doc'}[{json.dumps(key, ensure_ascii=False)}]"
    if start or key in syntax.KEYWORDS or key in syntax.CONSTANTS:
        return f"{start or 'doc'}.{key}"
    return key


def _render(node: Node, substitute: Substitute | None) -> tuple[str, int]:
    def part(child: Node, least: int = IF) -> str:
        return render(child, substitute, least)

    def clauses(loop: Node) -> tuple[str, str]:
        element, source, condition = loop.args[0].args if loop.op == "flatten" else loop.args
        variable = loop.args[0].text if loop.op == "flatten" else loop.text
        head, rest = clauses(element) if loop.op == "flatten" else (part(element), "")
        guard = "" if condition == syntax.TRUE else f" if {part(condition, OR)}"
        return head, f" for {variable} in {part(source, OR)}{guard}{rest}"

    op, args = node.op, node.args
    match op:
        case "string":
            return json.dumps(node.text, ensure_ascii=False), ATOM
        case "calc":
            return f"calc({json.dumps(node.text, ensure_ascii=False)})", ATOM
        case "list":
            return f"[{', '.join(map(part, args))}]", ATOM
        case "for" | "flatten":
            return f"[{''.join(clauses(node))}]", ATOM
        case "call" if len(args) == 1 and args[0].op in ("for", "flatten"):
            return f"{node.text}({''.join(clauses(args[0]))})", ATOM
        case "call":
            return f"{node.text}({', '.join(map(part, args))})", ATOM
        case "path":
            text = "" if args[0].op == "doc" else part(args[0], ATOM)
            for key in args[1:]:
                text = join_path(text, key.text) if key.op == "string" else f"{text or 'doc'}[{part(key)}]"
            return text, ATOM
        case "negate":
            return f"-{part(args[0], SIGN)}", SIGN
        case "not":
            return f"not {part(args[0], NOT)}", NOT
        case "and" | "or":
            return f" {op} ".join(part(term, BINDING[op] + 1) for term in args), BINDING[op]
        case "if":
            return f"{part(args[1], OR)} if {part(args[0], OR)} else {part(args[2])}", IF
        case "arithmetic" | "compare":
            operators = node.text.split(",")
            binding = BINDING[operators[0]]
            right = SIGN if binding == POWER else binding + 1
            rest = (f" {operator} {part(arg, right)}" for operator, arg in zip(operators, args[1:], strict=True))
            return part(args[0], binding + 1) + "".join(rest), binding
    return node.text or op, ATOM
