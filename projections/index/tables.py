"""The index's tables.

There are two sets. The head's generation says which is in use; a rebuild fills the other and then switches.

A *cohort* is the runs that agree in everything that lists are filtered by, but for time and for which target and
reference they name. Any filter picks whole cohorts, so one index of each cohort's runs in order serves them all.
"""

from typing import NamedTuple
from zlib import crc32

from ledger.domain.formats import FORMAT
from ledger.storage.database import Table
from ledger.storage.schema import version_of
from sheets.scoring_versions import NEWEST

COHORT_BITS = 31
SEARCH_KEYS = ("cohort_key", "target_key", "reference_key", "pair_key")
"""A run's cohort: alone, and then above it a digest of its target, of its reference, or of both."""
LINES = ("work_line", "chain_line")
"""Where a run is a precedent, the lines that it is one in. With them goes how many things it `assessed`."""
IN_ORDER = "position + 0"
"""How the search indexes spell the position, so that no planner can walk the primary key in their place."""
FLAGGED = "flagged"
CROWD = "*"
"""In a cohort, in place of more joiners than a key has room for."""
NO_RULE = -1


class Index(NamedTuple):
    """One set of tables. One that is added here is created, backed up and rebuilt with the rest."""

    summaries: Table
    cohorts: Table
    """Every cohort that has had a run."""
    tallies: Table
    """How many of a day's runs are in each state, or have a rule flagged.

    A rule is known by its place in its sheet as one scoring version compiles it, since an id may be too long for a key.
    """


def _index(number: int) -> Index:
    summaries = Table(
        f"summaries_{number}",
        {
            "position": "int",
            "updated": "int",
            "id": "text",
            "time": "text",
            "sheet": "text",
            "version": "text",
            "target": "text",
            "reference": "text",
            "submitter": "text",
            "owner": "text",
            "verdict": "text",
            "review": "text",
            "score": "float",
            "readiness": "float",
            "readiness_text": "text",
            "flags": "int",
            "scope": "bytes",
            "superseded_by": "text",
            "scoring_version": "int",
            "incomplete": "text",
            "joiners": "text",
            "labels": "text",
            "flagged": "text",
            **dict.fromkeys((*SEARCH_KEYS, *LINES, "assessed"), "int"),
        },
        key=("position",),
        indexes={column: f"({column}, ({IN_ORDER})) WHERE {column} IS NOT NULL" for column in (*SEARCH_KEYS, *LINES)},
    )
    texts = ("sheet", "version", "verdict", "review", "submitter", "owner", "joiners")
    marks = ("superseded", "has_target", "has_reference")
    cohorts = Table(
        f"cohorts_{number}",
        {**dict.fromkeys(texts, "text"), **dict.fromkeys(marks, "int"), "digest": "int"},
        key=(*texts, *marks),
    )
    tallies = Table(
        f"tallies_{number}",
        {
            "day": "text",
            "sheet": "text",
            "version": "text",
            "scoring": "int",
            "state": "text",
            "rule": "int",
            "runs": "int",
        },
        key=("day", "sheet", "version", "scoring", "state", "rule"),
    )
    return Index(summaries, cohorts, tallies)


_SETS = _index(0), _index(1)
REBUILDS = Table("rebuilds", {"id": "int", "claim": "text"}, key=("id",))
TABLES = (*_SETS[0], *_SETS[1], REBUILDS)
VERSION = version_of(TABLES, FORMAT.number, NEWEST)
"""A ledger whose index has another is rebuilt when it is opened."""


def index_of(generation: int) -> Index:
    """The tables of a generation."""
    return _SETS[generation % 2]


def search_base(*identifiers: str) -> int:
    """A search key, less the cohort. It holds a digest, since the longest identifiers would not fit an index."""
    return crc32("\n".join(identifiers).encode()) << COHORT_BITS
