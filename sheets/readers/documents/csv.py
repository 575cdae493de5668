"""CSV and TSV as a table."""

import csv
import re
from collections import Counter
from contextlib import suppress
from io import StringIO
from itertools import islice

from sheets.decoding import VALUES
from sheets.errors import Invalid, TooLarge, Unreadable
from sheets.readers.documents.cells import POINT
from sheets.readers.documents.content import Content
from sheets.readers.documents.grid import Line, read_table
from sheets.text import strip
from sheets.watching import charge

_SEPARATORS = "\t;|,"
_DECLARED = re.compile(r'"?sep=([\t;|,])"?[\r\n]')
_SAMPLE_ROWS = 200
_ROWS = 1_000_000
_CUT_OFF = "is shorter than the row before, so the file may be cut off; if it is whole, end it with a line break"


def read(text: str) -> Content:
    """Where commas part the cells, a point is presumed to mark decimals."""
    lines = StringIO(text, newline="").readlines()
    if declared := _DECLARED.match(text):
        lines[0] = "\n"
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda candidate: _fit(lines, candidate))
    presumed = {POINT} if separator == "," else set[str]()
    return read_table(_filled_rows(lines, separator), presumed, ragged=False)


def _fit(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many rows it parts into the same number of cells. A decimal comma fails to part the header."""
    widths = Counter[int]()
    with suppress(csv.Error):
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLE_ROWS):
            widths[len(row)] += len(row) > 1
    most = max(widths.values(), default=0)
    return most, not most and separator == ","


def _filled_rows(lines: list[str], separator: str) -> list[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[Line] = []
    number, count, widths = 1, 0, (0, 0)
    try:
        for row in reader:
            charge(1 + len(row))
            if cells := {place: text for place, cell in enumerate(row) if (text := strip(cell))}:
                if reader.line_num > number:
                    _check_one_row(lines[number - 1 : reader.line_num], separator, widths[1] or len(row), number)
                rows.append((number, cells))
                widths, count = (widths[1], len(row)), count + len(cells)
                if count > VALUES or len(rows) > _ROWS:
                    raise TooLarge(f"the table holds more than the limit of {_ROWS:,} rows or {VALUES:,} cells")
            number = reader.line_num + 1
    except csv.Error:
        raise Unreadable("cannot be read as a row; check its quotation marks", f"row {number}") from None
    if 1 < widths[1] < widths[0] and not lines[-1].endswith(("\n", "\r")):
        raise Unreadable(_CUT_OFF, f"row {rows[-1][0]}")
    return rows


def _check_one_row(lines: list[str], separator: str, width: int, number: int) -> None:
    """A stray quotation mark, such as a ditto, makes one cell of all the lines up to the next."""
    if sum(line.count(separator) >= width - 1 for line in lines) > 1:
        cause = f"a quotation mark joins the lines up to {number + len(lines) - 1} into one; remove it or double it"
        raise Invalid(cause, f"row {number}")
