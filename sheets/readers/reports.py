"""Tools' reports as outcomes under a sheet.

A run stores each file with the name of its reader, and the verifier reads it again. What a released reader makes of
a file therefore never changes: new behaviour gets a flag in `sheets.scoring_versions`, and with it a new reader name.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import msgspec
from msgspec.structs import replace

from sheets.documents import check_not_empty
from sheets.errors import Invalid, Unreadable, VerdictError, quoted
from sheets.model import Sheet
from sheets.outcomes import Gap
from sheets.readers.formats import recognise
from sheets.readers.merging import Merger, check_outcomes
from sheets.readers.names import MODULES, format_of, reader_name
from sheets.readers.records import Record, Scan, ToolReport, brief, identifier, tool_key
from sheets.readers.silence import unspoken
from sheets.reading import FileReading, Reading
from sheets.scoring_versions import ScoringVersion
from sheets.watching import charge

_KILLED = frozenset({124, *range(129, 160)})
"""How `timeout` and a shell tell of a process that was ended from outside."""


class Upload(msgspec.Struct, frozen=True):
    """A report to read. Its format is that of the `reader` that first read it, or is recognised.

    `name` is only for messages."""

    data: bytes
    name: str = ""
    reader: str | None = None


def read_reports(
    uploads: Sequence[Upload], sheet: Sheet, subjects: Sequence[str] | None = None, tool_exit: int | None = None
) -> Reading:
    """Read reports that were sent together. `subjects` were scanned, by a tool that then exited with `tool_exit`."""
    subjects = list(dict.fromkeys(subjects or ()))
    check_outcomes(len(subjects) * sum(rule.kind == "reported" and rule.scope == "subject" for rule in sheet.rules))
    merger, reports = Merger(sheet), []
    for upload in uploads:
        charge(len(upload.data))
        with naming(upload.name if uploads[1:] else ""):
            reader, report = open_report(upload.data, sheet.scoring, upload.reader)
            _check_fits(report, sheet, alone=not uploads[1:])
            merger.add(map(_withheld, report.records) if report.blocked else report.records, report.tools)
        reports.append((reader, replace(report, records=())))
    if tool_exit and not _accounts_for(tool_exit, merger.has_failure, [report for _, report in reports]):
        gap = Gap("tool_exit", f"exit code {tool_exit}")
        reports = [(reader, _unfinished(report, None if n else gap)) for n, (reader, report) in enumerate(reports)]
    outcomes = merger.outcomes()
    for outcome in unspoken(sheet, [report for _, report in reports], subjects, merger.mentioned):
        outcomes.setdefault((outcome.rule, outcome.subject), outcome)
        check_outcomes(len(outcomes))
    files = [_file_reading(reader, report, sheet.scoring) for reader, report in reports]
    # A test runner's subjects are its tests, so a list of scanned files is not about them.
    listing = {
        tool_key(tool, sheet.scoring) for _, report in reports if "junit" not in report.tools for tool in report.tools
    }
    elsewhere = {rule.id for rule in sheet.rules if rule.tool and tool_key(rule.tool, sheet.scoring) not in listing}
    return Reading(files, list(outcomes.values()), reports[0][1].blocked, frozenset(elsewhere))


def open_report(data: bytes, scoring: ScoringVersion, reader: str | None = None) -> tuple[str, ToolReport]:
    """The reader's name, and the report in the tool's own terms."""
    found = recognise(data) if reader is None else format_of(reader)
    if found is None:
        check_not_empty(data)
        raise Unreadable(
            "the file is not a report: expected SARIF, JUnit XML, XCCDF, geo-report/v1, "
            "or a table whose header names the columns rule and status"
        )
    return reader_name(found, scoring), import_module(f"sheets.readers.{MODULES[found]}").read(data, scoring)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which of several files a refusal is about."""
    try:
        yield
    except VerdictError as error:
        if not name:
            raise
        raise type(error)(error.cause, ", ".join(filter(None, [quoted(name), error.field]))) from None


def _check_fits(report: ToolReport, sheet: Sheet, *, alone: bool) -> None:
    if report.ruleset not in (None, sheet.version_key[:2]):
        found = ".".join(map(str, report.ruleset or ()))
        raise Invalid(f"is {found}, but sheet {sheet.slug} is version {sheet.version}", "tool.rulesetVersion")
    if report.blocked and not alone:
        raise Invalid("the scan was blocked, so its report can only be submitted alone", "blocked")


def _withheld(record: Record) -> Record:
    """What a blocked scan passed or failed was not its target."""
    if record.status not in ("pass", "fail"):
        return record
    return Record(record.rule, record.subject, "not_evaluated", "the scan was blocked", record.evidence)


def _accounts_for(tool_exit: int, has_failure: bool, reports: list[ToolReport]) -> bool:
    """Whether a code other than 0 may only be saying that the tool found something."""
    if not has_failure or tool_exit < 0 or tool_exit in _KILLED:
        return False
    return all(report.finished_exits is None or tool_exit in report.finished_exits for report in reports)


def _unfinished(report: ToolReport, gap: Gap | None) -> ToolReport:
    scans: tuple[Scan, ...] = tuple(replace(scan, complete=False) for scan in report.scans)
    return replace(report, scans=scans, gap=report.gap or gap)


def _file_reading(reader: str, report: ToolReport, scoring: ScoringVersion) -> FileReading:
    scanners = {identifier(scan.tool) for scan in report.scans if scan.complete and scoring.finds_gaps}
    gap = report.gap and Gap(report.gap.cause, brief(report.gap.message))
    return FileReading(reader, gap, tuple(sorted(scanners)))
