"""Building the index afresh from events, beside the one in use, while the ledger goes on taking writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from ledger.application import Ledger
from ledger.domain.events import REGISTRY_STREAM, decode_entry
from ledger.domain.registry import Registry
from ledger.domain.run import fold
from ledger.errors import Conflict
from ledger.storage.blocks import PAGE, entries_between
from ledger.storage.database import Database, Session, Source, replacing
from ledger.storage.log import lock_head, read_head, write_head
from ledger.storage.streams import catch_up, load_runs, streams_starting
from projections.index.rows import IndexRows, update_index
from projections.index.tables import REBUILDS, index_of
from projections.pages import Progress, map_pages, no_progress


def is_emptied(ledger: Ledger) -> bool:
    """Whether a table that every run has a part in is empty, though the ledger has runs."""
    with ledger.database.session("snapshot") as session:
        head = read_head(session)
        index = index_of(head.index_generation)
        tables = index.summaries, index.cohorts, index.tallies
        filled = all(session.rows(f"SELECT 1 FROM {table.name} LIMIT 1") for table in tables)
    return head.size > head.registry_version and not filled


def rebuild(ledger: Ledger, progress: Progress = no_progress) -> int:
    """Fill the spare tables and switch to them in one commit. Stopping sooner changes nothing. Counts the runs."""
    database, claim = ledger.database, os.urandom(16).hex()
    with database.session("write") as session:
        session.insert(REBUILDS, [(1, claim)], replacing("claim"))
        spare = lock_head(session).index_generation + 1
    _clear(database, claim, spare)

    view, runs = ledger.view(), 0
    for rows in map_pages(database, partial(index_page, view.registry, view.position), 0, view.position, progress):
        with _claimed(database, claim) as session:
            rows.store(session, index_of(spare))
        runs += len(rows.added)

    # Catch up with what was appended meanwhile, in small steps: in SQLite each one keeps appends waiting.
    done, registry = view.position, view.registry
    while True:
        with _claimed(database, claim) as session:
            head = read_head(session)
            if last_step := head.size - done <= PAGE:
                head = lock_head(session)
                last = head.size
            else:
                last = decode_entry(entries_between(session, done + PAGE - 1, done + PAGE)[0]).end
            registry = catch_up(session, registry, head.registry_version)
            runs += _apply_changes(session, registry, spare, done, last)
            if last_step:
                write_head(session, replace(head, index_generation=spare))
                break
        done = last
    with suppress(Conflict):  # The switch is made, and the newer rebuild empties the old tables itself.
        _clear(database, claim, spare + 1)
    return runs


def index_page(registry: Registry, at: int, database: Source, after: int) -> IndexRows:
    """The rows of the runs that were submitted in one page of the log."""
    with database.session() as session:
        streams = streams_starting(session, after, at)
    rows = IndexRows()
    for events, leaves in streams:
        rows.add(fold(registry, None, events, leaves))
    return rows


def _apply_changes(session: Session, registry: Registry, generation: int, done: int, last: int) -> int:
    sql = "SELECT DISTINCT stream FROM events WHERE position > ? AND position <= ? AND stream != ?"
    touched = [run_id for (run_id,) in session.rows(sql, done, last, REGISTRY_STREAM)]
    added = 0
    for start in range(0, len(touched), 1_000):
        before = load_runs(session, registry, touched[start : start + 1_000], done)
        after = load_runs(session, registry, touched[start : start + 1_000], last)
        update_index(session, generation, [(before.get(run_id), run) for run_id, run in after.items()])
        added += len(after) - len(before)
    return added


def _clear(database: Database, claim: str, generation: int) -> None:
    """Empty a set of tables in small steps, since in SQLite each step keeps appends waiting."""
    summaries, *small = (table.name for table in index_of(generation))
    while True:
        with _claimed(database, claim) as session:
            session.rows(
                f"DELETE FROM {summaries} WHERE position <= (SELECT min(position) FROM {summaries}) + {10 * PAGE}"
            )
            if not session.rows(f"SELECT position FROM {summaries} LIMIT 1"):
                for name in small:
                    session.rows(f"DELETE FROM {name}")
                return


@contextmanager
def _claimed(database: Database, claim: str) -> Iterator[Session]:
    with database.session("write") as session:
        if session.lock("SELECT claim FROM rebuilds")() != [(claim,)]:
            raise Conflict("another rebuild has started, and this one has given way to it")
        yield session
