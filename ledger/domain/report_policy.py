"""What must hold of a command that brings tools' reports: a submission, or reports that are added later."""

from collections.abc import Sequence

from ledger.domain.events import Event, ReportAdded, ReportEvent, RuleOutcomeRecorded, RunSubmitted
from ledger.domain.registry import Principal
from ledger.domain.run import Run
from ledger.errors import Conflict
from sheets import limits
from sheets.errors import Invalid, quoted
from sheets.outcomes import declared_rule
from sheets.readers.names import check_reader
from sheets.scoring_versions import ScoringVersion
from sheets.submission import check_count


def split_command(events: Sequence[Event]) -> tuple[list[ReportEvent], list[RuleOutcomeRecorded]]:
    """The events that start such a command, and its outcomes. Nothing else has a place in it."""
    outcomes = [event for event in events if type(event) is RuleOutcomeRecorded]
    heads = events[: len(events) - len(outcomes)]
    found: list[ReportEvent] = [head for head in heads[:1] if type(head) is RunSubmitted]
    found += [head for head in heads if type(head) is ReportAdded]
    if len(found) != len(heads):
        raise Invalid("a command holds its submission, then its reports, then their outcomes")
    return found, outcomes


def check_reports(actor: Principal, scoring: ScoringVersion, events: Sequence[Event]) -> None:
    """Raise unless the entries that hold reports agree with their sender, their scoring version and each other."""
    first = events[0]
    if type(first) is RunSubmitted and first.reader is None and "file" not in (first.content or ()):
        if first.tool_exit is not None or first.incomplete or first.scanners or ReportAdded in map(type, events[1:2]):
            raise Invalid("is required: the run speaks of a report that it does not hold", "file")
        return
    heads, outcomes = split_command(events)
    check_report_count(len(heads))
    for head in heads:
        if head.reader is None or "file" not in (head.content or ()):
            raise Invalid("a report is a file, with the name of its reader", "reader")
        check_reader(head.reader, scoring)
        if head.owner != actor.owner:
            raise Invalid("is not the sender's owner", "owner")
    if any(head.tool_exit is not None for head in heads[1:]):
        raise Invalid("belongs on a command's first event", "tool_exit")
    failed = any(outcome.source == "file" and outcome.status in ("fail", "error") for outcome in outcomes)
    if heads[0].tool_exit and not failed and not heads[0].incomplete:
        raise Invalid("is required where a tool exits with an error and reports no failure", "incomplete")


def check_addition(run: Run, events: Sequence[Event]) -> None:
    """Raise unless the run can take further reports, and these are all that the command records."""
    check_takes_reports(run)
    heads, outcomes = split_command(events)
    check_report_count(len(run.reports) + len(heads))
    check_count(run.count_with(outcomes))
    closed = {outcome.rule for outcome in run.switched_off()}
    for outcome in outcomes:
        rule = declared_rule(run.sheet, outcome.rule, "rule")
        if rule.kind != "reported" or rule.id in closed or outcome.source not in ("file", "implied") or outcome.excused:
            raise Invalid(f"rule {quoted(rule.id)} cannot take this outcome from a report", "outcomes")


def bar_to_reports(run: Run) -> str | None:
    """Why no report can be added to this run, if none can."""
    if run.submitted.blocked or run.erasures:
        return "was erased" if run.erasures else "was blocked"
    return None if run.sheet.scoring.joins_reports else f"was decided by scoring version {run.sheet.scoring_version}"


def check_takes_reports(run: Run) -> None:
    """Raise if there is such a bar."""
    if bar := bar_to_reports(run):
        raise Conflict(f"this run {bar}, and takes no more reports; submit a new one")


def check_report_count(count: int) -> None:
    """Refuse a run with too many reports."""
    if count > limits.REPORTS:
        raise Invalid(f"a run may have {limits.REPORTS:,} reports, no more", "file")
