"""Deciding a recorded submission again from its stored inputs: for the verifier, and for a backtest."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.document_policy import document_parts
from ledger.domain.events import Event, ReportEvent, RuleOutcomeRecorded, RunSubmitted, commands_of
from ledger.domain.run import Pair, Run
from ledger.domain.times import date_of
from sheets.additions import resolve_addition
from sheets.decoding import decode_as, decode_json
from sheets.model import Sheet
from sheets.outcomes import OPEN, Facts, Outcome, Reported, joined
from sheets.readers.documents.names import UNNAMED, parts_of
from sheets.reading import NO_REPORTS, FileReading, Reading
from sheets.submission import resolve


class Decided(msgspec.Struct, frozen=True, gc=False):
    """What one command's stored inputs give: its outcomes, and how each of its reports reads."""

    outcomes: list[Outcome]
    files: list[FileReading]


def input_slots(run: Run) -> list[int]:
    """The content that the rules read."""
    heads = [run.submitted, *run.reports[bool(run.submitted.reader) :]]
    return content.slots_of(heads, "subjects", "file", *document_parts(run.submitted))


def has_inputs(run: Run, bodies: Bodies) -> bool:
    """Whether all of that still exists."""
    return all(map(bodies.__contains__, input_slots(run)))


def as_reported(event: RuleOutcomeRecorded) -> Reported:
    """What a person must have sent for this outcome to be recorded."""
    return Reported(event.rule, event.subject, event.status, event.evidence, event.subchecks, event.blocker)


def stated_outcomes(events: Iterable[Event]) -> list[Reported]:
    """The outcomes among these events that the submitter sent."""
    return [as_reported(e) for e in events if type(e) is RuleOutcomeRecorded and e.source == "submitter"]


def stored_document(sheet: Sheet, submitted: RunSubmitted, bodies: Bodies, *, bounded: bool = False) -> Any:
    """What a run's documents give its rules to read. Unless `bounded`, the limits are its scoring version's."""
    readers = submitted.documents or {}
    text = None if UNNAMED in readers else content.part(bodies, submitted, "document")
    inline = None if text is None else decode_json(text, bounded=bounded or sheet.scoring.whole_budget)
    if not readers:
        return inline
    from sheets.readers.documents.files import DocumentSource, read_documents

    files = {name: content.part(bodies, submitted, part) or b"" for name, part in parts_of(readers).items()}
    return read_documents(
        sheet, {name: DocumentSource(files[name], reader) for name, reader in readers.items()}, inline
    )


def has_documents(submitted: RunSubmitted, bodies: Bodies) -> bool:
    """Whether all of a run's documents are among these bodies."""
    return all(content.slots(submitted)[part] in bodies for part in document_parts(submitted))


def redecide(
    sheet: Sheet, heads: Sequence[ReportEvent], stated: Sequence[Reported], bodies: Bodies, *, terse: bool = False
) -> Decided:
    """What a run starts with under a sheet. `heads` are its submission, and the further reports that came with it."""
    submitted = heads[0]
    assert type(submitted) is RunSubmitted
    reading, subjects = _read(sheet, heads, bodies)
    value, today = stored_document(sheet, submitted, bodies), date_of(submitted.time)
    blocked = submitted.blocked or reading.blocked is not None
    outcomes = resolve(
        sheet, value, stated=stated, reading=reading, subjects=subjects, blocked=blocked, today=today, terse=terse
    )
    return Decided(outcomes, reading.files)


def reread(sheet: Sheet, heads: Sequence[ReportEvent], switched_off: Sequence[Facts], bodies: Bodies) -> Decided:
    """What the reports of one later command say under a sheet."""
    reading, subjects = _read(sheet, heads, bodies)
    return Decided(resolve_addition(sheet, switched_off, reading, subjects), reading.files)


def redecide_run(sheet: Sheet, run: Run, bodies: Bodies, *, terse: bool) -> tuple[dict[Pair, Outcome], bool]:
    """The outcomes that a run's document and all its reports come to, and whether one of those is incomplete."""
    heads = [run.submitted, *run.reports[bool(run.submitted.reader) :]]
    first, *later = commands_of(heads)
    start = redecide(sheet, first, (), bodies, terse=terse)
    outcomes, files = {(o.rule, o.subject): o for o in start.outcomes}, list(start.files)
    closed = [o for o in start.outcomes if o.source == "engine" and o.status not in OPEN] if later else []
    for command in later:
        added = reread(sheet, command, closed, bodies)
        files += added.files
        for new in added.outcomes:
            old = outcomes.get((new.rule, new.subject))
            outcomes[new.rule, new.subject] = joined(sheet.by_id[new.rule], old, new) if old else new
    return outcomes, bool(files) and any(file.gap for file in files)


def _read(sheet: Sheet, heads: Sequence[ReportEvent], bodies: Bodies) -> tuple[Reading, list[str]]:
    listed = content.part(bodies, heads[0], "subjects")
    subjects = [] if listed is None else decode_as(listed, list[str])
    if heads[0].reader is None:
        return NO_REPORTS, subjects
    from sheets.readers.reports import Upload, read_reports

    uploads = [Upload(content.part(bodies, head, "file") or b"", reader=head.reader) for head in heads]
    return read_reports(uploads, sheet, subjects, heads[0].tool_exit), subjects
