"""Comparing the stored index with what the events give."""

from ledger.domain.registry import Registry
from ledger.errors import Unproven
from ledger.storage.database import Row, Session, Source
from ledger.storage.log import Head, read_head
from ledger.storage.schema import Schema
from ledger.storage.streams import load_runs
from projections.index.rows import IndexRows
from projections.index.tables import TABLES, VERSION, index_of

_REBUILD = "differs from a rebuild; `verdict rebuild` mends that"


def has_index(database: Source) -> bool:
    """Whether there is an index that this release would serve. Any other is rebuilt when the ledger is opened."""
    return Schema(database).has(TABLES, VERSION)


class StoredIndex:
    """The index's totals under one head."""

    def __init__(self, session: Session, head: Head) -> None:
        index = index_of(head.index_generation)
        summaries, cohorts, tallies = index.summaries.name, index.cohorts.name, index.tallies.name
        self._stray = session.rows(f"SELECT id FROM {summaries} WHERE position < 1 OR position > ? LIMIT 1", head.size)
        self._cohorts = set(session.rows(f"SELECT * FROM {cohorts}"))
        self._tallies = {row[:-1]: row[-1] for row in session.rows(f"SELECT * FROM {tallies} WHERE runs != 0")}

    def check(self, rebuilt: IndexRows) -> None:
        """Raise unless they are those of all the runs. A cohort that its runs have left does no harm."""
        if self._stray:
            raise Unproven(f"its index row {_REBUILD}", f"run {self._stray[0][0]}")
        if not self._cohorts >= rebuilt.cohorts:
            raise Unproven(f"the index {_REBUILD}", "cohorts")
        if self._tallies != rebuilt.tallies:
            raise Unproven(f"the index {_REBUILD}", "tallies")


def check_summaries(database: Source, registry: Registry, rows: list[Row], after: int, last: int, at: int) -> None:
    """Raise unless a range of positions has these rows, which are as of `at`, or else those of its runs by now."""
    expected = {row[0]: row for row in rows}
    with database.session("snapshot") as session:
        head = read_head(session)
        sql = f"SELECT * FROM {index_of(head.index_generation).summaries.name} WHERE position > ? AND position <= ?"
        stored = {row[0]: row for row in session.rows(sql, after, last)}
        if head.size > at:
            differing, now = [row[2] for position, row in expected.items() if stored.get(position) != row], IndexRows()
            for run in load_runs(session, registry, differing).values():
                now.add(run)
            expected |= {row[0]: row for row in now.added}
    for position in sorted(expected.keys() | stored.keys()):
        if stored.get(position) != expected.get(position):
            raise Unproven(f"its index row {_REBUILD}", f"run {(expected.get(position) or stored[position])[2]}")
