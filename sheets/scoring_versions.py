"""Scoring versions. One fixes everything between a submission and its verdict: compiler, engine, readers and scoring.

New runs get the newest. An older one stays only to re-perform what it decided, so all that sets it apart is here.
Code asks `sheet.scoring` for the one difference that it cares about, and never compares numbers.
"""

import msgspec

from sheets.errors import Unsupported


class ScoringVersion(msgspec.Struct, frozen=True, kw_only=True):
    """Each default is the newest version's behaviour."""

    number: int


_VERSIONS = (
    ScoringVersion(
        number=1,
    ),
    ScoringVersion(number=2),
)
NEWEST = _VERSIONS[-1].number


def scoring_version(number: int) -> ScoringVersion:
    """The version of that number."""
    if not 1 <= number <= NEWEST:
        raise Unsupported(f"scoring version {number} needs a newer release; this one has up to {NEWEST}")
    return _VERSIONS[number - 1]
