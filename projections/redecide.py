"""Deciding a recorded submission again from its stored inputs: for the verifier, and for a backtest."""

from collections.abc import Iterable, Sequence

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.events import Event, RuleOutcomeRecorded, RunSubmitted
from sheets.decoding import decode_as, decode_json
from sheets.model import Sheet
from sheets.outcomes import Outcome, Reported
from sheets.reading import NO_REPORTS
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
    reading, blocked = NO_REPORTS, submitted.blocked
    if file is not None:
        from sheets.readers.reports import Upload, read_reports

        reading = read_reports([Upload(file, reader=submitted.reader)], sheet, subjects)
        blocked = blocked or reading.blocked is not None
    value = None if document is None else decode_json(document)
    return resolve(sheet, value, stated=stated, reading=reading, subjects=subjects or (), blocked=blocked)
