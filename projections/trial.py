"""A run that is decided and scored without being recorded."""

from msgspec.structs import replace

from ledger.commands.drafts import Submission, draft_run
from ledger.domain.content import SLOTS_PER_ENTRY
from ledger.domain.events import RunSubmitted, SheetRegistered
from ledger.domain.registration import SheetVersion
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.times import system_date
from projections.report import Report, build_report
from sheets.language.parsing import ParsedSheet


def trial_report(parsed: ParsedSheet, submission: Submission, today: str | None = None) -> Report:
    """The report that a submission would get. What only a ledger can give, such as an id or a basis, is empty."""
    sheet, events = parsed.sheet, []
    bodies: dict[int, bytes] = {}
    drafts = draft_run(sheet, submission, today or system_date())
    for position, (event, parts) in enumerate(drafts, 1):
        events.append(replace(event, position=position, end=len(drafts)))
        bodies.update(enumerate(parts, position * SLOTS_PER_ENTRY))
    submitted = events[0]
    assert isinstance(submitted, RunSubmitted)
    registered = SheetRegistered(
        sheet=sheet.slug, sheet_version=sheet.version, digest=parsed.digest, scoring_version=sheet.scoring_version
    )
    run = Run(submitted, SheetVersion(registered, b"", sheet))
    run.apply(events, b"")
    return replace(build_report(run, Registry(), bodies), basis=b"", position=0)
