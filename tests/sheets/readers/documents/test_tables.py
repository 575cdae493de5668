"""CSV files and workbooks as people save them."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from sheets.errors import VerdictError
from sheets.watching import PastAllowance, watched
from tests.sheets.readers.documents.reading import read, rows, workbook

CLEAN = [
    {"invoice_no": "A-1", "due": "2026-03-31", "amount": Decimal("1234.5"), "rate": Decimal("0.125"), "paid": True},
    {"invoice_no": "1002", "due": "2026-04-02", "amount": -20, "rate": None, "paid": False},
]
HEADER = ["Invoice No.", "Due", "Amount ($)", "Rate", "Paid"]
LINES = [["A-1", date(2026, 3, 31), 1234.5, 0.125, True], [1002, date(2026, 4, 2), -20, None, False]]
HEAD, ONE, TWO = (
    "invoice_no,due,amount,rate,paid\n",
    "A-1,2026-03-31,1234.50,0.125,true\n",
    "1002,2026-04-02,-20,,false\n",
)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ONE + TWO,
        "```csv\n" + HEAD + ",,$,(%),\n" + ONE.replace("1234", "１２３４") + TWO + "```\n",
        "\ufeff" + (HEAD + ONE + TWO).replace("\n", "\r\n"),
        "Aged debtors\nAs of:,31 March 2026\n\n" + HEAD + ONE + ",,,,\n" + HEAD + TWO + "\nPrinted by the ERP system\n",
        HEAD + ONE + TWO + "Total,,1214.50,,\nSource: ledger export\n",
        HEAD + ONE + "Subtotal A,,1234.50,,\n" + TWO + ",,1214.50,,\n",
        "Invoice No;DUE;Amount €;Rate;Paid\nA-1;31.03.2026;1.234,50;12,5 %;TRUE\n1002;02.04.2026;-20,00;;FALSE\n",
        'Invoice No, Due, Amount, Rate, Paid\nA-1, 3/31/26,"$1,234.50",12.5%,True\n1002,4/2/26,($20.00),,False\n',
        "sep=|\ninvoice no|due|amount|rate|paid\nA-1|31/03/2026|1 234.50|.125|true\n1002|02/04/2026|20-||false",
        "invoice_no\tdue\tamount\trate\tpaid\nA-1\tMar 31, 2026\t1'234.5\t0.125\ttrue\n1002\t46114\t−20\t\tfalse\n",
    ],
)
def test_a_csv_file_reads_as_the_clean_one(text):
    assert rows(text) == CLEAN


@pytest.mark.parametrize(
    ("tabs", "options"),
    [
        ({"Sheet1": [HEADER, *LINES]}, {}),
        ({"Sheet1": [HEADER, *LINES]}, {"date_1904": True}),
        ({"Aging": [["Aged debtors"], ["Borrower", "Acme"], [], HEADER, LINES[0], [], LINES[1]]}, {}),
        ({"Aging": [[], *([None, *line] for line in (HEADER, *LINES, ["Grand total", None, 1214.5]))]}, {}),
        ({"Read me": [["About this file"], ["Amounts are in dollars."]], "Aging": [HEADER, *LINES], "Empty": []}, {}),
        ({"March": [HEADER, LINES[0]], "April": [HEADER, ["1002", "2026-04-02", "-20", None, "false"]]}, {}),
    ],
)
def test_a_workbook_reads_as_the_clean_csv_file(tabs, options):
    found = rows(workbook(tabs, **options), "book.xlsx")
    assert [row | {"invoice_no": str(row["invoice_no"])} for row in found] == CLEAN


def test_titles_totals_and_notes_are_kept_beside_the_rows():
    found = read(
        "Aged debtors\nAs of:,31 March 2026\n\n" + HEAD + ONE + TWO + "Total,,1214.50,,\n* all in USD\n", "a.csv"
    )
    assert (found["fields"], found["totals"][0]["amount"]) == ({"as_of": "2026-03-31"}, Decimal("1214.5"))
    assert found["notes"] == ["Aged debtors", "As of: 31 March 2026", "* all in USD"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name,amount\nAcme,5\nTotal Energies,5\nZeta,1\n", ["Acme", "Total Energies", "Zeta"]),
        ("name,city,amount\nAcme,Rome,5\nTotal,Paris,5\n", ["Acme", "Total"]),
        ("name,amount\nAcme,5\nBeta,1\n,9\n", ["Acme", "Beta", None]),
        ("name,amount\nAcme,5\nBeta Ltd\n", ["Acme", "Beta Ltd"]),
        ("name\nAcme\n\nBeta Ltd\n", ["Acme", "Beta Ltd"]),
        ("name,amount\nunknown,none\n7,1\n", ["unknown", 7]),
        ("name,amount\n", []),
        ("name,2025,2026\nAcme,1,2\n", ["Acme"]),
        ("name,amount\n0042,1\n43,1\n", ["0042", "43"]),
        ('name,amount\n"Acme\nLtd",1\n', ["Acme\nLtd"]),
    ],
)
def test_what_only_looks_like_a_total_or_a_note_stays_a_row(text, names):
    assert [row["name"] for row in rows(text)] == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\nx;1.234\n", "row 2, column 'b': '1.234' may be 1.234 or 1234"),
        ("a,b\nx,01/02/2026\n", "row 2, column 'b': '01/02/2026' may be 2026-02-01 or 2026-01-02"),
        ("a,b\nx,13/02/2026\ny,02/13/2026\nz,01/02/2026\n", "row 4"),
        ("a,b\nx,13/02/65\n", "either century"),
        ("a,b\nx,$1\ny,€2\n", "row 3, column 'b': '€2' is not in \\$"),
        ("a,b\nx,#REF!\n", "row 2, column 'b': holds the formula error"),
        ("a,Amount,amount\nx,1,2\n", "row 1: columns 2 and 3 are both called 'amount'"),
        ("a,b\nx,1\ny,2\nz,1,200\n", "row 4: has more cells than the header"),
        ("a,b\nx,1\ny,2\nTotal,4\n", "row 4: is called a total, but its b is 4 and the rows above add up to 3"),
        ('a,b,c\nx,",1\ny,",2\n', "row 2: a quotation mark joins"),
        ('a,b\nx,"1\n', "row 2: cannot be read"),
        ("a,b,c\nx,1,2\ny,1", "row 3: is shorter"),
        ("x,1,2\na,b,c\ny,1,2\n", "row 1: looks like a row"),
        ("x,1,2\ny,1,2\n", "is a header"),
        ("a,b\né,1\n".encode("cp1252"), "line 2: the file is not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_file_row_and_cause(text, message):
    with pytest.raises(VerdictError, match=f"^'table.csv'.*{message}"):
        rows(text)


def test_neighbours_settle_a_cell_that_reads_in_two_ways():
    assert rows("a;b;c\nx;1.234;0,5\n")[0]["b"] == 1234
    assert [row["b"] for row in rows("a,b\nx,01/02/2026\ny,01/13/2026\n")] == ["2026-01-02", "2026-01-13"]


def test_a_column_of_digits_is_text_for_a_sheet_that_reads_it_as_text():
    rule = {"each": "rows", "expr": "matches(item.zip, '^1') and item.n > 0"}
    assert read("zip,n\n10001,2\n", "a.csv", rule)["rows"] == [{"zip": "10001", "n": 2}]


def test_serial_numbers_are_dates_for_a_sheet_that_reads_them_as_dates():
    rule = {"each": "rows", "expr": "days(item.a, today()) < item.n and item.b > '2026-01-01'"}
    found = read("a,b,n\n46105,46106,46107\n", "a.csv", rule)["rows"]
    assert found == [{"a": "2026-03-24", "b": "2026-03-25", "n": 46107}]


def test_names_that_look_alike_are_alike():
    assert rows("a,b\nCafe\u0301\xa0X,1\n")[0]["a"] == "Caf\xe9 X"


def saved(finish):
    return workbook({"Aging": [["name", "amount"], ["x", 1], ["y", 2]]}, finish)


def test_a_formula_reads_as_its_stored_value_and_a_time_is_kept():
    assert rows(saved(lambda _, tab: tab.write_formula("B3", "=B2*3", None, 3)), "b.xlsx")[1]["amount"] == 3
    noon = datetime.fromisoformat("2026-03-31 12:00")
    assert rows(workbook({"a": [["at", "n"], [noon, 0]]}), "b.xlsx") == [{"at": "2026-03-31T12:00:00", "n": 0}]


def test_merged_text_belongs_to_each_row_and_hidden_rows_count():
    def finish(book, tab):
        tab.merge_range("A2:A3", "x", book.add_format())
        tab.set_row(2, options={"hidden": True})

    assert rows(saved(finish), "b.xlsx") == [{"name": "x", "amount": 1}, {"name": "x", "amount": 2}]


def merge_amounts(book, tab):
    tab.merge_range("B2:B3", "", book.add_format())
    tab.write("B2", 7)


@pytest.mark.parametrize(
    ("finish", "message"),
    [
        (lambda _, tab: tab.write_formula("B3", "=B2*3"), "holds a formula with no stored value"),
        (lambda _, tab: tab.write_formula("B3", "=B2*3", None, ""), "holds a formula with no stored value"),
        (lambda _, tab: tab.write_formula("B3", "=1/0", None, "#DIV/0!"), "holds the formula error"),
        (merge_amounts, "is merged with a number"),
    ],
)
def test_a_cell_without_a_value_of_its_own_is_refused(finish, message):
    with pytest.raises(VerdictError, match=f"'b.xlsx', worksheet 'Aging', row 3, column 'amount': {message}"):
        rows(saved(finish), "b.xlsx")


TABS = {
    "Aged Debtors": [HEADER, *LINES],
    "Form": [["As of", date(2026, 3, 31)], ["Rate", 0.8]],
    "Odd": [["a", "a"], [1, 2]],
}


def test_a_rule_names_its_worksheet_and_a_fault_in_another_does_not_matter():
    found = read(workbook(TABS), "b.xlsx", {"expr": "count(tabs.aged_debtors.rows) > tabs.form.fields.rate"})["tabs"]
    assert found["aged_debtors"]["rows"] == CLEAN
    assert found["form"]["fields"] == {"as_of": "2026-03-31", "rate": Decimal("0.8")}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"each": "rows", "expr": "item.amount > 0"}, "has several worksheets"),
        ({"schema": {"required": ["rows"]}}, "has several worksheets"),
        ({"expr": "not has(tabs.odd.rows)"}, "worksheet 'Odd', row 1"),
        ({"expr": "all(not has(tab.rows) for tab in values(tabs))"}, "worksheet"),
    ],
)
def test_a_rule_never_reads_past_a_part_that_was_left_out(rule, message):
    with pytest.raises(VerdictError, match=message):
        read(workbook(TABS), "b.xlsx", rule)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.xml"])
def test_reading_reports_its_work_to_the_watch(name):
    files = {"a.csv": "a,b\n" + "x,1\n" * 9000, "a.xml": f"<a>{'<b/>' * 2000}</a>"}
    data = files.get(name) or workbook({"a": [["a", "b"], *[["x", 1]] * 1000]})
    with pytest.raises(PastAllowance), watched(steps=20_000):
        read(data, name)
