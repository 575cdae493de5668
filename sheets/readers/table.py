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
from unicodedata import normalize, ucd_3_2_0

from sheets.decoding import decode_json
from sheets.errors import Invalid, Unreadable, VerdictError, quoted
from sheets.outcomes import Evidence, Status, digest
from sheets.readers.records import SEVERITY_WORDS, UNCOMPUTED, Record, ToolReport
from sheets.scoring_versions import NEWEST, ScoringVersion, scoring_version
from sheets.text import SPACES, lower

ZIP_SIGNATURE = b"PK\x03\x04"

_NEWEST = scoring_version(NEWEST)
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
_REMARKS = ("detail", "severity", "result")
_RESULT_COLUMNS = frozenset({"result", "results", "outcome", "verdict"})
_NO_VALUE = "holds a formula with no stored value; open the workbook in a spreadsheet program and save it"
_TOOLS = frozenset({"table"})
_NO_HEADER = f"none of the first {_HEADER_ROWS} rows names the columns rule and status"


def read(data: bytes, scoring: ScoringVersion) -> ToolReport:
    """A record for each row."""
    if data.startswith(ZIP_SIGNATURE):
        return ToolReport(_workbook_records(data, scoring), tools=_TOOLS)
    data = data.removeprefix(BOM_UTF8)
    records = _json_records(data, scoring) if re.match(rb"\s*\{", data) else _text_records(data, scoring)
    return ToolReport(records, tools=_TOOLS)


def separator(text: str, scoring: ScoringVersion = _NEWEST) -> str | None:
    """What parts the columns in the header row of a text table, if the text has one."""
    for line in islice(filter(str.strip, text[:_HEAD_CHARS].splitlines()), _HEADER_ROWS):
        # A line that opens with a bar is a table in a Markdown document.
        for candidate in ",;\t" if line.lstrip().startswith("|") else ",;\t|":
            if is_header((cell.strip(' "') for cell in line.split(candidate)), scoring):
                return candidate
    return None


def is_header(names: Iterable[str], scoring: ScoringVersion = _NEWEST) -> bool:
    """Whether these are the column names of a table of results."""
    return {"rule", "status"} <= {_COLUMNS.get(_plain(name, scoring)) for name in names}


def _workbook_records(data: bytes, scoring: ScoringVersion) -> Iterator[Record]:
    from sheets.readers.workbook import worksheets

    found = False
    for name, rows in worksheets(data, scoring):
        if any(is_header(cells.values(), scoring) for _, cells in rows):
            found = True
            yield from _records(rows, f"worksheet {quoted(name)}, row", scoring, ragged=True)
        elif {"rule", "result"} <= {_role(cell, scoring) for _, cells in rows for cell in cells.values()}:
            raise Invalid("has rules and results, but no column named status", f"worksheet {quoted(name)}")
        elif scoring.guards_rows:
            _check_no_results(rows, f"worksheet {quoted(name)}, row", scoring)
    if not found:
        raise Invalid("no worksheet has a row that names the columns rule and status")


def _check_no_results(rows: list[tuple[int, dict[int, str]]], unit: str, scoring: ScoringVersion) -> None:
    """A worksheet with no header is passed over as notes, a legend or totals, so it must not look like results."""
    for number, cells in rows:
        texts = [cell for _, cell in sorted(cells.items()) if not re.fullmatch(r"[0-9.,% -]+", cell)]
        places = [place for place, text in enumerate(texts) if _plain(text, scoring) in _STATUSES]
        plain = {_plain(text, scoring) for text in texts}
        # A legend starts with the status and goes on in prose; a result has a name before it, or one word after.
        is_result = len(places) == 1 and (places[0] > 0 or any(" " not in text for text in texts[1:]))
        if is_result or (plain & _RESULT_COLUMNS and plain & {"rule", "ruleid"}):
            cause = "looks like results, under no header that names the columns rule and status; add one, or remove it"
            raise Invalid(cause, f"{unit} {number}")
        if texts[1:] and set(texts) == {UNCOMPUTED}:
            raise Invalid(_NO_VALUE, f"{unit} {number}")


def _role(cell: str, scoring: ScoringVersion) -> str | None:
    return "result" if _plain(cell, scoring) in _STATUSES else _COLUMNS.get(_plain(cell, scoring))


def _text_records(data: bytes, scoring: ScoringVersion) -> Iterator[Record]:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable("is not UTF-8 text; save the table as CSV UTF-8 or XLSX", f"line {line}") from None
    delimiter = separator(text, scoring)
    if delimiter is None:
        raise Invalid(_NO_HEADER)
    return _records(_text_rows(text, delimiter, scoring), "line", scoring, ragged=False)


def _text_rows(text: str, delimiter: str, scoring: ScoringVersion) -> Iterator[tuple[int, dict[int, str]]]:
    lines = StringIO(text, newline="").readlines()
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, needed = 1, 0
    columns: dict[str, int] = {}
    row: list[str] = []
    widths = (0, 0)
    try:
        for row in rows:
            if cells := {column: value for column, cell in enumerate(row) if (value := cell.strip())}:
                if not needed and is_header(row, scoring):
                    columns = _columns(cells.items(), f"line {line}", scoring)
                    needed = max(at for name, at in columns.items() if name not in _REMARKS)
                if rows.line_num > line and scoring.guards_rows:
                    _check_one_row(lines[line - 1 : rows.line_num], delimiter, columns.get("status"), line, scoring)
                widths = (widths[1], len(row))
                yield line, cells
            line = rows.line_num + 1
        if any(row) and widths[1] <= needed < widths[0] and not text.endswith(("\n", "\r")):
            raise Unreadable(_CUT_OFF, f"line {line - 1}")
    except csv.Error as error:
        raise Unreadable(f"cannot be read as a row ({error}); check its quotation marks", f"line {line}") from None


def _check_one_row(lines: list[str], delimiter: str, status_at: int | None, line: int, scoring: ScoringVersion) -> None:
    """A stray quotation mark, such as a ditto, makes one cell of all the lines up to the next."""
    rows = 0
    for text in lines:
        cells = [_plain(cell.replace('"', ""), scoring) for cell in text.split(delimiter)]
        stated = cells[1:] if status_at is None else cells[status_at : status_at + 1]
        rows += len(cells) > 1 and any(cell in _STATUSES for cell in stated)
    # Above the header, even one row would be lost.
    if rows > (status_at is not None):
        cause = f"a quotation mark joins the rows up to line {line + len(lines) - 1} into one; remove it or double it"
        raise Invalid(cause, f"line {line}")


def _records(
    filled: Iterable[tuple[int, dict[int, str]]], unit: str, scoring: ScoringVersion, *, ragged: bool
) -> Iterator[Record]:
    """Read the rows under the header. Unless `ragged`, a cell beyond the header means that a separator slipped in."""
    rows = iter(filled)
    titles = []
    for number, header in islice(rows, _HEADER_ROWS):
        if is_header(header.values(), scoring):
            break
        titles.append((number, header))
    else:
        raise Invalid(_NO_HEADER)
    columns = _columns(header.items(), f"{unit} {number}", scoring)
    for number, cells in titles:
        stated = cells.get(columns["status"], "")
        if columns["rule"] in cells and (_plain(stated, scoring) in _STATUSES or stated == UNCOMPUTED):
            raise Invalid("is a result above the header row; move the header to the top", f"{unit} {number}")
    last = max(header)
    for number, cells in rows:
        if not ragged and max(cells) > last:
            raise Invalid("has more cells than the header; quote text that holds the separator", f"{unit} {number}")
        row = {name: cells.get(column, "") for name, column in columns.items()}
        if any(cell == UNCOMPUTED and name not in _REMARKS for name, cell in row.items()):
            raise Invalid(_NO_VALUE, f"{unit} {number}")
        if cells != header:
            yield _record(row | {"detail": row.get("detail", "").replace(UNCOMPUTED, "")}, f"{unit} {number}", scoring)


def _columns(header: Iterable[tuple[int, str]], field: str, scoring: ScoringVersion) -> dict[str, int]:
    columns: dict[str, int] = {}
    slips: dict[str, str] = {}
    for column, title in header:
        name = _COLUMNS.get(_plain(title, scoring))
        if name and columns.setdefault(name, column) != column:
            raise Invalid(f"names the column {name} twice", field)
        if scoring.weighs_results and _plain(title, scoring) == "severity":
            columns.setdefault("severity", column)
        if scoring.guards_rows and _plain(title, scoring) in _RESULT_COLUMNS:
            columns.setdefault("result", column)
        if not name and (meant := _slip_for(_plain(title, scoring))):
            slips[meant] = title
    # Ignoring one of these would make inferred evidence direct, or merge subjects.
    for meant in slips.keys() - columns.keys():
        raise Invalid(f"has a column {quoted(slips[meant])}; did you mean {meant}?", field)
    return columns


@lru_cache(maxsize=256)
def _slip_for(title: str) -> str | None:
    return next(iter(get_close_matches(title, ("subject", "evidence"), 1, 0.85)), None)


def _json_records(data: bytes, scoring: ScoringVersion) -> Iterator[Record]:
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
        columns = _columns(enumerate(row), field, scoring)
        yield _record({name: _json_cell(values[at], name, field) for name, at in columns.items()}, field, scoring)


def _json_cell(value: object, name: str, field: str) -> str:
    if name == "result":
        return value if type(value) is str else ""
    if value is not None and not isinstance(value, str | int | Decimal):
        raise Invalid(f"{name} must be text or a number", field)
    return "" if value is None else str(value).strip()


def _record(row: dict[str, str], field: str, scoring: ScoringVersion) -> Record:
    stated = row.get("status", "")
    status, evidence = _STATUSES.get(_plain(stated, scoring)), _EVIDENCE.get(_plain(row.get("evidence", ""), scoring))
    if not row.get("rule"):
        raise Invalid("has no rule", field)
    if status is None:
        raise Invalid(f"{quoted(stated)} is not a status; use one of {', '.join(_SPELLINGS)}", field)
    if evidence is None:
        raise Invalid(f"evidence is direct or inferred, not {quoted(row['evidence'])}; notes go under detail", field)
    # In some tables `status` only says that the check ran.
    if status == "pass" and _STATUSES.get(_plain(row.get("result", ""), scoring)) in ("fail", "error"):
        cause = f"has the status {quoted(stated)} and the result {quoted(row['result'])}"
        raise Invalid(f"{cause}; give the name status to the column that counts, and rename the other", field)
    tier = SEVERITY_WORDS.get(_plain(row.get("severity", ""), scoring))
    subject, detail = row.get("subject", ""), row.get("detail", "")
    identity = digest(subject, detail) if detail and status == "fail" and scoring.tells_breaches else ""
    return Record(row["rule"], subject, status, detail, evidence, tier=tier, identity=identity)


def _plain(word: str, scoring: ScoringVersion) -> str:
    return _squeeze(word, scoring.fixes_report_words) if len(word) <= 80 else "?"


@lru_cache(maxsize=256)
def _squeeze(word: str, fixed: bool) -> str:
    plain = lower(ucd_3_2_0.normalize("NFKC", word)) if fixed else normalize("NFKC", word).lower()
    return re.sub(f"[{SPACES}._-]+", "", plain)
