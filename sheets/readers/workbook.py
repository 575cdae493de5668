"""The cells of an XLSX workbook as text.

The parts are streamed and rows stay sparse. A spreadsheet library builds the whole grid, for which one far cell or
one long shared string in a tiny file is enough to exhaust memory.
"""

import posixpath
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from io import BytesIO
from operator import itemgetter
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from sheets import limits
from sheets.errors import TooLarge, Unreadable, VerdictError, quoted
from sheets.readers.markup import Element, local_name, outline, stream
from sheets.readers.records import UNCOMPUTED
from sheets.scoring_versions import ScoringVersion
from sheets.watching import charge, charge_bytes

Row = tuple[int, dict[int, Any]]
"""A row's number and its filled cells by column."""

_UNPACKED_BYTES = 2 * limits.BODY_BYTES
_ROWS = 2 * limits.OUTCOMES
_STEPS_OF_A_CELL = 30
_CELL_CHARS = 32_767
_DATE_FORMATS = frozenset(map(str, [14, 15, 16, 17, 22]))
_SPAN = re.compile(r"([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})")
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")


class Book(NamedTuple):
    """What a workbook says about all its cells."""

    shared: list[str]
    date_styles: set[str]
    epoch: str = ""
    awaits_calculation: bool = False


def worksheets(
    data: bytes, scoring: ScoringVersion, collector: "type[Cells] | None" = None
) -> Iterator[tuple[str, list[Row]]]:
    """The name and the filled rows of each worksheet, hidden ones too."""
    package = _Package(data, scoring)
    book = package.elements("xl/workbook.xml", "sheet", "workbookPr", "calcPr")
    links = package.elements("xl/_rels/workbook.xml.rels", "Relationship")
    parts = {link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target")))[1:] for link in links}
    by_type = {link.get("Type").rpartition("/")[2]: parts[link.get("Id")] for link in links}
    strings = Cells(Book([], set()), scoring)
    if "sharedStrings" in by_type:
        package.feed(by_type["sharedStrings"], strings)
    dates = _date_styles(package.elements(by_type["styles"], "numFmt", "cellXfs", "xf") if "styles" in by_type else [])
    epoch = "1904-01-01" if any(element.get("date1904") in ("1", "true") for element in book) else "1899-12-30"
    awaits = any(element.get("fullCalcOnLoad") in ("1", "true") for element in book)
    for sheet in book:
        if sheet.name == "sheet":
            link = next((value for key, value in sheet.attributes.items() if key.endswith(" id")), "")
            cells = (collector or Cells)(Book(strings.book.shared, dates, epoch, awaits), scoring)
            package.feed(parts.get(link, link), cells)
            yield sheet.get("name"), cells.rows


class Cells:
    """Collects the shared strings or the rows of one part."""

    def __init__(self, book: Book, scoring: ScoringVersion) -> None:
        self.book = book
        self.rows: list[Row] = []
        self._row: dict[int, Any] = {}
        self._cell: dict[str, str] = {}
        self._number = self._column = 0
        self.stored = ""
        self._in_value = self._phonetic = self.formula = self._has_value = False
        self._scoring = scoring
        self._fills_left = 5 * _ROWS

    def start(self, tag: str, attributes: dict[str, str], _line: int) -> None:
        name = _local_name(tag)
        self._check_ascii(attributes.get("r", ""))
        if name == "c":
            self._cell, self.stored = attributes, ""
            self.formula = self._has_value = False
            self._column = _column(attributes.get("r", "").rstrip("0123456789")) or self._column + 1
        elif name in ("v", "t"):
            self._in_value = self._has_value = not self._phonetic
        elif name == "f":
            self.formula = self._scoring.guards_rows
        elif name == "row":
            number = attributes.get("r", "")
            self._number = int(number) if number.isdecimal() and len(number) < 10 else self._number + 1
            self._row, self._column = {}, 0
        elif name == "si":
            self.stored = ""
        elif name == "rPh":
            self._phonetic = True
        elif name == "mergeCell" and (span := _SPAN.fullmatch(attributes.get("ref", ""))):
            self._fill_down(_column(span[1]) - 1, int(span[2]), int(span[3]))

    def text(self, piece: str) -> None:
        if self._in_value:
            self.stored += piece
            if len(self.stored) > 7 * _CELL_CHARS:
                raise Unreadable(f"a cell is longer than the {_CELL_CHARS:,} characters that XLSX allows")

    def end(self, tag: str) -> None:
        name = _local_name(tag)
        self._in_value = False
        if name == "c":
            if self.stored and (value := self.value()) != "":
                self._row[self._column - 1] = value
            elif self.formula and not self.stored and not (self._has_value and self._cell.get("t") == "str"):
                self._row[self._column - 1] = UNCOMPUTED
        elif name == "row" and self._row:
            charge(_STEPS_OF_A_CELL * len(self._row))
            self.rows.append((self._number, self._row))
            if len(self.rows) > _ROWS:
                raise TooLarge(f"holds over {_ROWS:,} rows; a run may have {limits.OUTCOMES:,} outcomes")
        elif name == "si":
            self.book.shared.append(_unescape(self.stored))
        elif name == "rPh":
            self._phonetic = False

    def _fill_down(self, column: int, first: int, last: int) -> None:
        """A cell that is merged over several rows reads as part of each, though only the first stores it."""
        start, stop = (bisect_left(self.rows, number, key=itemgetter(0)) for number in (first, last + 1))
        self._fills_left -= stop - start
        if self._fills_left < 0:
            raise TooLarge("has too many merged cells")
        if start < stop and self.rows[start][0] == first and (value := self.rows[start][1].get(column, "")) != "":
            for _, cells in self.rows[start:stop]:
                cells.setdefault(column, self.shared_value(value))

    def shared_value(self, value: Any) -> Any:
        """What the later rows of a merged cell read."""
        return value

    def is_number(self) -> bool:
        """Whether the cell in hand is a number, and is not shown as a date."""
        return self._cell.get("t", "n") == "n" and self._cell.get("s") not in self.book.date_styles

    def _check_ascii(self, numeral: str) -> None:
        """Which other characters are digits is up to the Python."""
        if not numeral.isascii() and self._scoring.fixes_report_words:
            raise Unreadable(f"row {self._number} holds a damaged cell")

    def value(self) -> Any:
        """What the cell in hand holds."""
        kind = self._cell.get("t", "n")
        if kind in ("s", "b", "n"):
            self._check_ascii(self.stored)
        try:
            if kind == "s":
                return self.book.shared[int(self.stored)]
            if kind == "b":
                return "TRUE" if int(self.stored) else "FALSE"
            if kind != "n":
                return _unescape(self.stored)
            if self.is_number():
                return format(float(self.stored), ".15g")
            moment = datetime.fromisoformat(self.book.epoch) + timedelta(seconds=round(float(self.stored) * 86_400))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        except (ValueError, IndexError, OverflowError):
            raise Unreadable(f"row {self._number} holds a damaged cell") from None


class _Package:
    """The zip around a workbook. All that is unpacked counts against one limit, however often a part is named."""

    def __init__(self, data: bytes, scoring: ScoringVersion) -> None:
        try:
            self._zip = ZipFile(BytesIO(data))
        except (BadZipFile, NotImplementedError, ValueError):
            raise Unreadable("the XLSX file is damaged or cut short") from None
        self._allowance, self._scoring = _UNPACKED_BYTES, scoring

    def elements(self, part: str, *names: str) -> list[Element]:
        try:
            data = self._read(part)
            return outline(
                data, lambda tag: name if (name := local_name(tag)) in names else None, self._scoring
            ).children
        except VerdictError as error:
            raise type(error)(str(error), quoted(part)) from None

    def feed(self, part: str, cells: Cells) -> None:
        try:
            stream(self._read(part), cells.start, cells.end, cells.text)
        except VerdictError as error:
            raise type(error)(str(error), quoted(part)) from None

    def _read(self, part: str) -> bytes:
        try:
            member = self._zip.getinfo(part)
            self._allowance -= member.file_size
            if self._allowance < 0:
                raise TooLarge(f"the workbook unpacks to more than {_UNPACKED_BYTES // 2**20} MB")
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise Unreadable("is packed in a way that XLSX does not use")
            charge_bytes(member.file_size)
            with self._zip.open(member) as packed:
                return packed.read(member.file_size + 1)
        except KeyError:
            raise Unreadable("is missing, so this zip is not an XLSX workbook") from None
        except (BadZipFile, EOFError, RuntimeError, ValueError, OverflowError, zlib.error):
            raise Unreadable("is damaged or encrypted") from None


_local_name = lru_cache(maxsize=256)(local_name)


@lru_cache(maxsize=256)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters[-3:].upper())))


def _unescape(text: str) -> str:
    return (_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text).strip()


def _date_styles(styles: list[Element]) -> set[str]:
    formats = _DATE_FORMATS | {
        style.get("numFmtId")
        for style in styles
        if re.search("[dy]", re.sub(r'"[^"]*"|\[[^]]*]|\\.', "", style.get("formatCode")[:255]), re.IGNORECASE)
    }
    cell_styles = next((style.children for style in styles if style.name == "cellXfs"), [])
    return {str(index) for index, style in enumerate(cell_styles) if style.get("numFmtId") in formats}
