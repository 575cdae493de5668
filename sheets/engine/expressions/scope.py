"""What an expression is evaluated against, and the names of the values that it reads."""

from functools import reduce
from typing import Any

from sheets.engine.expressions.printing import join_path, render
from sheets.engine.expressions.values import KINDS, Defect, Number, clip
from sheets.model import Node

RULE_STEPS = 10_000_000
RUN_STEPS = 100_000_000
READS = 50


class Scope:
    """A document, the variables of the open comprehensions, and the steps that are left."""

    __slots__ = ("bound", "doc", "notes", "reads", "root", "steps")

    def __init__(self, doc: Any, steps: int, root: str = "", reads: dict[str, Any] | None = None) -> None:
        self.doc = doc
        self.steps = steps
        self.root = root
        self.reads = reads
        self.notes = 0
        self.bound: dict[str, tuple[Any, Node, int]] = {}

    def calc(self, name: str) -> Number:
        """The recomputed value of a calculation."""
        raise NotImplementedError

    def spend(self, steps: int) -> None:
        """Pay for work before doing it."""
        if steps > self.steps:
            raise Defect(f"the work is past the limit of {RULE_STEPS:,} steps for a rule or {RUN_STEPS:,} for a run")
        self.steps -= steps

    def note(self, node: Node, value: Any) -> None:
        """Keep a value that was read, if anyone is asking."""
        if self.reads is not None and self.notes < READS:
            self.notes += 1
            self.reads[self.name(node)] = value

    def name(self, node: Node) -> str:
        """What to call a node's value: for a path, where it is in the document."""
        if node.op == "calc":
            return node.text
        if node.op == "doc":
            return self.root or "the document"
        if node.op == "path" and node.args[0].op == "doc":
            if all(key.op == "string" for key in node.args[1:]):
                return clip(reduce(join_path, (key.text for key in node.args[1:]), self.root), 200)
            if self.root:
                node = Node("path", "", (Node("item", self.root), *node.args[1:]))
        own = {part.text for part in node.walk() if part.op == "for"}
        return clip(render(node, lambda part: None if part.text in own else self._origin(part)), 200)

    def missing(self, node: Node, value: Any = None, wanted: str = "") -> Defect:
        """The defect of a value that is absent, null or not of the wanted kind."""
        why = "" if value is None else f" (it is {KINDS[type(value)]}, not {wanted})"
        return Defect(f"missing input: {self.name(node)}{why}")

    def _origin(self, node: Node) -> str | None:
        if node.op != "item" or node.text not in self.bound:
            return None
        _, source, index = self.bound[node.text]
        if source.op == "doc":
            return join_path(self.root, index)
        return join_path(self.name(source), index) if source.op in ("path", "item") else None
