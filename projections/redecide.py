"""Deciding a recorded submission again from its stored inputs: for the verifier, and for a backtest."""

from collections.abc import Iterable, Sequence

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.events import Event, RuleOutcomeRecorded, RunSubmitted
from sheets.decoding import decode_as, decode_json
from sheets.model import Sheet
from sheets.outcomes import Outcome, Reported
from sheets.submission import resolve

INPUT_PARTS = ("document", "subjects", "file")


def has_inputs(submitted: RunSubmitted, bodies: Bodies) -> bool:
    """Whether all that the rules read still exists."""
    return all(slot in bodies for slot in content.slots_of([submitted], *INPUT_PARTS))


def as_reported(event: RuleOutcomeRecorded) -> Reported:
    """What a person must have sent for this outcome to be recorded."""
    return Reported(event.rule, event.subject, event.status, event.evidence, event.subchecks, event.blocker)


def stated_outcomes(events: Iterable[Event]) -> list[Reported]:
    """The outcomes among these events that the submitter sent."""
    return [as_reported(e) for e in events if type(e) is RuleOutcomeRecorded and e.source == "submitter"]


def redecide(sheet: Sheet, submitted: RunSubmitted, stated: Sequence[Reported], bodies: Bodies) -> list[Outcome]:
    """The outcomes that a submission starts with under a sheet. A tool's report is read by the same reader again."""
    document, listed, file = (content.part(bodies, submitted, name) for name in INPUT_PARTS)
    subjects = None if listed is None else decode_as(listed, list[str])
    from_file, blocked = [], submitted.blocked
    if file is not None:
        from sheets.readers.reports import read_report

        reading = read_report(file, sheet, subjects, submitted.reader)
        from_file, blocked = reading.outcomes, blocked or reading.blocked is not None
    value = None if document is None else decode_json(document)
    return resolve(sheet, value, stated=stated, from_file=from_file, subjects=subjects or (), blocked=blocked)
