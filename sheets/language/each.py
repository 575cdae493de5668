"""The `each`, `subject` and `empty` of a rule."""

from msgspec.structs import replace

from sheets.engine.expressions.signatures import LIST, OBJECT
from sheets.engine.expressions.syntax import DOC, ITEM, free_variables
from sheets.errors import Invalid
from sheets.language.kinds import gives
from sheets.language.objects import read_expression
from sheets.language.sections import Section, located
from sheets.model import Node, Rule
from sheets.scoring_versions import ScoringVersion

_FIELD_NAMED_ITEM = (DOC, Node("string", ITEM.text))


def read_each(section: Section, rule: Rule, scoring: ScoringVersion) -> Rule:
    """The rule as one about each item of a list, if its section says so."""
    if "each" not in section:
        if stray := next((key for key in ("subject", "empty") if key in section), None):
            raise Invalid("goes only with `each`", section.at(stray))
        return rule
    if not (rule.expr or rule.schema or (rule.math and rule.math.claim)):
        raise Invalid("goes only with `expr`, `schema`, or `math` with a `claim`", section.at("each"))
    each = read_expression(section.text("each"), section.at("each"), scoring)
    if gives(each) not in (None, LIST, OBJECT):
        raise Invalid(f"gives {gives(each)}, and must give a list", section.at("each"))
    subject = read_expression(section.text("subject"), section.at("subject"), scoring) if "subject" in section else None
    with located(section.path):
        math = rule.math and replace(rule.math, claim=_bound(rule.math.claim), formula=_bound(rule.math.formula))
        rule = replace(rule, when=_bound(rule.when), expr=_bound(rule.expr), math=math)
        subject = _bound(subject)
    if not rule.schema and not any(map(free_variables, rule.trees)):
        raise Invalid("never reads `item`; write item.amount for the field amount of each item", section.path)
    if subject and not free_variables(subject):
        subject = _of_item(subject)
    return replace(rule, each=each, subject=subject, empty=section.choice("empty", ("fail", "not_applicable"), "fail"))


def _bound(tree: Node | None) -> Node | None:
    return tree and _bind_item(tree)


def _bind_item(node: Node) -> Node:
    if node.op == "for" and node.text == ITEM.text:
        raise Invalid("`item` is the item of `each`; give the comprehension's variable another name")
    args = tuple(map(_bind_item, node.args))
    if node.op == "path" and args[:2] == _FIELD_NAMED_ITEM:
        return Node("path", "", (ITEM, *args[2:])) if args[2:] else ITEM
    return Node(node.op, node.text, args)


def _of_item(node: Node) -> Node:
    """No field of the document tells items apart, so `subject: number` can only mean the item's."""
    return ITEM if node == DOC else Node(node.op, node.text, tuple(map(_of_item, node.args)))
