"""How much text a run's outcomes may come to.

A request names each rule and each subject once, but every outcome stores its own copy of both, and every finding in a
report repeats its rule's label. So a small request could otherwise make a run that is too large to keep or to read.
"""

from collections.abc import Iterable, Sequence

from ledger.domain.events import ENTRY_BYTES, Event, RuleOutcomeRecorded
from sheets import limits
from sheets.errors import TooLarge
from sheets.model import Sheet


def volume_of(sheet: Sheet, events: Iterable[Event]) -> int:
    """The bytes of rule ids, labels and subjects in these outcomes. An approver's and a waiver's are free, so that a
    full run can still be settled and excused."""
    named = sheet.name_bytes
    return sum(
        [
            named.get(event.rule, 0) + len(event.subject.encode())
            for event in events
            if type(event) is RuleOutcomeRecorded and event.source not in ("approver", "waiver")
        ]
    )


def check_volume(sheet: Sheet, events: Sequence[Event], before: int = 0) -> None:
    """Raise if these events would take a run past the limit. Most commands are too short to need counting."""
    could = before + len(events) * (sheet.most_name_bytes + ENTRY_BYTES) > limits.RUN_TEXT_BYTES
    if could and (added := volume_of(sheet, events)) and before + added > limits.RUN_TEXT_BYTES:
        raise TooLarge(
            f"the rule ids, labels and subjects of this run's outcomes would come to {before + added:,} bytes; "
            f"the limit is {limits.RUN_TEXT_BYTES:,}. Use shorter ones, or split the run"
        )
