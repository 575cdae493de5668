"""Rules with `each`: the items of a list, and the subject that names each one."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from sheets import limits
from sheets.engine.calculations import Evaluation, size
from sheets.engine.expressions.budget import ITEM_BYTES
from sheets.engine.expressions.evaluation import value_of
from sheets.engine.expressions.syntax import ITEM
from sheets.engine.expressions.values import Defect, clip, numeral
from sheets.model import Node

SUBJECT_CHARS = 200


class Items(NamedTuple):
    """A list, a different subject for each item, and by index why an item has no name of its own."""

    values: list[Any]
    subjects: list[str]
    nameless: dict[int, str]


def read_items(evaluation: Evaluation, each: Node, subject: Node | None) -> Items:
    """The items that a rule is about. The groups that `sum_by` gives are items with a `key` and a `value`."""
    values = value_of(each)(evaluation)
    if type(values) is dict and each.op == "call":
        values = [{"key": key, "value": value} for key, value in values.items()]
    if type(values) is not list:
        raise evaluation.missing(each, values, "a list")
    evaluation.hold(2 * ITEM_BYTES * len(values))
    evaluation.spend(len(values) * (2 + (size(subject) if subject else 0)))
    stem = (
        clip(evaluation.name(each), SUBJECT_CHARS // 2) if each.op == "path" else "doc" if each.op == "doc" else "item"
    )
    stem = limits.CONTROL_CHARACTER.sub("", stem)
    if subject is None:
        return Items(values, [f"{stem}[{index}]" for index in range(len(values))], {})
    name_of, reads = value_of(subject), evaluation.reads
    subjects: dict[str, None] = {}
    nameless: dict[int, str] = {}
    evaluation.reads = None
    for index, value in enumerate(values):
        evaluation.bound[ITEM.text] = value, each, index
        try:
            name = _name(evaluation, subject, name_of)
        except Defect as defect:
            evaluation.spend(50 + 10 * size(subject))
            name, nameless[index] = f"{stem}[{index}]", str(defect)
        while name in subjects:
            name = f"{name} ({stem}[{index}])"
        subjects[name] = None
    evaluation.reads = reads
    return Items(values, list(subjects), nameless)


def _name(evaluation: Evaluation, subject: Node, name_of: Callable[[Evaluation], Any]) -> str:
    name = name_of(evaluation)
    if type(name) is int or type(name) is Decimal:
        name = numeral(name)
    if type(name) is not str:
        raise evaluation.missing(subject, name, "text or a number")
    name = clip(name, SUBJECT_CHARS)
    if not evaluation.is_filled(name):
        raise evaluation.missing(subject)
    evaluation.hold(4 * len(name))
    return limits.CONTROL_CHARACTER.sub(" ", name)
