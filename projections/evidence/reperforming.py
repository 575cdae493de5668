"""Setting what a run records against what its stored inputs give when they are decided again."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.events import Event, ReportAdded, ReportEvent, RuleOutcomeRecorded, commands_of
from ledger.domain.report_policy import split_command
from ledger.domain.run import Run
from ledger.errors import Unproven
from projections.redecide import Decided, redecide, reread, stated_outcomes, stored_document
from sheets.doubts import check_outcomes_are_sure, check_run_refusal_is_sure
from sheets.errors import Invalid, TooLarge, quoted
from sheets.outcomes import Outcome, all_facts, facts
from sheets.reading import FileReading


def check_decided(run: Run, events: Sequence[Event], bodies: Bodies) -> None:
    """Decide the submission again, and read again each report that was added to it."""
    for command in commands_of(events):
        if command[0] is events[0] or type(command[0]) is ReportAdded:
            heads, recorded = split_command(command)
            if command[0] is events[0]:
                decided = _decide_again(run, heads, recorded, bodies)
            else:
                decided = reread(run.sheet, heads, run.switched_off(), bodies)
            _check_reports(heads, decided.files)
            _check_outcomes(recorded, decided, bodies)


def _decide_again(
    run: Run, heads: Sequence[ReportEvent], recorded: Sequence[RuleOutcomeRecorded], bodies: Bodies
) -> Decided:
    """A difference that an older scoring version's platform can account for is `Unsupported`, and no forgery."""
    try:
        decided = redecide(run.sheet, heads, stated_outcomes(recorded), bodies)
    except (Invalid, TooLarge) as refusal:
        check_run_refusal_is_sure(run.sheet, partial(stored_document, run.sheet, run.submitted, bodies), refusal)
        raise
    if not run.sheet.scoring.fixed_text and list(map(facts, recorded)) != list(map(facts, decided.outcomes)):
        document = stored_document(run.sheet, run.submitted, bodies)
        check_outcomes_are_sure(run.sheet, document, recorded, decided.outcomes)
    return decided


def _check_reports(heads: Sequence[ReportEvent], files: Sequence[FileReading]) -> None:
    for head, file in zip(heads, files, strict=False):
        where, cause = f"position {head.position}", file.gap and file.gap.cause
        if head.incomplete != cause:
            said, found = (f"incomplete ({word})" if word else "whole" for word in (head.incomplete, cause))
            raise Unproven(f"the ledger records a report as {said}, but reading it again shows it {found}", where)
        if head.scanners != file.scanners:
            raise Unproven("the ledger records other finished scans than the report holds", where)


def _check_outcomes(recorded: Sequence[RuleOutcomeRecorded], decided: Decided, bodies: Bodies) -> None:
    for event, outcome in zip_longest(recorded, decided.outcomes):
        if event is None:
            raise Unproven(f"deciding again gives {_said(outcome)}, which the ledger does not record")
        is_alike = outcome is not None and all_facts(outcome) == all_facts(event)
        if outcome is None or (not is_alike and (facts(outcome) != facts(event) or outcome.source != event.source)):
            cause = f"the ledger records {_said(event)}, but deciding again gives {_said(outcome)}"
            raise Unproven(cause, f"position {event.position}")
        if not is_alike or (content.text(bodies, event, "identities") if event.content else None) != outcome.identities:
            cause = f"the ledger records {_said(event)} with other occurrences than reading the report again gives"
            raise Unproven(cause, f"position {event.position}")


def _said(outcome: Outcome | RuleOutcomeRecorded | None) -> str:
    if outcome is None:
        return "nothing more"
    subject = f" for {quoted(outcome.subject)}" if outcome.subject else ""
    return f"{outcome.status}{f' ({outcome.tier})' if outcome.tier else ''} on rule {quoted(outcome.rule)}{subject}"
