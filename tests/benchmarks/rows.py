"""A workbook under ten `each` and `unique` rules, at two sizes."""

import json
import tempfile
from datetime import date
from pathlib import Path

import xlsxwriter

from tests.benchmarks.measuring import command, duration, fresh_folder, row, title
from tests.site import Process, sheet_of

SIZES = (10_000, 100_000)
EACH = {"each": "rows", "subject": "item.number"}
RULES = [
    EACH | {"expr": "item.amount > 0"},
    EACH | {"expr": "days(item.issued, '2026-12-31') <= 365"},
    EACH | {"expr": "item.due >= item.issued"},
    EACH | {"expr": "filled(item.debtor) and item.market in ['domestic', 'export']"},
    EACH | {"expr": r"matches(item.number, '^INV-\d+$')"},
    EACH | {"expr": "item.amount <= sum(r.amount for r in rows) / 100"},
    EACH | {"math": {"claim": "item.advance", "formula": "item.amount * lookup(rate, item.market)"}},
    EACH | {"schema": {"required": ["number", "debtor"], "properties": {"amount": {"maximum": 10**6}}}},
    {"expr": "unique(r.number for r in rows)"},
    {"expr": "unique([r.debtor, r.issued, r.amount] for r in rows)"},
]


def measure(database, postgres):
    """One row in a thousand has a wrong advance."""
    title(
        f"A workbook under ten rules, {database}", "Rows", "`check`", "Its peak memory", "`submit`", "Against the first"
    )
    sheet = sheet_of(*({"id": f"r{number}", **rule} for number, rule in enumerate(RULES)))
    sheet["eval_spec"]["tables"] = {"rate": {"domestic": 0.5, "export": 0.25}}
    with tempfile.TemporaryDirectory() as scratch, fresh_folder(postgres) as folder, Process(folder) as site:
        rules, document, first = Path(scratch, "sheet.json"), Path(scratch, "rows.xlsx"), None
        rules.write_text(json.dumps(sheet))
        site.admin.register(sheet)
        for size in SIZES:
            _save(document, size)
            checked, memory, _ = command("check", rules, document)
            submitted, _, printed = command("submit", "s", document, "--json", user=site.admin)
            counts = json.loads(printed)["counts"]
            assert (counts["fail"], counts["not_evaluated"]) == (size // 1000, 0), counts
            first = first or submitted
            row(f"{size:,}", duration(checked), f"{memory} MB", duration(submitted), f"{submitted / first:.1f}x")


def _save(path, size):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        tab = book.add_worksheet("Invoices")
        tab.write_row(0, 0, list(_invoice(0)))
        for number in range(size):
            tab.write_row(number + 1, 0, list(_invoice(number).values()))


def _invoice(number):
    amount, issued = 100 + number / 4, date(2026, number % 12 + 1, number % 28 + 1)
    advance = amount / 2 if number % 1000 else amount
    fields = {"number": f"INV-{number}", "debtor": f"Debtor {number % 500}", "market": "domestic"}
    return fields | {"issued": issued, "due": date(2027, 1, 31), "amount": amount, "advance": advance}
