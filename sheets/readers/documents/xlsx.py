"""A workbook as tables, one for each worksheet."""

from decimal import Decimal
from typing import Any

from sheets.decoding import VALUES
from sheets.errors import Invalid, TooLarge, VerdictError, quoted
from sheets.readers.documents.columns import SHARED_NUMBER, key_of
from sheets.readers.documents.content import Content
from sheets.readers.documents.grid import read_table
from sheets.readers.records import UNCOMPUTED
from sheets.readers.workbook import Cells, worksheets
from sheets.scoring_versions import ScoringVersion


class _TypedCells(Cells):
    """Numbers stay numbers, so that none is mistaken for text that another convention would read differently."""

    def value(self) -> Any:
        # A program that cannot calculate stores 0, and asks the next one to.
        if self.formula and self.book.awaits_calculation and self.stored == "0":
            return UNCOMPUTED
        text = super().value()
        if not self.is_number():
            return text
        if text.lstrip("-").isdigit():
            return int(text)
        return Decimal(text) if text[-1].isdigit() else "#NUM!"

    def shared_value(self, value: Any) -> Any:
        return value if type(value) is str else SHARED_NUMBER


def read(data: bytes, scoring: ScoringVersion) -> Content:
    """Each worksheet is under `tabs`. Where there is no doubt which is meant, its parts also stand at the top."""
    tabs: dict[str, Content] = {}
    book, cells = Content({"tabs": {}}, {}), 0
    for name, lines in worksheets(data, scoring, _TypedCells):
        if not lines:
            continue
        key = key_of(name) or f"tab_{len(tabs) + 1}"
        if key in tabs:
            raise Invalid(f"two worksheets are called {quoted(key)}; rename one")
        table = read_table(lines, set(), ragged=True)
        if (cells := cells + _size(table) + len(lines)) > VALUES:
            raise TooLarge(f"the workbook holds more than the limit of {VALUES:,} cells")
        named = {fault: _within(name, fault) for fault in table.faults.values()}
        tabs[key] = Content(table.value, {place: named[fault] for place, fault in table.faults.items()})
        book.value["tabs"][key] = table.value
        book.faults.update({("tabs", key, *place): fault for place, fault in tabs[key].faults.items()})
    if not tabs:
        raise Invalid("the workbook is empty")
    meant = _with_rows(tabs)
    first = tabs[meant[0]]
    if len(meant) == 1:
        return Content(first.value | book.value, first.faults | book.faults)
    if len({frozenset(next(iter(tabs[key].value.get("rows", ())), (key,))) for key in meant}) == 1:
        joined = {part: [row for key in meant for row in tabs[key].value[part]] for part in ("rows", "totals")}
        book.value.update(joined)
    names = ", ".join(map(quoted, meant[:10]))
    doubt = Invalid(
        f"has several worksheets ({names}); keep one, or have rules name theirs, as in tabs.{meant[0]}.rows"
    )
    book.faults.update({(part,): doubt for part in ("rows", "totals", "fields", "notes") if part not in book.value})
    return book


def _with_rows(tabs: dict[str, Content]) -> list[str]:
    """A worksheet that is only a few lines of words is notes, where another has a table."""

    def is_prose(table: Content) -> bool:
        rows = table.value.get("rows")
        return rows is not None and all(len(row) == 1 and " " in str(*row.values()) for row in rows)

    return [key for key, table in tabs.items() if not is_prose(table)] or list(tabs)


def _size(table: Content) -> int:
    return sum(map(len, table.value.get("rows", ())))


def _within(name: str, fault: VerdictError) -> VerdictError:
    return type(fault)(fault.cause, ", ".join(filter(None, [f"worksheet {quoted(name)}", fault.field])))
