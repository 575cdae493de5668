"""A run's documents as the one value that its rules read.

A run stores each file as it was sent, with the name of its reader. The writer, replay, a backtest and the verifier
all read it here.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple, NoReturn

from sheets.decoding import decode_json
from sheets.documents import check_not_empty, looks_like_json
from sheets.errors import Invalid, Unreadable, quoted
from sheets.model import Sheet
from sheets.readers.documents import yaml
from sheets.readers.documents.content import Content
from sheets.readers.documents.names import UNNAMED, format_of
from sheets.readers.documents.uses import Use, fit, uses_of
from sheets.readers.formats import recognise
from sheets.readers.names import reader_name
from sheets.readers.reports import naming
from sheets.readers.table import ZIP_SIGNATURE, is_header
from sheets.scoring_versions import CURRENT, ScoringVersion
from sheets.watching import charge

ATTACH = "to keep it with the run, attach it (--attach FILE)"
_SUFFIXES = {
    **dict.fromkeys((".md", ".markdown", ".txt"), "text"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".json": "json",
    ".xml": "xml",
}
_UNREAD = {
    b"%PDF-": "a PDF",
    b"{\\rtf": "a Word (RTF) file",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Word or Excel file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_UNREAD_PACKAGES = {b"word/document": "a Word file", b"ppt/presentation": "a presentation"}
_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<\?xml")


class DocumentSource(NamedTuple):
    """A document's bytes and reader. `filename` is only for messages."""

    data: bytes
    reader: str
    filename: str = ""


def choose_reader(data: bytes, filename: str, scoring: ScoringVersion) -> DocumentSource:
    """A file's name gives its format. Under an unknown name, what opens like JSON or XML has to be that."""
    with naming(filename):
        check_not_empty(data)
        if kind := _unread_kind(data):
            raise Unreadable(
                f"is {kind}, which no rule can read; give JSON, YAML, text, XML, CSV or XLSX, and {ATTACH}"
            )
    guess = "json" if looks_like_json(data) else "xml" if _XML_START.match(data) else "text"
    form = "xlsx" if data.startswith(ZIP_SIGNATURE) else _SUFFIXES.get(PurePosixPath(filename).suffix.lower(), guess)
    return DocumentSource(data, reader_name(form, scoring), filename)


def read_documents(sheet: Sheet, sources: Mapping[str, DocumentSource], inline: Any = None) -> Any:
    """The unnamed document, or the request's own, with each named one as a field of it."""
    uses, named = uses_of(sheet), {}
    for name, source in sources.items():
        with naming(source.filename or name):
            named[name] = _read_for(source, _within(name, uses), sheet.scoring)
    main = named.pop(UNNAMED, inline)
    if main is None or not named:
        return named or main
    if type(main) is not dict:
        raise Invalid("is not an object, so it needs a name beside the other documents", "document")
    for name in sorted(main.keys() & named.keys()):
        raise Invalid(f"{quoted(name)} names a document, and also a field of the unnamed one", "document")
    return main | named


def read_source(source: DocumentSource, scoring: ScoringVersion) -> Content:
    """One document as it is, before any sheet has said which parts are lists or text."""
    form, data = format_of(source.reader), source.data
    charge(len(data) >> 4)
    if form in _DECODERS:
        return Content(_DECODERS[form](data), {})
    from sheets.readers.documents import csv, xlsx, xml

    if form == "xml":
        return Content(xml.read(data), {})
    return xlsx.read(data, scoring) if form == "xlsx" else csv.read(_text(data))


def is_report(data: bytes) -> bool:
    """Whether a file is a tool's report. A workbook is one only if a worksheet names the columns rule and status."""
    if not data.startswith(ZIP_SIGNATURE):
        return recognise(data) is not None
    if _unread_kind(data):
        return False
    from sheets.readers.workbook import worksheets

    return any(is_header(cells.values()) for _, rows in worksheets(data, CURRENT) for _, cells in rows[:50])


def check_no_report(sheet: Sheet, source: DocumentSource, value: Any) -> None:
    """Refuse a tool's report as the document, unless the rules were written to read it."""
    keys = value.keys() if type(value) is dict else ()
    if any(use.place[0] in keys for use in uses_of(sheet) if use.place) or not is_report(source.data):
        return
    with naming(source.filename):
        refuse_report(sheet)


def refuse_report(sheet: Sheet) -> NoReturn:
    """Say why a tool's report has no place where it was given."""
    takes = any(rule.kind == "reported" for rule in sheet.rules)
    raise Invalid(
        f"is a tool's report, {'not a document' if takes else f'and sheet {sheet.slug} takes none'}; {ATTACH}"
    )


def _within(name: str, uses: list[Use]) -> list[Use]:
    return [Use(use.place[1:], use.want) for use in uses if use.reaches((name,))] if name else uses


def _read_for(source: DocumentSource, uses: list[Use], scoring: ScoringVersion) -> Any:
    value, faults = read_source(source, scoring)
    for place, fault in faults.items():
        charge(len(uses))
        if any(use.reaches(place) for use in uses):
            raise fault
    if (form := format_of(source.reader)) not in _DECODERS:
        fit(value, uses, is_xml=form == "xml")
    return value


def _unread_kind(data: bytes) -> str | None:
    if not data.startswith(ZIP_SIGNATURE):
        return next((kind for start, kind in _UNREAD.items() if data.startswith(start)), None)
    if b"xl/workbook.xml" in data:
        return None
    if b"opendocument" in data[:100]:
        return "an OpenDocument file"
    return next((kind for part, kind in _UNREAD_PACKAGES.items() if part in data), "a zip file that holds no workbook")


def _text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("the file is not UTF-8 text; save it as UTF-8", f"line {line}") from None


_DECODERS: dict[str, Callable[[bytes], Any]] = {"json": decode_json, "yaml": yaml.read, "text": _text}
"""The formats that say for themselves what is a list or a number."""
