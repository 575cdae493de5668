"""What deciding may cost. Steps and bytes are counted, never measured, so every machine stops at the same place."""

from sheets.engine.expressions.values import Defect, Undecided
from sheets.errors import Unsupported
from sheets.scoring_versions import ScoringVersion
from sheets.watching import current_watch

RULE_STEPS = 10_000_000
RUN_STEPS = 100_000_000
RULE_BYTES = 300_000_000
"""Of all the lists and texts that one rule makes."""
ITEM_BYTES = 112
"""One value in a list that a rule makes."""
_MOST_BYTES_TO_RE_PERFORM = 3 * RULE_BYTES


class Spent(Undecided):
    """The rule costs more than its budget."""


class Budget:
    """The steps that the rule in hand has left, and the bytes that it has taken."""

    __slots__ = ("held", "scoring", "steps", "watch")

    def __init__(self, scoring: ScoringVersion, steps: int) -> None:
        self.scoring = scoring
        self.steps = steps
        self.held = 0
        self.watch = current_watch()

    def spend(self, steps: int) -> None:
        """Pay for work before doing it."""
        if steps > self.steps:
            cause = f"the work is past the limit of {RULE_STEPS:,} steps for a rule or {RUN_STEPS:,} for a run"
            raise Spent(cause) if self.scoring.whole_budget else Defect(cause)
        self.steps -= steps
        if self.watch is not None:
            self.watch.charge(steps)

    def work(self, steps: int) -> None:
        """Pay for work that not every scoring version counts."""
        if self.scoring.whole_budget:
            self.spend(steps)
        elif self.watch is not None:
            self.watch.charge(steps)

    def hold(self, size: int) -> None:
        """Pay for memory before taking it."""
        self.held += size
        if self.held > RULE_BYTES:
            if self.scoring.whole_budget:
                raise Spent(f"the lists and texts that the rule makes are past the limit of {RULE_BYTES // 10**6} MB")
            if self.held > _MOST_BYTES_TO_RE_PERFORM:
                raise Unsupported("scoring version 1 did not bound its memory, and it needs more than a rule may have")
