"""Workbooks at the limits of the format."""

import io
import shutil
import subprocess
import zipfile

import pytest

from projections.exports import spreadsheet
from projections.exports.spreadsheet import Spreadsheet, WorkbookTable
from tests.projections.exports.helpers import csv_rows, sheets_of
from tests.shared import require


def workbook(*cells):
    book = Spreadsheet("footer", io.BytesIO())
    columns = {"n": 9, "cell": 40}
    rows = (book.row(columns, row) for row in enumerate(cells))
    return b"".join(book.write([WorkbookTable("t", columns, rows), WorkbookTable("after", {"x": 9}, [])]))


def test_any_text_and_number_is_read_back_as_it_was():
    controls = "".join(map(chr, range(32)))
    cells = [controls, "<a>&amp;]]>", "_x000D_ _x005F_x0041_", "  padded ", "=1+1", "007", "漢😀\x7f", -4900, 1 / 3]
    assert [row["cell"] for row in sheets_of(workbook(*cells))["t"]] == cells


@pytest.mark.parametrize(("rows", "sheets"), [(3, ["t"]), (4, ["t", "t 2"]), (9, ["t", "t 2", "t 3"])])
def test_rows_past_a_sheets_limit_go_on_in_another(monkeypatch, rows, sheets):
    monkeypatch.setattr(spreadsheet, "SHEET_ROWS", 4)
    book = sheets_of(workbook(*range(rows)))
    assert list(book) == [*sheets, "after"]
    assert [row["cell"] for name in sheets for row in book[name]] == list(range(rows))


def test_text_past_a_cells_limit_is_kept_in_pieces():
    fits, too_long, too_wide = "x" * 32_767, "y\n" * 20_000, "😀" * 16_384
    book = sheets_of(workbook(fits, too_long, too_wide))
    assert book["t"][0]["cell"] == fits
    for number, text in enumerate([too_long, too_wide], 1):
        assert f"see text {number} on the sheet “long text”" in book["t"][number]["cell"]
        assert "".join(row["content"] for row in book["long text"] if row["text"] == number) == text


def test_a_cut_workbook_does_not_open():
    with pytest.raises(zipfile.BadZipFile):
        zipfile.ZipFile(io.BytesIO(workbook("x")[:-1]))


def test_libreoffice_runs_no_formula_and_never_rounds_up_to_100(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(workbook("=1+1", -4900, 99.97, 100.0, 200 / 3))
    program = require(shutil.which("libreoffice"), "LibreOffice")
    as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run([program, profile, "--headless", "--convert-to", as_shown, "book.xlsx"], cwd=tmp_path, check=True)
    shown = [row["cell"] for row in csv_rows((tmp_path / "book.csv").read_bytes())]
    assert shown == ["=1+1", "-4900", "99.9", "100.0", "66.7"]
