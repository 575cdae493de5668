"""From reports that are added to a run to the outcomes that their command records."""

from collections.abc import Sequence

from sheets.model import Sheet
from sheets.outcomes import Facts, Outcome
from sheets.reading import Reading
from sheets.submission import resolve


def resolve_addition(
    sheet: Sheet, switched_off: Sequence[Facts], reading: Reading, subjects: Sequence[str]
) -> list[Outcome]:
    """`switched_off` holds the engine's outcomes for the rules whose `when` does not hold."""
    closed = [Outcome(outcome.rule, "", outcome.status) for outcome in switched_off]
    return resolve(sheet, None, decided=closed, reading=reading, subjects=subjects)[len(closed) :]
