"""The cells of a CSV file or a worksheet as a table: its rows, its totals, its labelled fields and its notes.

Every filled row ends up in one of those four, or the table is refused.
"""

import re
from collections import Counter
from typing import Any

from sheets.decoding import VALUES
from sheets.errors import Invalid, TooLarge, VerdictError, quoted
from sheets.readers.documents.cells import read_cell
from sheets.readers.documents.columns import SHARED_NUMBER, Column, is_total_label, key_of, shown_conventions, value_of
from sheets.readers.documents.content import Content
from sheets.readers.documents.totals import Record, split_totals
from sheets.readers.records import UNCOMPUTED
from sheets.text import strip
from sheets.watching import charge

Line = tuple[int, dict[int, Any]]
"""A row's number, and its filled cells by column."""

_HEADER_ROWS = 50
_SAMPLE_ROWS = 200
_UNIT = re.compile(r"[-–$€£¥%#]|[A-Z]{3}|days|units|qty|[$€£¥]?'?000s?|[(\[][^0-9]{1,20}[)\]]")


def read_table(lines: list[Line], presumed: set[str], *, ragged: bool) -> Content:
    """`presumed` conventions hold unless the cells show others. Only a `ragged` table has cells beyond its header."""
    at = _find_header(lines)
    end = len(lines) if at is None else _end_of_rows(lines, at)
    start = 0 if at is None else at + 1 + _has_units(lines[at + 1 : end])
    around = lines if at is None else lines[:at] + lines[at + 1 : start] + lines[end:]
    # Two columns may be a table or a form of labels and values, so a short one is offered as both.
    is_form = len(lines) <= _SAMPLE_ROWS and all(len(cells) <= 2 for _, cells in lines)
    table = Content({"notes": [_note(cells) for _, cells in around]}, {})
    _add_fields(table, lines if is_form else around, presumed)
    try:
        if at is None:
            raise Invalid(f"none of the first {_HEADER_ROWS} rows is a header that names the columns")
        _check_titles(lines[:at], lines[at][1])
        rows, totals = _read_rows(lines[at], lines[start:end], presumed, ragged=ragged)
        table.value.update(rows=rows, totals=totals)
    except VerdictError as error:
        table.faults["rows",] = table.faults["totals",] = error
    return table


def _is_words(raw: Any) -> bool:
    return read_cell(raw).kind in ("text", "code")


def _find_header(lines: list[Line]) -> int | None:
    """The first row of words that has one for each well-filled column. Failing that, years may be headings."""
    charge(20 * sum(len(cells) for _, cells in lines[:_SAMPLE_ROWS]))
    sample = [cells for _, cells in lines[:_SAMPLE_ROWS] if len(cells) > 1]
    used = Counter(column for cells in sample for column in cells)
    dense = sorted(column for column, count in used.items() if 2 * count > len(sample))
    least = 2 if 2 * len(sample) >= len(lines[:_SAMPLE_ROWS]) or len(sample) > 1 else 1
    heads = [
        (at, cells)
        for at, (_, cells) in enumerate(lines[:_HEADER_ROWS])
        if len(cells) >= least and not str(cells[min(cells)]).endswith(":") and not _is_caption(lines, at)
    ]
    worded = [(at, cells) for at, cells in heads if all(map(_is_words, cells.values()))]
    periods = [(at, cells) for at, cells in heads if all(map(_is_heading, cells.values()))]
    covering = (at for at, cells in worded + periods if cells.keys() >= set(dense[1:]))
    first = next((at for at, cells in worded if 2 * len(cells) > len(dense)), None)
    found = next(covering, first)
    # A row of words far down is a row, if a header with a gap stands above the data.
    return first if first is not None and found is not None and found > first + 2 else found


def _is_caption(lines: list[Line], at: int) -> bool:
    """One or two cells, such as `Borrower | Acme`, that stand apart above a row of words."""
    (number, cells), following = lines[at], lines[at + 1 : at + 3]
    if len(cells) > 2 or len(following) < 2 or not all(map(_is_words, following[0][1].values())):
        return False
    (next_number, header), (_, row) = following
    apart = next_number > number + 1 and not all(map(_is_words, row.values()))
    return len(header) >= len(cells) and (apart or len(row) >= len(header) > len(cells))


def _is_heading(raw: Any) -> bool:
    cell = read_cell(raw)
    return cell.kind in ("text", "code") or (type(cell.value) is int and 1900 <= cell.value <= 2100)


def _has_units(body: list[Line]) -> bool:
    """Whether the first row only gives units, such as $ or (days), above columns of numbers or dates."""
    if len(body) < 2:
        return False
    (_, cells), (_, following) = body[:2]
    return all(
        type(raw) is str and _UNIT.fullmatch(raw) and not _is_words(following.get(place, ""))
        for place, raw in cells.items()
    )


def _end_of_rows(lines: list[Line], header_at: int) -> int:
    """Sentences that stand alone below a table of several columns are notes, if they are set apart or marked."""
    end = found = len(lines)
    while end > header_at + 1 and len(lines[header_at][1]) > 1 and len(lines[end - 1][1]) == 1:
        (above, cells_above), (number, cells) = lines[end - 2 : end]
        [text] = cells.values()
        if type(text) is not str or not (" " in text or text == "```") or not _is_words(text):
            break
        end -= 1
        if number > above + 1 or text[0] in "#*(`" or ": " in text or any(map(is_total_label, cells_above.values())):
            found = end
    return found


def _note(cells: dict[int, Any]) -> str:
    return " ".join("?" if raw in (UNCOMPUTED, SHARED_NUMBER) else str(raw) for _, raw in sorted(cells.items()))


def _labelled(cells: dict[int, Any]) -> list[tuple[Any, Any]]:
    """`Label | value`, several `Label: | value` in a row, or `Label: value` in one cell."""
    raws = [raw for _, raw in sorted(cells.items())]
    if len(raws) == 1:
        label, _, value = str(raws[0]).partition(": ")
        return [(label, strip(value))] if value else []
    pairs = list(zip(raws[::2], raws[1::2], strict=False))
    return pairs if len(raws) == 2 or (len(raws) % 2 == 0 and all(str(a).endswith(":") for a, _ in pairs)) else []


def _add_fields(table: Content, lines: list[Line], presumed: set[str]) -> None:
    charge(50 * len(lines))
    found = [(number, key_of(label), raw, read_cell(raw)) for number, cells in lines for label, raw in _labelled(cells)]
    shown = shown_conventions(cell for *_, cell in found)
    fields: dict[str, Any] = table.value.setdefault("fields", {})
    for number, key, raw, cell in (field for field in found if field[1]):
        try:
            value = value_of(raw, cell, shown, presumed)
            if fields.setdefault(key, value) != value:
                raise Invalid(f"gives {quoted(key)} a second value")
        except Invalid as error:
            table.faults["fields", key] = Invalid(error.cause, f"row {number}")
    for _, key in table.faults:
        fields.pop(key, None)


def _check_titles(titles: list[Line], header: dict[int, Any]) -> None:
    for number, cells in titles:
        is_full = len(cells) > 2 and 2 * len(cells.keys() & header.keys()) > len(header)
        if is_full and not _labelled(cells) and not all(map(_is_heading, cells.values())):
            raise Invalid("looks like a row, but stands above the header; move the header to the top", f"row {number}")


def _read_rows(
    header: Line, body: list[Line], presumed: set[str], *, ragged: bool
) -> tuple[list[Record], list[Record]]:
    body = [line for line in body if line[1] != header[1]]
    keys = _column_keys(header, body, ragged=ragged)
    if len(keys) * len(body) > VALUES:
        raise TooLarge(f"the table holds more than the limit of {VALUES:,} cells")
    columns = {key: Column([cells.get(place) for _, cells in body]) for place, key in keys.items()}
    shown = {convention for column in columns.values() for convention in column.conventions}
    values = []
    for key, column in columns.items():
        try:
            values.append(column.values(shown, presumed))
        except Invalid as error:
            raise Invalid(error.cause, f"row {body[int(error.field or 0)][0]}, column {quoted(key)}") from None
    records = [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
    return split_totals(records, [number for number, _ in body])


def _column_keys(header: Line, body: list[Line], *, ragged: bool) -> dict[int, str]:
    number, titles = header
    last, places = max(titles), set(titles)
    for row, cells in body:
        places.update(cells)
        if not ragged and max(cells) > last:
            raise Invalid("has more cells than the header; quote text that holds the separator", f"row {row}")
    named: dict[str, int] = {}
    for place in sorted(places):
        key = key_of(titles.get(place, "")) or f"column_{place + 1}"
        if named.setdefault(key, place) != place:
            cause = f"columns {named[key] + 1} and {place + 1} are both called {quoted(key)}; rename one"
            raise Invalid(cause, f"row {number}")
    return {place: key for key, place in named.items()}
