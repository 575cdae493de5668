"""What runs put into the index, and keeping it in step with each commit."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import msgspec
from msgspec.structs import astuple

from ledger.domain.cautions import precedent_of
from ledger.domain.run import Run
from ledger.storage.database import KEEP, Row, Session, replacing
from ledger.write.transaction import Transaction
from projections.index.tables import (
    COHORT_BITS,
    CROWD,
    FLAGGED,
    LINES,
    NO_RULE,
    SEARCH_KEYS,
    Index,
    index_of,
    search_base,
)
from projections.report import assessment_of
from projections.summary import summarise

_encode = msgspec.json.Encoder().encode
_JOINER_CHARS = 1_000
_REPLACE_SUMMARY = replacing(
    *("updated", "verdict", "review", "score", "readiness", "readiness_text", "flags", "scope", "superseded_by"),
    "flagged",
    "incomplete",
    "joiners",
    *(*SEARCH_KEYS, *LINES, "assessed"),
)


class IndexRows:
    """The rows of some runs."""

    def __init__(self) -> None:
        self.added: list[Row] = []
        self.replaced: list[Row] = []
        self.cohorts: set[Row] = set()
        self.tallies: Counter[Row] = Counter()

    def add(self, run: Run, before: Run | None = None) -> None:
        """Add a run, in place of its earlier state if that is in the index."""
        row = summarise(run)
        target, reference = row.target, row.reference
        marks = bool(row.superseded_by), bool(target), bool(reference)
        cohort = _cohort(row.sheet, row.version, row.verdict, row.review, row.submitter, row.owner, row.joiners, marks)
        digest = cohort[-1]
        self.cohorts.add(cohort)
        (self.replaced if before else self.added).append(
            (
                *astuple(row)[:-2],
                _encode(row.labels).decode() if row.labels else None,
                _encode(row.flagged).decode() if row.flagged else None,
                digest,
                search_base(target) + digest if target else None,
                search_base(reference) + digest if reference else None,
                search_base(target, reference) + digest if target and reference else None,
                *(_as_precedent(run) if run.decisions else (None, None, None)),
            )
        )
        under = row.time[:10], row.sheet, row.version, run.sheet.scoring_version
        self.tallies[*under, _state(row.verdict, run), NO_RULE] += 1
        if row.flags:
            self._count_flags(under, run, 1)
        if before:
            earlier = assessment_of(before)
            self.tallies[*under, _state(earlier.verdict(before.review), before), NO_RULE] -= 1
            if earlier.flag_count:
                self._count_flags(under, before, -1)

    def store(self, session: Session, index: Index) -> None:
        """Write the rows, adding to the stored tallies."""
        session.insert(index.summaries, self.added)
        session.insert(index.summaries, self.replaced, _REPLACE_SUMMARY)
        session.insert(index.cohorts, list(self.cohorts), KEEP)
        tallies = [(*key, runs) for key, runs in self.tallies.items() if runs]
        session.insert(index.tallies, tallies, f"UPDATE SET runs = {index.tallies.name}.runs + excluded.runs")

    def _count_flags(self, under: Row, run: Run, sign: int) -> None:
        for place, result in enumerate(assessment_of(run).results.values()):
            if result == "problem":
                self.tallies[*under, FLAGGED, place] += sign


def project_runs(transaction: Transaction) -> None:
    """The index as one of the ledger's projections."""
    update_index(transaction.session, transaction.head.index_generation, transaction.changed.values())


def update_index(session: Session, generation: int, changes: Iterable[tuple[Run | None, Run]]) -> None:
    """Bring the rows of these runs from before to after."""
    rows = IndexRows()
    for before, after in changes:
        rows.add(after, before)
    rows.store(session, index_of(generation))


def _state(verdict: str, run: Run) -> str:
    return f"{verdict} {run.review} {'superseded' if run.superseded_by else 'current'}"


def _as_precedent(run: Run) -> Row:
    precedent, lines = precedent_of(run)
    digests = dict(lines)
    return (digests.get("work"), digests.get("chain"), precedent.assessed) if precedent else (None, None, None)


@lru_cache(4096)
def _cohort(
    sheet: str,
    version: str,
    verdict: str,
    review: str,
    submitter: str,
    owner: str | None,
    joiners: str | None,
    marks: tuple[bool, ...],
) -> Row:
    joiners = CROWD if joiners and len(joiners) > _JOINER_CHARS else joiners
    cells = sheet, version, verdict, review, submitter, owner or "", joiners or "", *map(int, marks)
    return *cells, crc32(" ".join(map(str, cells)).encode()) % (1 << COHORT_BITS)
