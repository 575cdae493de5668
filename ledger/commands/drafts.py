"""From a request to the events that it would append. Nothing here needs a database."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from ledger.commands.checks import required_reason
from ledger.commands.requests import RunRequest
from ledger.domain.content import Draft, seal
from ledger.domain.events import Event, RuleOutcomeRecorded, RunSubmitted
from sheets import limits
from sheets.decoding import decode_json, reshape
from sheets.errors import Invalid
from sheets.model import Sheet
from sheets.outcomes import Outcome
from sheets.reading import NO_REPORTS
from sheets.submission import resolve


class File(msgspec.Struct, frozen=True):
    """An uploaded file."""

    name: str
    data: bytes


class Submission(msgspec.Struct, frozen=True):
    """A request with its document decoded, and the files that came with it."""

    request: RunRequest
    document: Any = None
    report: File | None = None
    attachments: Sequence[File] = ()
    decided: list[Outcome] | None = None
    """In place of the document: what the engine has already made of it, under the same sheet."""


def read_submission(run: bytes, report: File | None = None, attachments: Sequence[File] = ()) -> Submission:
    """Decode the JSON of a `RunRequest`."""
    fields = decode_json(run)
    return Submission(reshape(run, RunRequest), fields.get("document"), report, attachments)


def draft(event: Event, **parts: bytes | str | None) -> Draft:
    """Bind content to an event."""
    digests, bodies = seal(parts)
    return replace(event, content=digests), bodies


def draft_run(sheet: Sheet, submission: Submission, owner: str | None = None) -> list[Draft]:
    """The events that start a run."""
    request = submission.request
    blocked = None if request.blocked is None else required_reason(request.blocked, "blocked")
    parts: dict[str, bytes | str | None] = {"document": bytes(request.document) or None}
    reader, reading = None, NO_REPORTS
    if request.subjects == [] and submission.report:
        raise Invalid("is empty, so nothing was scanned", "subjects")
    if request.subjects is not None:
        parts["subjects"] = msgspec.json.encode(request.subjects)
    if submission.report:
        from sheets.readers.reports import Upload, read_reports

        reading = read_reports([Upload(submission.report.data)], sheet, request.subjects)
        reader, blocked = reading.files[0].reader, blocked or reading.blocked
        parts |= {"file": submission.report.data, "file.name": submission.report.name}
    if len(submission.attachments) > limits.ATTACHMENTS:
        raise Invalid(f"a run may have {limits.ATTACHMENTS} attachments, no more", "attachment")
    for number, attachment in enumerate(submission.attachments, 1):
        parts |= {f"attachment.{number}": attachment.data, f"attachment.{number}.name": attachment.name}
    parts["blocked"] = blocked

    outcomes = resolve(
        sheet,
        submission.document,
        decided=submission.decided,
        stated=request.outcomes,
        reading=reading,
        subjects=request.subjects or (),
        blocked=blocked is not None,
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
        reader=reader,
        scoring_version=sheet.scoring_version,
    )
    drafts: list[Draft] = [(submitted, bodies)]
    return drafts + [
        _passed(o.rule) if o.status == "pass" and o.source == "engine" and not o.subject else draft_outcome(o)
        for o in outcomes
    ]


@lru_cache(4096)
def _passed(rule_id: str) -> Draft:
    """Most outcomes are a plain pass from the engine, which is the same event in every run."""
    return draft_outcome(Outcome(rule_id, "", "pass"))


def draft_outcome(outcome: Outcome, reason: str | None = None) -> Draft:
    """The event of one outcome."""
    digests, bodies = seal({"detail": outcome.detail, "reason": reason}) if outcome.detail or reason else (None, ())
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
    )
    return event, bodies
