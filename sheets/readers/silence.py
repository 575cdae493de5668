"""The outcomes that follow from what a report leaves unsaid."""

from collections.abc import Iterator, Sequence
from functools import cache

from sheets.model import Rule, Sheet
from sheets.outcomes import Reported
from sheets.readers.paths import ScannedFiles
from sheets.readers.records import Scan, identifier


def unspoken(
    sheet: Sheet, scans: Sequence[Scan], subjects: Sequence[str], mentioned: dict[str, set[str]]
) -> Iterator[Reported]:
    """Outcomes for pairs that may have no record. `mentioned` holds the tool's subjects under each claiming rule."""
    checked, finished = _checked(sheet, scans), all(scan.complete for scan in scans)
    meant_by = cache(ScannedFiles(subjects).meant_by) if scans and subjects else lambda subject: {subject}
    for rule in sheet.rules:
        if rule.kind != "reported":
            continue
        listed = subjects if rule.scope == "subject" else ()
        if rule.id not in mentioned:
            yield from _unclaimed(rule, listed or [""], rule.id in checked, finished)
        elif listed:
            # A listed subject whose results stand under another spelling, or behind the tool's id, is not a gap.
            covered = set().union(*map(meant_by, mentioned[rule.id]))
            for subject in listed:
                if subject in covered:
                    yield Reported(rule.id, subject, "not_applicable", detail="its results are under another subject")
                elif rule.id in checked:
                    yield Reported(rule.id, subject, "pass")


def _unclaimed(rule: Rule, subjects: Sequence[str], checked: bool, finished: bool) -> Iterator[Reported]:
    if rule.match and rule.optional and finished:
        return (Reported(rule.id, subject, "not_applicable") for subject in subjects)
    return (Reported(rule.id, subject, "pass") for subject in subjects if checked and not rule.match)


def _checked(sheet: Sheet, scans: Sequence[Scan]) -> set[str]:
    """The rules for which silence is a pass: none, unless the sheet's own tool ran and every run of it finished."""
    tool = (sheet.tool or "").strip().casefold()
    own = [scan for scan in scans if tool and identifier(scan.tool).strip().casefold() == tool]
    if not own or not all(scan.complete for scan in own):
        return set()
    foreign = {rule for scan in scans for rule in scan.rules} - {rule for scan in own for rule in scan.rules}
    return sheet.by_id.keys() - map(identifier, foreign.union(*(scan.disabled for scan in own)))
