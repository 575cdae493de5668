"""The access review as CSV and as a workbook."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryFile

from projections.exports.rows import Cell, csv_lines
from projections.exports.spreadsheet import Spreadsheet, WorkbookTable
from projections.people.access_review import AccessChange, AccessChanges, AccessReview, HeldCredential, HeldRole
from projections.report import ERASED_TEXT

_Item = HeldRole | HeldCredential | AccessChange

_TIME, _ID = 31, 23
_WHO = {"name": 28, "principal": _ID, "principal_kind": 18}
_GRANT = {"granted_by_name": 28, "granted_by": _ID, "granted": _TIME, "position": 13}
_ROLE = {"role": 14, "sheets": 26}
_CREDENTIAL = {"credential": 15, "credential_id": _ID, "expires": _TIME}
_STATUS, _WROTE = {"status": 13}, {"last_wrote": _TIME}
_COLUMNS = {
    "roles": _WHO | _ROLE | _STATUS | _GRANT,
    "credentials": _WHO | _CREDENTIAL | _STATUS | _WROTE | _GRANT,
    "changes": {"time": _TIME, "change": 13} | _WHO | _ROLE | _CREDENTIAL | {"by_name": 28, "by": _ID, "position": 13},
}
_FIELDS = {"granted_by_name": "by_name", "granted_by": "by", "granted": "time"}
_FIELDS |= {"credential": "kind", "credential_id": "id"}
_ABOUT = {"item": 16, "text": 110}


def write_access_csv(review: AccessReview | AccessChanges) -> Iterator[bytes]:
    """One table. In a review, a row is about either a role or a credential."""
    both = _WHO | _ROLE | _CREDENTIAL | _STATUS | _WROTE | _GRANT
    columns = both if isinstance(review, AccessReview) else _COLUMNS["changes"]
    yield csv_lines([[*columns, "export_period", "export_position"]])
    for items in _tables(review).values():
        yield csv_lines([*_cells(item, columns), review.period, review.position] for item in items)


def write_access_xlsx(review: AccessReview | AccessChanges, checkpoint: str) -> Iterator[bytes]:
    """A sheet for each table, and one that says what they are of."""
    about = [
        ("Period", review.period),
        ("Position", f"The log as it stood at position {review.position}. Times are UTC."),
        ("Checkpoint", checkpoint.rstrip()),
    ]
    with TemporaryFile() as spill:
        book = Spreadsheet(f"Verdict Ledger, at position {review.position}", spill)

        def table(name: str, items: Sequence[_Item]) -> WorkbookTable:
            columns = _COLUMNS[name]
            return WorkbookTable(
                name, columns, (book.row(columns, _cells(item, columns)) for item in items), ("position",)
            )

        tables = [table(name, items) for name, items in _tables(review).items()]
        yield from book.write([*tables, WorkbookTable("about", _ABOUT, (book.row(_ABOUT, cells) for cells in about))])


def _tables(review: AccessReview | AccessChanges) -> dict[str, Sequence[_Item]]:
    if isinstance(review, AccessReview):
        return {"roles": review.roles, "credentials": review.credentials}
    return {"changes": review.changes}


def _cells(item: _Item, columns: dict[str, int]) -> list[Cell]:
    names = {"name": item.name or ERASED_TEXT, "by_name": item.granter}
    fields = (_FIELDS.get(column, column) for column in columns)
    return [names.get(field) or getattr(item, field, None) for field in fields]
