"""Which rule of a sheet takes a tool's rule id."""

import re
from collections.abc import Set
from fnmatch import fnmatchcase

from sheets.errors import TooLarge
from sheets.model import Rule, Sheet
from sheets.readers.records import tool_key

_COMPARISONS = 5_000_000
_ANCHOR_CHARS = 200


class Claims:
    """A reported rule of that id wins, then one that lists the id under `match`, then the first pattern that fits.

    At each step the rules that name the id's tool come first, and those that name another tool do not count.
    Patterns are filed under the plain text that they start or end with, so an id is tried against few of them.
    """

    def __init__(self, sheet: Sheet, tools: Set[str]) -> None:
        reported = [rule for rule in sheet.rules if rule.kind == "reported"]
        rules = [rule for rule in reported if rule.tool and tool_key(rule.tool, sheet.scoring) in tools]
        rules += [rule for rule in reported if not rule.tool]
        self._patterns = [(pattern, rule) for rule in rules for pattern in rule.match]
        self._known: dict[str, Rule | None] = dict(reversed(self._patterns))
        self._known.update((rule.id, rule) for rule in rules)
        self._named = frozenset(self._known)
        self._starts: dict[int, dict[str, list[int]]] = {}
        self._ends: dict[int, dict[str, list[int]]] = {}
        self._left_over: dict[tuple[str, str], bool] = {}
        self._comparisons = 0
        for order, (pattern, _) in enumerate(self._patterns):
            pieces = re.split(r"[][*?]", pattern)
            start, end = pieces[0][:_ANCHOR_CHARS], pieces[-1][-_ANCHOR_CHARS:]
            if len(pieces) > 1:
                index, anchor = (self._ends, end) if len(end) > len(start) else (self._starts, start)
                index.setdefault(len(anchor), {}).setdefault(anchor, []).append(order)

    def rule_for(self, tool_id: str) -> Rule | None:
        """The rule that claims the id, if any does."""
        if tool_id not in self._known:
            self._known[tool_id] = self._search(tool_id)
        return self._known[tool_id]

    def is_named(self, tool_id: str) -> bool:
        """Whether a rule has or lists this very id."""
        return tool_id in self._named

    def is_left_over(self, tool_id: str, rule: Rule) -> bool:
        """Whether the rule took the id only as a catch-all, so that the sheet's author never weighed it."""
        if (found := self._left_over.get((tool_id, rule.id))) is None:
            weighed = self.is_named(tool_id) or any(fnmatchcase(tool_id, p) for p in rule.match if p.strip("*?"))
            found = self._left_over[tool_id, rule.id] = not weighed
        return found

    def _search(self, tool_id: str) -> Rule | None:
        candidates = [order for size, index in self._starts.items() for order in index.get(tool_id[:size], ())]
        candidates += [order for size, index in self._ends.items() for order in index.get(tool_id[-size:], ())]
        self._comparisons += len(candidates)
        if self._comparisons > _COMPARISONS:
            raise TooLarge(
                f"matching the report's rule ids takes over {_COMPARISONS:,} comparisons; "
                "start or end the sheet's match patterns with plain text that tells them apart"
            )
        for order in sorted(candidates):
            pattern, rule = self._patterns[order]
            if fnmatchcase(tool_id, pattern):
                return rule
        return None
