"""Scoring versions. One fixes everything between a submission and its verdict: compiler, engine, readers and scoring.

New runs get the newest. An older one stays only to re-perform what it decided, so all that sets it apart is here.
Code asks `sheet.scoring` for the one difference that it cares about, and never compares numbers.
"""

from typing import Literal

import msgspec

from sheets.errors import Unsupported


class ScoringVersion(msgspec.Struct, frozen=True, kw_only=True):
    """Each default is the newest version's behaviour."""

    number: int
    reader_version: int = 2
    """What the names of its readers end in."""
    finds_gaps: bool = True
    """A report that stopped early, or counts more than it lists, makes its run incomplete."""
    weighs_results: bool = True
    """A flag from a report knows its occurrences, and a catch-all rule does not lower its tier."""
    joins_reports: bool = True
    """A run takes several reports, and an optional rule stays open until its tool has reported."""
    doubts_tailoring: bool = True
    """In XCCDF, neither leaving a rule out nor overriding its result clears it."""
    guards_rows: bool = True
    """A table that would lose a row is refused."""
    mends_xml_text: bool = True
    """Colour codes do not refuse a JUnit file, and long text is cut at the same place by every parser."""
    fixes_report_words: bool = True
    """Tools' names and a table's words are compared without this Python's Unicode tables."""
    reported_category: Literal["policy", "evidence"] = "evidence"
    """That of a reported rule which names none."""


_VERSIONS = (
    ScoringVersion(
        number=1,
        reader_version=1,
        finds_gaps=False,
        weighs_results=False,
        joins_reports=False,
        doubts_tailoring=False,
        guards_rows=False,
        mends_xml_text=False,
        fixes_report_words=False,
        reported_category="policy",
    ),
    ScoringVersion(number=2),
)
NEWEST = _VERSIONS[-1].number


def scoring_version(number: int) -> ScoringVersion:
    """The version of that number."""
    if not 1 <= number <= NEWEST:
        raise Unsupported(f"scoring version {number} needs a newer release; this one has up to {NEWEST}")
    return _VERSIONS[number - 1]
