"""CSV and JSON Lines. A line is a run and nothing else, so each line carries the export's statement."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import asdict

from ledger.domain.content import Bodies
from ledger.domain.run import Run
from projections.exports.extract import Extract, has_pages
from projections.exports.rows import RUN_COLUMNS, csv_lines, run_row
from projections.exports.streaming import array_member, chunked, encode, opened
from projections.index.listing import each_summary

_PAGED = ("findings", "undecided", "corrections")
# JSON lets these stand unescaped, but some programs end a line at them.
_LINE_ENDS = [(character.encode(), b"\\u%04x" % ord(character)) for character in "\x85\u2028\u2029"]


def write_csv(extract: Extract) -> Iterator[bytes]:
    """UTF-8 with no byte order mark, which a program would read as part of the first column's name."""
    statement, labels = extract.statement(), extract.labels
    yield csv_lines([(*RUN_COLUMNS, "incomplete", *labels.titles(), "export_row", *statement)])
    ending = b"," + csv_lines([statement.values()])
    numbered = enumerate(each_summary(extract.view, extract.chosen), 1)
    while some := list(islice(numbered, 1_000)):
        rows = [(*run_row(run), run.incomplete, *labels.cells(run.labels), number) for number, run in some]
        # No cell holds a control character, so every line end is the end of a row.
        yield csv_lines(rows).replace(b"\r\n", ending)


def write_jsonl(extract: Extract) -> Iterator[bytes]:
    """Each run's report."""
    for chunk in chunked(_reports(extract)):
        for raw, escaped in () if chunk.isascii() else _LINE_ENDS:
            chunk = chunk.replace(raw, escaped)
        yield chunk


def _reports(extract: Extract) -> Iterator[bytes]:
    ending = encode(extract.statement())[1:] + b"\n"
    for number, (run, bodies) in enumerate(extract.runs(), 1):
        if has_pages(run):
            yield from _long_report(extract, run, bodies)
        else:
            yield opened(next(extract.pages(run, bodies)))
        yield b',"export_row":%d,%b' % (number, ending)


def _long_report(extract: Extract, run: Run, bodies: Bodies) -> Iterator[bytes]:
    fields = asdict(next(extract.pages(run, bodies)))
    unsaid = {name for name in ("notes", "rejection_is_final", "cautions", "receipt") if not fields[name]}
    yield opened({name: value for name, value in fields.items() if name not in (*_PAGED, *unsaid)})
    for name in _PAGED:
        pages = extract.pages(run, bodies) if fields[name] else ()
        yield from array_member(name, (item for page in pages for item in getattr(page, name)))
