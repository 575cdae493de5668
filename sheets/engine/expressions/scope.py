"""What an expression is evaluated against, and the names of the values that it reads."""

from functools import lru_cache, reduce
from typing import Any, NamedTuple

from sheets.engine.expressions import platform
from sheets.engine.expressions.budget import Budget, Spent
from sheets.engine.expressions.dates import DateValue, as_date_value
from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.printing import join_path, render
from sheets.engine.expressions.values import KINDS, Defect, Number, clip
from sheets.model import Node
from sheets.scoring_versions import ScoringVersion
from sheets.text import is_visible

READS = 50
SEARCH_STEPS = 2_000_000
"""One search cannot be interrupted, so it may take only a part of a rule's steps."""


class Rulebook(NamedTuple):
    """What a sheet gives to all its expressions."""

    scoring: ScoringVersion
    tables: dict[str, Any]
    patterns: dict[str, Pattern]


class Scope(Budget):
    """A document, and the variables of the open comprehensions."""

    __slots__ = ("bound", "depth", "doc", "doubts", "known", "notes", "reads", "root", "rulebook", "today")

    def __init__(
        self, rulebook: Rulebook, doc: Any, steps: int, root: str = "", reads: dict[str, Any] | None = None
    ) -> None:
        Budget.__init__(self, rulebook.scoring, steps)
        self.rulebook = rulebook
        self.doc = doc
        self.root = root
        self.reads = reads
        self.today: str | None = None
        self.notes = self.depth = 0
        self.bound: dict[str, tuple[Any, Node, int]] = {}
        self.known: dict[Any, Any] = {}
        """What the rule in hand has worked out already, and need not pay for again."""
        self.doubts: set[str] = set()
        """What the rule in hand has left to its platform."""

    def calc(self, name: str) -> Number:
        """The recomputed value of a calculation."""
        raise NotImplementedError

    def date_value(self, value: Any) -> DateValue | None:
        """The date or timestamp that a value names."""
        return as_date_value(value) if self.scoring.fixed_text else platform.date_value(value, self.doubts)

    def is_filled(self, value: Any) -> bool:
        """Whether a value says anything: it is or holds a number, true, false or a visible character."""
        if type(value) is str:
            return is_visible(value) if self.scoring.fixed_text else platform.is_visible(value, self.doubts)
        if type(value) is not list and type(value) is not dict:
            return value is not None
        if not self.scoring.strict_values:
            return bool(value)
        for part in value.values() if type(value) is dict else value:
            self.spend(2 + (len(part) >> 4 if type(part) is str else 0))
            if self.is_filled(part):
                return True
        return False

    def search(self, pattern: Pattern, text: str) -> bool:
        """Whether a pattern occurs in a text."""
        if (steps := pattern.steps(text)) > SEARCH_STEPS:
            raise Spent(
                f"searching {len(text):,} characters for this pattern is past the limit of {SEARCH_STEPS:,} steps"
            )
        self.spend(steps)
        return pattern.finds(text)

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
        if not (self.root or self.bound):
            return _plain_name(node)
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

    def empty(self, node: Node, wanted: str) -> Defect:
        """The defect of a list that needs an item."""
        return Defect(f"missing input: {self.name(node)} (it is empty, so it has no {wanted})")

    def _origin(self, node: Node) -> str | None:
        if node.op != "item" or node.text not in self.bound:
            return None
        _, source, index = self.bound[node.text]
        if source.op == "doc":
            return join_path(self.root, index)
        return join_path(self.name(source), index) if source.op in ("path", "item") else None


@lru_cache(maxsize=1024)
def _plain_name(node: Node) -> str:
    """The name of a node that is read from the document itself, outside any loop."""
    return clip(render(node), 200)
