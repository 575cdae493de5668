"""The outcomes that follow from what reports leave unsaid."""

from collections.abc import Iterator, Sequence
from functools import cache

from sheets.model import Rule, Sheet
from sheets.outcomes import Reported
from sheets.readers.paths import ScannedFiles
from sheets.readers.records import ToolReport, brief, identifier, tool_key


def unspoken(
    sheet: Sheet, reports: Sequence[ToolReport], subjects: Sequence[str], mentioned: dict[str, set[str]]
) -> Iterator[Reported]:
    """Outcomes for pairs that may have no record. `mentioned` holds the tools' subjects under each claiming rule."""
    witness = cache(lambda tool: _Witness(sheet, reports, tool))
    scanned = subjects and any(report.scans for report in reports)
    meant_by = cache(ScannedFiles(subjects).meant_by) if scanned else lambda subject: {subject}
    yield from _blind_spots(sheet, reports)
    for rule in sheet.rules:
        if rule.kind != "reported":
            continue
        listed = subjects if rule.scope == "subject" else ()
        tool = witness(rule.tool or sheet.tool or "")
        if rule.id not in mentioned:
            yield from _unclaimed(rule, listed or [""], tool)
        elif listed:
            # A listed subject whose results stand under another spelling, or behind the tool's id, is not a gap.
            covered = set().union(*map(meant_by, mentioned[rule.id]))
            for subject in listed:
                if subject in covered:
                    yield Reported(rule.id, subject, "not_applicable", detail="its results are under another subject")
                elif tool.checked(rule):
                    yield Reported(rule.id, subject, "pass")


def _blind_spots(sheet: Sheet, reports: Sequence[ToolReport]) -> Iterator[Reported]:
    """Each is undecided under the last of its tool's rules, which in a draft is the catch-all."""
    for scan in (scan for report in reports for scan in report.scans if scan.blind_spots):
        tool = tool_key(scan.tool, sheet.scoring)
        own = [
            rule
            for rule in sheet.rules
            if rule.kind == "reported"
            and not rule.when
            and tool_key(rule.tool or sheet.tool or "", sheet.scoring) == tool
        ]
        for rule in sorted(own, key=lambda rule: rule.scope == "subject")[-1:]:
            for subject, detail in scan.blind_spots:
                if rule.scope == "subject":
                    yield Reported(rule.id, identifier(subject), "not_evaluated", detail=detail)
                else:
                    yield Reported(rule.id, "", "not_evaluated", detail=brief(f"{subject}: {detail}"))


class _Witness:
    """What the reports show of one tool. With no name, it stands for whichever tools reported."""

    def __init__(self, sheet: Sheet, reports: Sequence[ToolReport], name: str) -> None:
        tool = tool_key(name, sheet.scoring)
        scans = [scan for report in reports for scan in report.scans]
        own = [scan for scan in scans if tool and tool_key(scan.tool, sheet.scoring) == tool]
        self._scanned = bool(own) and all(scan.complete for scan in own)
        self._disabled = {identifier(rule) for scan in own for rule in scan.disabled}
        foreign = {rule for scan in scans for rule in scan.rules} - {rule for scan in own for rule in scan.rules}
        self._foreign = set(map(identifier, foreign))
        if tool and sheet.scoring.joins_reports:
            listing = [report for report in reports if tool in {tool_key(t, sheet.scoring) for t in report.tools}]
            self.finished = self._scanned if own else bool(listing) and not any(report.gap for report in listing)
        else:
            self.finished = all(scan.complete for scan in scans) and not any(report.gap for report in reports)

    def checked(self, rule: Rule) -> bool:
        """Whether silence is a pass: the rule's tool ran with the rule switched on, and every run of it finished."""
        if rule.tool:
            return self._scanned and self._disabled.isdisjoint((rule.id, *rule.match))
        return self._scanned and rule.id not in self._disabled and rule.id not in self._foreign


def _unclaimed(rule: Rule, subjects: Sequence[str], tool: _Witness) -> Iterator[Reported]:
    if rule.optional:
        return (Reported(rule.id, subject, "not_applicable") for subject in subjects if tool.finished)
    passes = tool.checked(rule) and bool(rule.tool or not rule.match)
    return (Reported(rule.id, subject, "pass") for subject in subjects if passes)
