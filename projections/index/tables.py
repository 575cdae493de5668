"""The index's tables, and keeping them in step with each commit.

There are two sets. The head's generation says which is in use; a rebuild fills the other and then switches.
"""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

from msgspec.structs import astuple

from ledger.run import Run
from ledger.storage.database import Row, Session, Table
from projections.report import assessment_of
from projections.summary import Summary, summarise

RUNS = tuple(
    Table(
        f"runs_{generation}",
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
            "target_key": "int",
            "reference_key": "int",
        },
        key=("position",),
        indexes={
            "state": "(verdict, review, position)",
            "sheet": "(sheet, verdict, review, position)",
            "submitter": "(submitter, verdict, review, position)",
            "owner": "(owner, verdict, review, position) WHERE owner IS NOT NULL",
            "target": "(target_key, position) WHERE target_key IS NOT NULL",
            "reference": "(reference_key, position) WHERE reference_key IS NOT NULL",
            "superseded": "(position) WHERE superseded_by IS NOT NULL",
        },
    )
    for generation in range(2)
)
TALLIES = tuple(
    Table(
        f"tallies_{generation}",
        {"day": "text", "sheet": "text", "version": "text", "state": "text", "rule": "int", "runs": "int"},
        key=("day", "sheet", "version", "state", "rule"),
    )
    for generation in range(2)
)
"""How many of a day's runs are in each state, or have a rule flagged. A rule is known by its place in its sheet."""
REBUILDS = Table("rebuilds", {"id": "int", "claim": "text"}, key=("id",))
TABLES = (*RUNS, *TALLIES, REBUILDS)

FLAGGED = "flagged"
NO_RULE = -1
Tallies = Counter[tuple[str, str, str, str, int]]

_CHANGING = ("updated", "verdict", "review", "score", "readiness", "readiness_text", "flags", "scope", "superseded_by")
_REPLACE_RUN = ", ".join(f"{column} = excluded.{column}" for column in _CHANGING)


def update_index(session: Session, generation: int, changes: Sequence[tuple[Run | None, Run]]) -> None:
    """The ledger's hook: bring the rows of these runs from before to after."""
    tallies: Tallies = Counter()
    added: list[Row] = []
    replaced: list[Row] = []
    for before, after in changes:
        if before is not None:
            count_run(tallies, before, summarise(before), -1)
        (added if before is None else replaced).append(index_row(tallies, after))
    session.insert(RUNS[generation % 2], added)
    session.insert(RUNS[generation % 2], replaced, _REPLACE_RUN)
    add_tallies(session, generation, tallies)


def index_row(tallies: Tallies, run: Run) -> Row:
    """The row of a run, which is counted into the tallies too."""
    summary = summarise(run)
    count_run(tallies, run, summary, 1)
    return (*astuple(summary), search_key(summary.target), search_key(summary.reference))


def count_run(tallies: Tallies, run: Run, summary: Summary, sign: int) -> None:
    """Count a run in, or out."""
    day = summary.time[:10]
    state = f"{summary.verdict} {summary.review} {'superseded' if summary.superseded_by else 'current'}"
    tallies[day, summary.sheet, summary.version, state, NO_RULE] += sign
    if summary.flags:
        for place, result in enumerate(assessment_of(run).results.values()):
            if result == "problem":
                tallies[day, summary.sheet, summary.version, FLAGGED, place] += sign


def add_tallies(session: Session, generation: int, tallies: Tallies) -> None:
    """Add to the stored tallies."""
    table = TALLIES[generation % 2]
    rows = [(*key, runs) for key, runs in tallies.items() if runs]
    session.insert(table, rows, f"runs = {table.name}.runs + excluded.runs")


def search_key(identifier: str | None) -> int | None:
    """What an identifier is indexed under, since the longest would not fit a PostgreSQL index."""
    return crc32(identifier.encode()) if identifier else None
