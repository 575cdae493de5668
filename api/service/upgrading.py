"""Bringing a ledger that another release wrote, or a new one, up to this release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ledger.application import Ledger
from ledger.storage.database import Denied, Table
from ledger.storage.schema import Schema, mark_derived, reset_derived, update_kept
from projections.index import tables as index
from projections.index.rebuild import is_emptied, rebuild
from sheets.errors import Invalid


def bring_up_to_date(ledger: Ledger, kept: Sequence[Table]) -> None:
    """See to the tables, the format and the index. Of nodes that start at once, one does it and the others wait."""
    database = ledger.database
    if not _is_up_to_date(ledger, kept):
        with database.upgrading():
            schema = Schema(database)
            if behind := schema.behind(kept):
                update_kept(database, behind)
            # A server of an older release stops writing here, before its index is taken away.
            ledger.upgrade()
            if not schema.has(index.TABLES, index.VERSION):
                reset_derived(database, index.TABLES, schema.derived)
                if (head := ledger.view().head).size > head.registry_version:
                    rebuild(ledger)
                mark_derived(database, index.TABLES, index.VERSION)
            elif is_emptied(ledger):
                rebuild(ledger)
    with database.session() as session:
        for table in (*kept, *index.TABLES):
            session.rows(f"SELECT 1 FROM {table.name} LIMIT 0")  # A role that lacks a new table learns it now.
    ledger.upgrade()


def _is_up_to_date(ledger: Ledger, kept: Sequence[Table]) -> bool:
    schema = Schema(ledger.database)
    return not schema.behind(kept) and schema.has(index.TABLES, index.VERSION) and not is_emptied(ledger)


@contextmanager
def naming_the_owners_steps() -> Iterator[None]:
    """Turn a refusal of the database's role into what the operator has to do."""
    try:
        yield
    except Denied:
        raise Invalid(
            "this role may not create or use the tables that this release needs. Stop every server, and as the tables' "
            "owner run `verdict init --data FOLDER --database OWNER_URL`, then `APP_PASSWORD=... psql OWNER_URL -f "
            "deploy/role.sql`",
            "database",
        ) from None
