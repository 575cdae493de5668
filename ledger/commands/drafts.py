"""From a request to the events that it would append. Nothing here needs a database."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from ledger.commands.checks import required_reason
from ledger.commands.requests import ReportsRequest, RunRequest
from ledger.domain.content import Draft, Salts, seal
from ledger.domain.events import Event, ReportAdded, RuleOutcomeRecorded, RunSubmitted
from ledger.domain.report_policy import check_report_count
from sheets import limits
from sheets.decoding import decode_json, reshape
from sheets.errors import Invalid
from sheets.model import Sheet
from sheets.outcomes import Outcome
from sheets.readers.documents.names import UNNAMED, check_names, parts_of
from sheets.reading import NO_REPORTS, FileReading, Reading
from sheets.submission import resolve


class File(msgspec.Struct, frozen=True):
    """An uploaded file."""

    name: str
    data: bytes


class Submission(msgspec.Struct, frozen=True):
    """A request with its document decoded, and the files that came with it."""

    request: RunRequest
    document: Any = None
    reports: Sequence[File] = ()
    attachments: Sequence[File] = ()
    decided: list[Outcome] | None = None
    """In place of the document: what the engine has already made of it, under the same sheet."""
    documents: Mapping[str, File] = {}
    """The documents that came as files, by name."""


def read_submission(
    run: bytes,
    reports: Sequence[File] = (),
    attachments: Sequence[File] = (),
    documents: Mapping[str, File] | None = None,
) -> Submission:
    """Decode the JSON of a `RunRequest`."""
    fields = decode_json(run)
    return Submission(reshape(run, RunRequest), fields.get("document"), reports, attachments, None, documents or {})


def draft(event: Event, salts: Salts = None, /, **parts: bytes | str | None) -> Draft:
    """Bind content to an event."""
    digests, bodies = seal(parts, salts)
    return replace(event, content=digests), bodies


def draft_run(sheet: Sheet, submission: Submission, today: str, owner: str | None = None) -> list[Draft]:
    """The events that start a run which is submitted on that UTC date."""
    request = submission.request
    blocked = None if request.blocked is None else required_reason(request.blocked, "blocked")
    parts: dict[str, bytes | str | None] = {"document": (inline := bytes(request.document)) or None}
    if b'"runs"' in inline or b'"schemaVersion"' in inline:
        _check_inline(sheet, inline)
    reports, reading, first = submission.reports, NO_REPORTS, None
    document, readers = submission.document, None
    if submission.documents:
        document, readers = _read_documents(sheet, submission, parts)
    if request.subjects is not None:
        parts["subjects"] = msgspec.json.encode(request.subjects)
    if reports or request.tool_exit is not None:
        reading = read_files(sheet, reports, request.subjects, request.tool_exit)
        first, blocked = reading.files[0], blocked or reading.blocked
        parts |= _report_parts(reports[0], first)
    if len(submission.attachments) > limits.ATTACHMENTS:
        raise Invalid(f"a run may have {limits.ATTACHMENTS} attachments, no more", "attachment")
    for number, attachment in enumerate(submission.attachments, 1):
        parts |= {f"attachment.{number}": attachment.data, f"attachment.{number}.name": attachment.name}
    parts["blocked"] = blocked

    outcomes = resolve(
        sheet,
        document,
        decided=submission.decided,
        stated=request.outcomes,
        reading=reading,
        subjects=request.subjects or (),
        blocked=blocked is not None,
        today=today,
    )
    digests, bodies = seal(parts)
    submitted = RunSubmitted(
        content=digests,
        sheet=sheet.slug,
        sheet_version=sheet.version,
        owner=owner,
        target=request.target or None,
        reference=request.reference or None,
        labels=request.labels or None,
        supersedes=request.supersedes,
        blocked=blocked is not None,
        reader=first.reader if first else None,
        tool_exit=request.tool_exit,
        incomplete=first.gap.cause if first and first.gap else None,
        scanners=first.scanners if first else (),
        scoring_version=sheet.scoring_version,
        documents=readers,
    )
    drafts: list[Draft] = [(submitted, bodies)]
    if reports[1:]:
        drafts += draft_reports(reports[1:], reading.files[1:], owner, ReportsRequest())
    return drafts + [
        _passed(o.rule)
        if o.status == "pass" and o.source == "engine" and not (o.subject or o.detail)
        else draft_outcome(o)
        for o in outcomes
    ]


def _check_inline(sheet: Sheet, document: bytes) -> None:
    """SARIF or a geo-report is no more a document in the run's JSON than it is as a file."""
    from sheets.readers.documents.files import DocumentSource, check_no_report

    check_no_report(sheet, DocumentSource(document, "", "document"), decode_json(document))


def _read_documents(
    sheet: Sheet, submission: Submission, parts: dict[str, bytes | str | None]
) -> tuple[Any, dict[str, str]]:
    """What the rules read, and each document's reader. The files are added to `parts`."""
    from sheets.readers.documents.files import check_no_report, choose_reader, read_documents

    files = submission.documents
    check_names(files)
    if UNNAMED in files and submission.request.document:
        raise Invalid("is given twice: in the run's JSON, and as a file", "document")
    sources = {name: choose_reader(file.data, file.name, sheet.scoring) for name, file in files.items()}
    document = read_documents(sheet, sources, submission.document)
    if UNNAMED in sources:
        check_no_report(sheet, sources[UNNAMED], document)
    for name, part in parts_of(files).items():
        parts |= {part: files[name].data, f"{part}.name": files[name].name or None}
    return document, {name: source.reader for name, source in sources.items()}


def read_files(sheet: Sheet, files: Sequence[File], subjects: Sequence[str] | None, tool_exit: int | None) -> Reading:
    """Read the tools' reports of one request."""
    from sheets.readers.reports import Upload, naming, read_reports

    if not files:
        raise Invalid("is required: a tool's report", "file")
    if not any(rule.kind == "reported" for rule in sheet.rules):
        from sheets.readers.documents.files import refuse_report

        with naming(files[0].name):
            refuse_report(sheet)
    if subjects == []:
        raise Invalid("is empty, so nothing was scanned", "subjects")
    check_report_count(len(files))
    return read_reports([Upload(file.data, file.name) for file in files], sheet, subjects, tool_exit)


def draft_reports(
    files: Sequence[File], readings: Sequence[FileReading], owner: str | None, request: ReportsRequest
) -> list[Draft]:
    """An event for each report. What the request says of them all goes with the first."""
    drafts, tool_exit = [], request.tool_exit
    subjects = None if request.subjects is None else msgspec.json.encode(request.subjects)
    for file, read in zip(files, readings, strict=True):
        cause = read.gap.cause if read.gap else None
        event = ReportAdded(
            reader=read.reader, owner=owner, tool_exit=tool_exit, incomplete=cause, scanners=read.scanners
        )
        drafts.append(draft(event, subjects=subjects, **_report_parts(file, read)))
        tool_exit = subjects = None
    return drafts


def _report_parts(file: File, read: FileReading) -> dict[str, bytes | str | None]:
    return {"file": file.data, "file.name": file.name, "incomplete": read.gap.message if read.gap else None}


@lru_cache(4096)
def _passed(rule_id: str) -> Draft:
    """Most outcomes are a plain pass from the engine, which is the same event in every run."""
    return draft_outcome(Outcome(rule_id, "", "pass"))


def draft_outcome(outcome: Outcome, reason: str | None = None, salts: Salts = None) -> Draft:
    """The event of one outcome."""
    parts = {"detail": outcome.detail, "identities": outcome.identities, "reason": reason}
    digests, bodies = seal(parts, salts) if outcome.detail or outcome.identities or reason else (None, ())
    event = RuleOutcomeRecorded(
        content=digests,
        rule=outcome.rule,
        subject=outcome.subject,
        status=outcome.status,
        evidence=outcome.evidence,
        source=outcome.source,
        tier=outcome.tier,
        missing_input=outcome.missing_input,
        blocker=outcome.blocker,
        subchecks=outcome.subchecks,
        occurrences=outcome.occurrences,
    )
    return event, bodies
