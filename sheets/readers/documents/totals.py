"""Telling a table's totals from its rows. A row is taken for a total only if it adds up, so none can hide as one."""

from decimal import Decimal
from typing import Any

from sheets.engine.expressions.values import WORKING, Number, show_number
from sheets.errors import Invalid
from sheets.readers.documents.columns import TOTAL, is_total_label, key_of
from sheets.watching import charge

Record = dict[str, Any]
_NUMBERS = (int, Decimal)
_HINTS = ("otal", "OTAL", "otaal", "OTAAL", "sum", "Sum", "SUM", "esamt", "ESAMT")


def split_totals(records: list[Record], numbers: list[int]) -> tuple[list[Record], list[Record]]:
    """The rows and the totals. `numbers` are the records' rows in the file."""
    rows: list[Record] = []
    totals: list[Record] = []
    whole: dict[str, Number] = {}
    part: dict[str, Number] = {}
    summed = start = 0
    for record, number in zip(records, numbers, strict=True):
        label = next((value for value in record.values() if type(value) is str), "")
        named = any(hint in label for hint in _HINTS) and is_total_label(label)
        if not (rows and (named or (record is records[-1] and _is_bare(record, rows)))):
            rows.append(record)
            continue
        charge(len(record) * (1 + len(rows) - summed))
        for row in rows[summed:]:
            for key, value in row.items():
                if type(value) in _NUMBERS:
                    whole[key], part[key] = (WORKING.add(sums.get(key, 0), value) for sums in (whole, part))
        summed = len(rows)
        amounts = {key: value for key, value in record.items() if type(value) in _NUMBERS and key in whole}
        plain = TOTAL.fullmatch(key_of(label).replace("_", " ")) is not None
        sparse = _filled(record) < _filled(rows[-1])
        alone = sum(type(value) is str for value in record.values()) <= 1
        spans = [(sums, count) for sums, count in ((part, summed - start), (whole, summed)) if count]
        if (sparse or alone) and any(
            _agrees(value, sums.get(key, 0), count if plain or sparse else 0)
            for sums, count in spans
            for key, value in amounts.items()
            if plain or sparse or count > 1
        ):
            totals.append(record)
            part, start = {}, summed
        elif plain and alone and amounts:
            key, value = amounts.popitem()
            cause = f"is called a total, but its {key} is {show_number(value)} and the rows above add up to"
            raise Invalid(f"{cause} {show_number(whole[key])}; correct it or remove it", f"row {number}")
        else:
            rows.append(record)
    return rows, totals


def _is_bare(record: Record, rows: list[Record]) -> bool:
    """A last row of nothing but numbers, under rows that have names."""
    has_text = [any(type(value) is str for value in each.values()) for each in (record, rows[-1])]
    return has_text == [False, True] and len(rows) > 1


def _filled(record: Record) -> int:
    return sum(value is not None for value in record.values())


def _agrees(stated: Number, found: Number, rounded_rows: int) -> bool:
    """A file may show each amount rounded to the cent, and a total of the unrounded ones."""
    slack = Decimal("0.005") if type(stated) is Decimal else 0
    return WORKING.abs(WORKING.subtract(stated, found)) <= WORKING.multiply(slack, min(rounded_rows, 200))
