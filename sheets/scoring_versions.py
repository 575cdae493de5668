"""Scoring versions. One fixes everything between a submission and its verdict: compiler, engine, readers and scoring.

New runs get the newest. An older one stays only to re-perform what it decided, so all that sets it apart is here.
Code asks `sheet.scoring` for the one difference that it cares about, and never compares numbers.
"""

from typing import Literal

import msgspec

from sheets.errors import Unsupported


class ScoringVersion(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True):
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
    fixed_text: bool = True
    """Expressions read text, names and dates without this Python's Unicode tables or its parser of dates."""
    full_language: bool = True
    """Sheets have `each`, tables, absolute tolerances, examples, and the functions beyond the first thirteen."""
    strict_values: bool = True
    """A list of nothing is not filled, one instant is equal to itself, and `all` of no items assesses nothing."""
    strict_schemas: bool = True
    """Our own validator applies schemas, and a sheet with a part that would check nothing is refused."""
    weighs_misses: bool = True
    """A miss keeps its size, and under a sheet's own formula a submitter's `units` do not lower its tier."""
    tells_breaches: bool = True
    """A flag is known by what it rests on: the values that its rule read, or the words of whoever stated it."""
    whole_budget: bool = True
    """All work and memory is counted, and a rule that runs out is undecided."""
    reads_documents: bool = True
    """A run stores its documents as the files that were sent, and names their readers. Before, one was JSON."""
    finds_names: bool = True
    """A name answers to other spellings, and a Flight Sheet's expressions and formulas are decided by the engine."""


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
        fixed_text=False,
        full_language=False,
        strict_values=False,
        strict_schemas=False,
        weighs_misses=False,
        tells_breaches=False,
        whole_budget=False,
        reads_documents=False,
        finds_names=False,
    ),
    ScoringVersion(number=2),
)
CURRENT = _VERSIONS[-1]
NEWEST = CURRENT.number


def scoring_version(number: int) -> ScoringVersion:
    """The version of that number."""
    if not 1 <= number <= NEWEST:
        raise Unsupported(f"scoring version {number} needs a newer release; this one has up to {NEWEST}")
    return _VERSIONS[number - 1]
