"""A table's columns as values. A cell that reads in two ways is read as its neighbours show, or refused."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from sheets.errors import Invalid, quoted
from sheets.readers.documents.cells import COMMA, DAY_FIRST, MONTH_FIRST, POINT, Cell, as_typed, read_cell
from sheets.readers.documents.uses import from_serial
from sheets.readers.records import UNCOMPUTED
from sheets.text import LETTERS, fold
from sheets.watching import charge

SHARED_NUMBER = "\ud801"
"""A cell that is merged with a number above it. No decoded text can hold this character."""
TOTAL = re.compile(r"(?:grand |sub[- ]?)?totals?|sum|summe|gesamt|gesamtsumme|totaal|totale")

_RIVALS = ({POINT, COMMA}, {DAY_FIRST, MONTH_FIRST})
_WORD = re.compile(f"[{LETTERS}0-9]+")
_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!")
_UNUSABLE = {
    UNCOMPUTED: "holds a formula with no stored value; recalculate the workbook in a spreadsheet program and save it",
    SHARED_NUMBER: "is merged with a number above it, which may count once or for each row; unmerge the cells",
    **{error: f"holds the formula error {error}" for error in _ERRORS},
}
_PLACEHOLDERS = frozenset({"-", "–", "—", "n/a", "na", "none", "null", "nil", "tbd", "?"})
_STEPS_OF_A_TEXT = 20


def key_of(title: Any) -> str:
    """A heading as rules write it: `Invoice No.` is `invoice_no`."""
    return "_".join(_WORD.findall(fold(as_typed(str(title)).replace("'", "").replace("’", ""))))


def is_total_label(raw: Any) -> bool:
    """Whether a text starts or ends with a word for a total."""
    words = key_of(raw[:200]).split("_") if type(raw) is str else [""]
    return any(map(TOTAL.fullmatch, (words[0], words[-1], " ".join(words[:2]))))


def shown_conventions(cells: Iterable[Cell]) -> set[str]:
    """The conventions that some cell cannot be read without."""
    return {next(iter(cell.meanings)) for cell in cells if cell.meanings and len(cell.meanings) == 1}


def value_of(raw: Any, cell: Cell, *evidence: set[str]) -> Any:
    """A cell's value. The first evidence that has a say decides between two readings."""
    if raw in _UNUSABLE:
        raise Invalid(_UNUSABLE[raw])
    if cell.meanings is None:
        return as_typed(cell.value) if type(cell.value) is str else cell.value
    if len(cell.meanings) == 1:
        return next(iter(cell.meanings.values()))
    if not cell.meanings:
        raise Invalid(f"{quoted(raw)} may be of either century; write the year in full")
    rivals = next(pair for pair in _RIVALS if pair == cell.meanings.keys())
    shown = next(filter(None, (rivals & conventions for conventions in evidence)), rivals)
    if shown != rivals:
        return cell.meanings[min(shown)]
    advice = "write dates as 2026-03-31" if cell.kind == "date" else "write it with other than three decimal places"
    raise Invalid(f"{quoted(raw)} may be {' or '.join(map(str, cell.meanings.values()))}; {advice}")


class Column:
    """The cells under one heading. Each text is read once, however often it occurs."""

    def __init__(self, raws: list[Any]) -> None:
        self._raws = raws
        self._texts = Counter(raw for raw in raws if type(raw) is str)
        charge(len(raws) + _STEPS_OF_A_TEXT * len(self._texts))
        self._cells = {raw: read_cell(raw) for raw in self._texts}
        self._kind = self._find_kind()
        self.conventions = set() if self._kind == "text" else shown_conventions(self._cells.values())

    def values(self, *evidence: set[str]) -> list[Any]:
        """The values. A refusal's `field` is the index of its cell."""
        read: dict[str, Any] = {}
        currency = ""
        for raw, cell in self._cells.items():
            try:
                if self._kind == "text":
                    cell = Cell("text", raw)
                if cell.currency and (currency := currency or cell.currency) != cell.currency:
                    raise Invalid(f"{quoted(raw)} is not in {currency}, as others are; give the currency a column")
                read[raw] = value_of(raw, cell, self.conventions, *evidence)
            except Invalid as error:
                raise Invalid(error.cause, str(self._raws.index(raw))) from None
        values = [read[raw] if type(raw) is str else raw for raw in self._raws]
        if self._kind == "text":
            return [f"{Decimal(value):f}" if type(value) in (int, Decimal) else value for value in values]
        return list(map(from_serial, values)) if self._kind == "date" else values

    def _find_kind(self) -> str:
        """Digits among codes such as A-17 or 0042 are codes, and a few numbers among much text are text."""
        kinds = Counter[str]()
        kinds["number"] = sum(type(raw) is int or type(raw) is Decimal for raw in self._raws)
        for raw, cell in self._cells.items():
            kinds[cell.kind] += self._texts[raw]
        if not (kinds["number"] or kinds["date"] or kinds["truth"]):
            return "text"
        for raw, cell in self._cells.items():
            if cell.kind in ("text", "code") and (fold(raw) in _PLACEHOLDERS or is_total_label(raw)):
                kinds[cell.kind] -= self._texts[raw]
        if kinds["text"] + kinds["code"] > kinds["number"] + kinds["date"] + kinds["truth"]:
            return "text"
        if kinds["code"] and kinds["number"] and not kinds["date"] and self._has_only_digits():
            return "text"
        return "date" if kinds["date"] >= max(kinds["number"], 1) else "mixed"

    def _has_only_digits(self) -> bool:
        typed = (raw for raw, cell in self._cells.items() if cell.kind == "number")
        return all(map(str.isdigit, typed)) and not any(type(raw) is Decimal for raw in self._raws)
