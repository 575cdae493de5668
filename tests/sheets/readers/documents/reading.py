"""Reading one document as a run would."""

from io import BytesIO

import xlsxwriter

from sheets.readers.documents.files import choose_reader, read_documents
from tests.sheets.making import sheet


def read(data, filename, *rules):
    rulebook = sheet(*(rules or [{"checklist": True}]))
    data = data.encode() if type(data) is str else data
    return read_documents(rulebook, {"": choose_reader(data, filename, rulebook.scoring)})


def rows(data, filename="table.csv"):
    return read(data, filename, {"expr": "count(rows) >= 0"})["rows"]


def workbook(tabs, finish=None, **options):
    """Rows by worksheet, saved by xlsxwriter."""
    saved = BytesIO()
    with xlsxwriter.Workbook(saved, {"in_memory": True, "default_date_format": "dd/mm/yyyy", **options}) as book:
        for name, lines in tabs.items():
            tab = book.add_worksheet(name)
            for number, line in enumerate(lines):
                tab.write_row(number, 0, line)
        if finish:
            finish(book, book.worksheets()[0])
    return saved.getvalue()
