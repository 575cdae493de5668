"""A tool's report as outcomes under a sheet.

A run stores the file with the name of its reader, and the verifier reads it again. What a released reader makes of
a file therefore never changes: new behaviour, here or in a module that this one uses, gets a new reader name.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module

import msgspec

from sheets import limits
from sheets.errors import Invalid, TooLarge, Unreadable, Unsupported, quoted
from sheets.model import Sheet
from sheets.outcomes import Reported
from sheets.readers.claims import Claims
from sheets.readers.formats import recognise
from sheets.readers.merging import merge
from sheets.readers.records import DETAIL_CHARS, Record, ToolReport, check_records, identifier
from sheets.readers.silence import unspoken

__all__ = ["Reading", "open_report", "read_report", "recognise"]

_MODULES = {"sarif/1": "sarif", "junit/1": "junit", "xccdf/1": "xccdf", "table/1": "table", "geo-report/1": "geo"}
_NEWEST = {reader.partition("/")[0]: reader for reader in _MODULES}
_LISTED_IDS = 20


class Reading(msgspec.Struct, frozen=True):
    """What one version of one reader made of a file: an outcome for each pair, and why the run was blocked."""

    reader: str
    outcomes: list[Reported]
    blocked: str | None


def read_report(data: bytes, sheet: Sheet, subjects: Sequence[str] | None = None, reader: str | None = None) -> Reading:
    """Read a report with the named reader, or with the newest one for its format. `subjects` were scanned."""
    subjects = list(dict.fromkeys(subjects or ()))
    _check_count(len(subjects) * sum(rule.kind == "reported" and rule.scope == "subject" for rule in sheet.rules))
    reader, report = open_report(data, reader)
    if report.ruleset not in (None, sheet.version_key[:2]):
        found = ".".join(map(str, report.ruleset or ()))
        raise Invalid(f"is {found}, but sheet {sheet.slug} is version {sheet.version}", "tool.rulesetVersion")
    records = map(_withheld, report.records) if report.blocked else report.records
    pairs, mentioned = _claim(records, sheet)
    outcomes = {pair: merge(sheet.by_id[pair[0]], pair[1], merged) for pair, merged in pairs.items()}
    for outcome in unspoken(sheet, report.scans, subjects, mentioned):
        outcomes.setdefault((outcome.rule, outcome.subject), outcome)
        _check_count(len(outcomes))
    return Reading(reader, list(outcomes.values()), report.blocked)


def open_report(data: bytes, reader: str | None = None) -> tuple[str, ToolReport]:
    """The reader's name, and the report in the tool's own terms."""
    if reader is None:
        found = recognise(data)
        if found is None:
            raise Unreadable(
                "the file is not a report: expected SARIF, JUnit XML, XCCDF, geo-report/v1, "
                "or a table whose header names the columns rule and status"
            )
        reader = _NEWEST[found]
    if reader not in _MODULES:
        raise Unsupported(f"the reader {quoted(reader)} needs a newer release")
    return reader, import_module(f"sheets.readers.{_MODULES[reader]}").read(data)


def _withheld(record: Record) -> Record:
    """What a blocked scan passed or failed was not its target."""
    if record.status not in ("pass", "fail"):
        return record
    return Record(record.rule, record.subject, "not_evaluated", "the scan was blocked", record.evidence)


def _claim(records: Iterable[Record], sheet: Sheet) -> tuple[dict[tuple[str, str], list[Record]], dict[str, set[str]]]:
    """The records of each pair, and the tool's subjects under each rule."""
    claims = Claims(sheet)
    pairs: dict[tuple[str, str], list[Record]] = {}
    mentioned: dict[str, set[str]] = {}
    unclaimed: dict[str, None] = {}
    # One long name may be shared by every record.
    name = cache(identifier)
    for count, record in enumerate(records, 1):
        check_records(count)
        tool_id = name(record.rule)
        rule = claims.rule_for(tool_id)
        if rule is None:
            unclaimed[tool_id] = None
        else:
            subject = name(record.subject)
            mentioned.setdefault(rule.id, set()).update((subject, *record.also))
            if rule.id != tool_id:
                subject = identifier(f"{tool_id}: {subject}") if subject else tool_id
            if rule.scope == "run" and subject:
                record.detail = f"{subject[:DETAIL_CHARS]}: {record.detail[:DETAIL_CHARS] or record.status}"
                subject = ""
            pairs.setdefault((rule.id, subject), []).append(record)
        _check_count(len(pairs) + len(unclaimed))
    if unclaimed:
        names = ", ".join(map(quoted, list(unclaimed)[:_LISTED_IDS]))
        more = f" and {len(unclaimed) - _LISTED_IDS:,} more" if len(unclaimed) > _LISTED_IDS else ""
        raise Invalid(f"no reported rule of sheet {sheet.slug} claims {names}{more}; add a rule or a match pattern")
    return pairs, mentioned


def _check_count(outcomes: int) -> None:
    if outcomes > limits.OUTCOMES:
        raise TooLarge(f"the report makes more than the limit of {limits.OUTCOMES:,} outcomes in a run")
