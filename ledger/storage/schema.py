"""Schema versions. A version is a digest of definitions, so nobody has to remember to raise one.

A *kept* table holds what cannot be made again, and only ever gains columns. *Derived* tables are made from the log:
where their version differs they are dropped, and they get the new one only once they are filled again.
"""

from collections.abc import Sequence
from hashlib import sha256

from ledger.storage.database import Database, Source, Table, replacing
from sheets.errors import Unsupported

VERSIONS = Table("table_versions", {"name": "text", "version": "text", "derived": "int"}, key=("name",))


def version_of(tables: Sequence[Table], *more: object) -> str:
    """The version of these definitions, and of whatever else decides their rows."""
    shapes = [(table.name, table.columns, table.key, table.indexes, table.unique, table.protection) for table in tables]
    return sha256(repr((shapes, more)).encode()).hexdigest()[:16]


class Schema:
    """The tables that a database has, and the version that each carries. Those of the first release carry none."""

    def __init__(self, source: Source) -> None:
        self.names = source.table_names()
        self._rows = []
        if VERSIONS.name in self.names:
            with source.session() as session:
                self._rows = session.rows("SELECT name, version, derived FROM table_versions")
        self._versions = {name: version for name, version, _ in self._rows if name in self.names}

    @property
    def derived(self) -> set[str]:
        """The names of the derived tables."""
        return {name for name, _, derived in self._rows if derived}

    def has(self, tables: Sequence[Table], version: str) -> bool:
        """Whether all these tables are there, in this version."""
        return all(self._versions.get(table.name) == version for table in tables)

    def behind(self, kept: Sequence[Table]) -> list[Table]:
        """The kept tables that are missing or differ."""
        return [table for table in kept if not self.has([table], version_of([table]))]


def update_kept(database: Database, tables: Sequence[Table]) -> None:
    """Create these tables, or add the columns that they lack."""
    database.create(VERSIONS)
    database.create(*tables)
    for table in tables:
        present = database.column_names(table.name)
        if unknown := [name for name in present if name not in table.columns]:
            raise Unsupported(f"a newer release added the column {unknown[0]} to {table.name}; use that release")
        database.add_columns(table, [name for name in table.columns if name not in present])
    _record(database, [(table.name, version_of([table]), 0) for table in tables])


def reset_derived(database: Database, tables: Sequence[Table], stale: set[str]) -> None:
    """Drop the derived tables, with any that this release no longer has, and create these empty."""
    with database.session("write") as session:
        for name in sorted({*stale, *(table.name for table in tables)}):
            session.rows(f'DROP TABLE IF EXISTS "{name.replace(chr(34), "")}"')
        session.rows("DELETE FROM table_versions WHERE derived = 1")
    mark_derived(database, tables, "")
    database.create(*tables)


def mark_derived(database: Database, tables: Sequence[Table], version: str) -> None:
    """Record that derived tables are filled as this version has it."""
    _record(database, [(table.name, version, 1) for table in tables])


def _record(database: Database, rows: list[tuple[str, str, int]]) -> None:
    with database.session("write") as session:
        session.insert(VERSIONS, rows, replacing("version", "derived"))
