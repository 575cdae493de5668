"""Writing XLSX (ECMA-376) as a stream.

Text goes into its cell as an inline string, so there is no table of strings to hold and no way to write a formula.
A row is rendered on its own, with no row number in it, so it can wait in a file and land on any sheet.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain, count
from string import ascii_uppercase
from typing import IO, NamedTuple

from projections.exports.rows import Cell
from projections.exports.streaming import chunked
from projections.exports.zipping import stream_zip

SHEET_ROWS = 1_048_576
LONG_TEXT = "long text"

# A part of 2 GiB would need the Zip64 extension, which some spreadsheet programs refuse.
_SHEET_BYTES = 2**30
_LONG_COLUMNS = {"text": 10, "piece": 11, "content": 150}
_PADDING, _TALLEST_ROW = 3, 409
_CELL_UNITS = 32_767
# Excel counts UTF-16 units, and a character may take two.
_PIECE_CHARS = 16_000
_SPECIAL = re.compile(r"[&<>\x00-\x1f\ufffe\uffff]|_(?=[xX][0-9A-Fa-f]{4})")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "&#10;", "\t": "&#9;"}

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TEXT, _PERCENTAGE, _WHOLE, _HEADER, _NUMBER_HEADER = range(1, 6)
_LEFT = '<alignment horizontal="left" vertical="top" wrapText="1" indent="1"/>'
_RIGHT = '<alignment horizontal="right" vertical="top" indent="2"/>'
_STYLES = f"""{_XML}<styleSheet {_MAIN}>
<numFmts count="1"><numFmt numFmtId="164" formatCode="[&gt;=100]0.0;[&gt;99.9]&quot;99.9&quot;;0.0"/></numFmts>
<fonts count="2"><font><sz val="10"/><name val="Arial"/></font>
<font><b/><sz val="10"/><color rgb="FFFFFFFF"/><name val="Arial"/></font></fonts>
<fills count="3"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>
<fill><patternFill patternType="solid"><fgColor rgb="FF1F2F46"/></patternFill></fill></fills>
<borders count="2"><border/><border><bottom style="thin"><color rgb="FFD5D9DF"/></bottom></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="6"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="0" fillId="0" borderId="1" xfId="0" quotePrefix="1" applyAlignment="1">{_LEFT}</xf>
<xf numFmtId="164" fontId="0" fillId="0" borderId="1" xfId="0" applyNumberFormat="1" applyAlignment="1">{_RIGHT}</xf>
<xf numFmtId="1" fontId="0" fillId="0" borderId="1" xfId="0" applyNumberFormat="1" applyAlignment="1">{_RIGHT}</xf>
<xf numFmtId="0" fontId="1" fillId="2" borderId="0" xfId="0" applyAlignment="1">{_LEFT}</xf>
<xf numFmtId="0" fontId="1" fillId="2" borderId="0" xfId="0" applyAlignment="1">{_RIGHT}</xf></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""


class WorkbookTable(NamedTuple):
    """A sheet: the width of each of up to 702 columns by header, rows from `Spreadsheet.row`, and which are numbers."""

    name: str
    columns: Mapping[str, int]
    rows: Iterable[bytes]
    numeric: Container[str] = ()


class Spreadsheet:
    """One workbook. Text too long for a cell waits in `spill` for a sheet of its own."""

    def __init__(self, footer: str, spill: IO[bytes]) -> None:
        self._footer = footer
        self._spill = spill
        self._long_texts = 0
        self._sheets: list[tuple[str, str, int]] = []
        """Each sheet written so far: its name, last column and last row."""

    def row(self, columns: Mapping[str, int], cells: Iterable[Cell]) -> bytes:
        """A row on one line, less its number. A float is a percentage, shown to one place and as 100 only if it is."""
        parts, lines = [], 1
        for width, cell in zip(columns.values(), cells, strict=True):
            if type(cell) is str:
                if len(cell) > width - _PADDING or "\n" in cell:
                    if len(cell.encode("utf-16-le")) > 2 * _CELL_UNITS:
                        cell = self._set_aside(cell)
                    lines = max(lines, sum(len(line) // (width - _PADDING) + 1 for line in cell.split("\n")))
                if _SPECIAL.search(cell):
                    cell = _SPECIAL.sub(_escape, cell)
                parts.append(f'<c s="{_TEXT}" t="inlineStr"><is><t xml:space="preserve">{cell}</t></is></c>')
            elif cell is None:
                parts.append(f'<c s="{_TEXT}"/>')
            else:
                parts.append(f'<c s="{_WHOLE if type(cell) is int else _PERCENTAGE}"><v>{cell}</v></c>')
        # Not every program makes a row tall enough for text that wraps.
        height = f' ht="{min(13 * lines + 4, _TALLEST_ROW)}" customHeight="1"' if lines > 1 else ""
        return f"{height}>{''.join(parts)}</row>\n".encode()

    def write(self, tables: Iterable[WorkbookTable]) -> Iterator[bytes]:
        """The file. A table's rows are not read until those of the table before have ended."""
        return stream_zip(self._parts(tables), zip64=False)

    def _set_aside(self, text: str) -> str:
        self._long_texts += 1
        for piece, start in enumerate(range(0, len(text), _PIECE_CHARS), 1):
            self._spill.write(self.row(_LONG_COLUMNS, (self._long_texts, piece, text[start : start + _PIECE_CHARS])))
        return f"{text[:200]}… [{len(text):,} characters: see text {self._long_texts} on the sheet “{LONG_TEXT}”]"

    def _parts(self, tables: Iterable[WorkbookTable]) -> Iterator[tuple[str, Iterable[bytes]]]:
        yield "_rels/.rels", _relationships([("officeDocument", "xl/workbook.xml")])
        yield "xl/styles.xml", [_STYLES.encode()]
        for table in tables:
            yield from self._sheets_of(table)
        if self._long_texts:
            yield from self._sheets_of(
                WorkbookTable(LONG_TEXT, _LONG_COLUMNS, replayed(self._spill), ("text", "piece"))
            )
        paths = [f"worksheets/sheet{number}.xml" for number in range(1, len(self._sheets) + 1)]
        related = [*(("worksheet", path) for path in paths), ("styles", "styles.xml")]
        yield "xl/workbook.xml", [self._contents().encode()]
        yield "xl/_rels/workbook.xml.rels", _relationships(related)
        yield "[Content_Types].xml", _content_types([("sheet.main", "workbook.xml"), *related])

    def _sheets_of(self, table: WorkbookTable) -> Iterator[tuple[str, Iterable[bytes]]]:
        """A table that outgrows a sheet goes on in `name 2`, `name 3` and so on."""
        rows = iter(table.rows)
        ahead: list[bytes] = []
        for number in count(1):
            sheet = self._sheet(f"{table.name} {number}" if ahead else table.name, table, chain(ahead, rows))
            yield f"xl/worksheets/sheet{len(self._sheets) + 1}.xml", chunked(sheet)
            if not (ahead := list(filter(None, [next(rows, None)]))):
                return

    def _sheet(self, name: str, table: WorkbookTable, rows: Iterator[bytes]) -> Iterator[bytes]:
        columns = table.columns
        widths = "".join(
            f'<col min="{place}" max="{place}" width="{width}" customWidth="1"/>'
            for place, width in enumerate(columns.values(), 1)
        )
        header = "".join(
            f'<c s="{_NUMBER_HEADER if title in table.numeric else _HEADER}" t="inlineStr">'
            f'<is><t xml:space="preserve">{_SPECIAL.sub(_escape, title)}</t></is></c>'
            for title in columns
        )
        yield (
            f'{_XML}<worksheet {_MAIN}><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><sheetViews>'
            '<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
            '</sheetView></sheetViews><sheetFormatPr defaultRowHeight="15"/>'
            f'<cols>{widths}</cols><sheetData><row r="1">{header}</row>'
        ).encode()
        last_column, last_row, size = _column_name(len(columns) - 1), 1, 0
        for row in rows:
            last_row += 1
            yield b'<row r="%d"%b' % (last_row, row)
            size += len(row)
            if last_row == SHEET_ROWS or size >= _SHEET_BYTES:
                break
        self._sheets.append((name, last_column, last_row))
        yield (
            f'</sheetData><autoFilter ref="A1:{last_column}{last_row}"/>'
            '<pageMargins left="0.4" right="0.4" top="0.6" bottom="0.7" header="0.3" footer="0.3"/>'
            '<pageSetup orientation="landscape" fitToHeight="0"/><headerFooter>'
            f"<oddFooter>&amp;L{self._footer}&amp;C&amp;A&amp;RPage &amp;P of &amp;N</oddFooter>"
            "</headerFooter></worksheet>"
        ).encode()

    def _contents(self) -> str:
        sheets, names = [], []
        for place, (name, column, row) in enumerate(self._sheets):
            sheets.append(f'<sheet name="{name}" sheetId="{place + 1}" r:id="rId{place + 1}"/>')
            names.append(
                f'<definedName name="_xlnm._FilterDatabase" localSheetId="{place}" hidden="1">'
                f"'{name}'!$A$1:${column}${row}</definedName>"
                f'<definedName name="_xlnm.Print_Titles" localSheetId="{place}">\'{name}\'!$1:$1</definedName>'
            )
        return (
            f'{_XML}<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView/></bookViews>'
            f"<sheets>{''.join(sheets)}</sheets><definedNames>{''.join(names)}</definedNames></workbook>"
        )


def replayed(file: IO[bytes]) -> Iterator[bytes]:
    """The rows that were written to a file by the time the first is asked for."""
    file.seek(0)
    yield from file


def _column_name(place: int) -> str:
    rounds, letter = divmod(place, len(ascii_uppercase))
    return (ascii_uppercase[rounds - 1] if rounds else "") + ascii_uppercase[letter]


def _escape(found: re.Match[str]) -> str:
    """XML cannot hold most control characters. The format spells them `_xHHHH_`, and so must spell that underscore."""
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_"


def _relationships(targets: list[tuple[str, str]]) -> list[bytes]:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{path}"/>'
        for number, (kind, path) in enumerate(targets, 1)
    )
    return [f'{_XML}<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'.encode()]


def _content_types(parts: list[tuple[str, str]]) -> list[bytes]:
    vendor = "application/vnd.openxmlformats"
    listed = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{vendor}-officedocument.spreadsheetml.{kind}+xml"/>'
        for kind, path in parts
    )
    default = f'<Default Extension="rels" ContentType="{vendor}-package.relationships+xml"/>'
    return [f'{_XML}<Types xmlns="{_SCHEMAS}/package/2006/content-types">{default}{listed}</Types>'.encode()]
