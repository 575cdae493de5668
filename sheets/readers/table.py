"""Tables of results, as CSV, TSV, XLSX or JSON Lines: a row for each rule and subject."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache
from io import StringIO
from itertools import islice
from unicodedata import normalize

from sheets.decoding import decode_json
from sheets.errors import Invalid, Unreadable, VerdictError, quoted
from sheets.outcomes import Evidence, Status
from sheets.readers.records import Record, ToolReport

ZIP_SIGNATURE = b"PK\x03\x04"

_HEADER_ROWS = 50
_HEAD_CHARS = 65_536
_COLUMNS = {
    "rule": "rule",
    "ruleid": "rule",
    "subject": "subject",
    "status": "status",
    "evidence": "evidence",
    "detail": "detail",
    "details": "detail",
}
_SPELLINGS: dict[Status, tuple[str, ...]] = {
    "pass": ("pass", "passed", "ok", "success"),
    "fail": ("fail", "failed", "failure"),
    "not_applicable": ("notapplicable", "n/a", "na"),
    "not_evaluated": ("notevaluated", "skip", "skipped", "notrun", "notchecked", "nottested", "untested", "pending"),
    "error": ("error", "errored"),
}
_STATUSES = {word: status for status, words in _SPELLINGS.items() for word in words}
_EVIDENCE: dict[str, Evidence] = {"": "direct", "direct": "direct", "inferred": "inferred"}
_CUT_OFF = "is shorter than the row before, so the file may be cut off; if it is whole, end it with a line break"
_NO_HEADER = f"none of the first {_HEADER_ROWS} rows names the columns rule and status"


def read(data: bytes) -> ToolReport:
    """A record for each row."""
    if data.startswith(ZIP_SIGNATURE):
        return ToolReport(_workbook_records(data))
    data = data.removeprefix(BOM_UTF8)
    return ToolReport(_json_records(data) if re.match(rb"\s*\{", data) else _text_records(data))


def separator(text: str) -> str | None:
    """What parts the columns in the header row of a text table, if the text has one."""
    for line in islice(filter(str.strip, text[:_HEAD_CHARS].splitlines()), _HEADER_ROWS):
        # A line that opens with a bar is a table in a Markdown document.
        for candidate in ",;\t" if line.lstrip().startswith("|") else ",;\t|":
            if is_header(cell.strip(' "') for cell in line.split(candidate)):
                return candidate
    return None


def is_header(names: Iterable[str]) -> bool:
    """Whether these are the column names of a table of results."""
    return {"rule", "status"} <= {_COLUMNS.get(_plain(name)) for name in names}


def _workbook_records(data: bytes) -> Iterator[Record]:
    from sheets.readers.workbook import worksheets

    found = False
    for name, rows in worksheets(data):
        if any(is_header(cells.values()) for _, cells in rows):
            found = True
            yield from _records(rows, f"worksheet {quoted(name)}, row", ragged=True)
        elif {"rule", "result"} <= {_role(cell) for _, cells in rows for cell in cells.values()}:
            raise Invalid("has rules and results, but no column named status", f"worksheet {quoted(name)}")
    if not found:
        raise Invalid("no worksheet has a row that names the columns rule and status")


def _role(cell: str) -> str | None:
    return "result" if _plain(cell) in _STATUSES else _COLUMNS.get(_plain(cell))


def _text_records(data: bytes) -> Iterator[Record]:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable("is not UTF-8 text; save the table as CSV UTF-8 or XLSX", f"line {line}") from None
    delimiter = separator(text)
    if delimiter is None:
        raise Invalid(_NO_HEADER)
    return _records(_text_rows(text, delimiter), "line", ragged=False)


def _text_rows(text: str, delimiter: str) -> Iterator[tuple[int, dict[int, str]]]:
    rows = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, needed = 1, 0
    row: list[str] = []
    widths = (0, 0)
    try:
        for row in rows:
            if cells := {column: value for column, cell in enumerate(row) if (value := cell.strip())}:
                if not needed and is_header(row):
                    needed = max(at for name, at in _columns(cells.items(), f"line {line}").items() if name != "detail")
                widths = (widths[1], len(row))
                yield line, cells
            line = rows.line_num + 1
        if any(row) and widths[1] <= needed < widths[0] and not text.endswith(("\n", "\r")):
            raise Unreadable(_CUT_OFF, f"line {line - 1}")
    except csv.Error as error:
        raise Unreadable(f"cannot be read as a row ({error}); check its quotation marks", f"line {line}") from None


def _records(filled: Iterable[tuple[int, dict[int, str]]], unit: str, *, ragged: bool) -> Iterator[Record]:
    """Read the rows under the header. Unless `ragged`, a cell beyond the header means that a separator slipped in."""
    rows = iter(filled)
    titles = []
    for number, header in islice(rows, _HEADER_ROWS):
        if is_header(header.values()):
            break
        titles.append((number, header))
    else:
        raise Invalid(_NO_HEADER)
    columns = _columns(header.items(), f"{unit} {number}")
    for number, cells in titles:
        if columns["rule"] in cells and _plain(cells.get(columns["status"], "")) in _STATUSES:
            raise Invalid("is a result above the header row; move the header to the top", f"{unit} {number}")
    last = max(header)
    for number, cells in rows:
        if not ragged and max(cells) > last:
            raise Invalid("has more cells than the header; quote text that holds the separator", f"{unit} {number}")
        if cells != header:
            yield _record({name: cells.get(column, "") for name, column in columns.items()}, f"{unit} {number}")


def _columns(header: Iterable[tuple[int, str]], field: str) -> dict[str, int]:
    columns: dict[str, int] = {}
    slips: dict[str, str] = {}
    for column, title in header:
        name = _COLUMNS.get(_plain(title))
        if name and columns.setdefault(name, column) != column:
            raise Invalid(f"names the column {name} twice", field)
        if not name and (meant := _slip_for(_plain(title))):
            slips[meant] = title
    # Ignoring one of these would make inferred evidence direct, or merge subjects.
    for meant in slips.keys() - columns.keys():
        raise Invalid(f"has a column {quoted(slips[meant])}; did you mean {meant}?", field)
    return columns


@lru_cache(maxsize=256)
def _slip_for(title: str) -> str | None:
    return next(iter(get_close_matches(title, ("subject", "evidence"), 1, 0.85)), None)


def _json_records(data: bytes) -> Iterator[Record]:
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        field = f"line {number}"
        try:
            row = decode_json(line)
        except VerdictError as error:
            raise type(error)(error.cause.replace(" at line 1", ""), field) from None
        if not isinstance(row, dict):
            raise Invalid("is not a JSON object", field)
        if row.get("subchecks") or row.get("blocker"):
            raise Invalid("a table cannot carry subchecks or blocker; submit these as outcomes", field)
        values = list(row.values())
        columns = _columns(enumerate(row), field)
        yield _record({name: _json_cell(values[at], name, field) for name, at in columns.items()}, field)


def _json_cell(value: object, name: str, field: str) -> str:
    if value is not None and not isinstance(value, str | int | Decimal):
        raise Invalid(f"{name} must be text or a number", field)
    return "" if value is None else str(value).strip()


def _record(row: dict[str, str], field: str) -> Record:
    stated = row.get("status", "")
    status, evidence = _STATUSES.get(_plain(stated)), _EVIDENCE.get(_plain(row.get("evidence", "")))
    if not row.get("rule"):
        raise Invalid("has no rule", field)
    if status is None:
        raise Invalid(f"{quoted(stated)} is not a status; use one of {', '.join(_SPELLINGS)}", field)
    if evidence is None:
        raise Invalid(f"evidence is direct or inferred, not {quoted(row['evidence'])}; notes go under detail", field)
    return Record(row["rule"], row.get("subject", ""), status, row.get("detail", ""), evidence)


def _plain(word: str) -> str:
    return _squeeze(word) if len(word) <= 80 else "?"


@lru_cache(maxsize=256)
def _squeeze(word: str) -> str:
    return re.sub(r"[\s._-]+", "", normalize("NFKC", word).lower())
