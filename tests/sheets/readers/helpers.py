"""Small reports and sheets for the readers' tests."""

import json
from io import BytesIO

import xlsxwriter

from sheets.language.draft import draft_sheet
from sheets.language.parsing import parse_sheet
from sheets.outcomes import accept
from sheets.readers.reports import Upload, read_reports
from sheets.scoring_versions import NEWEST


def sheet_of(*rules, under=NEWEST, **top):
    """A sheet of reported rules, each given as an id or as its keys."""
    entries = [{"reported": True} | ({"id": rule} if isinstance(rule, str) else rule) for rule in rules]
    fields = {"slug": "s", "version": "1.0.0", "eval_spec": {"rules": entries}} | top
    return parse_sheet(json.dumps(fields).encode(), under).sheet


def drafted(*reports):
    return parse_sheet(draft_sheet([Upload(data) for data in reports], "draft").encode()).sheet


def read_report(data, sheet, subjects=None, reader=None, tool_exit=None):
    return read_reports([Upload(data, reader=reader)], sheet, subjects, tool_exit)


def outcomes(data, sheet=None, subjects=None):
    """The outcomes by pair, as the ledger would accept them. The sheet defaults to the file's own draft."""
    sheet = sheet or drafted(data)
    reading = read_report(data, sheet, subjects)
    accepted = accept(sheet, reading.outcomes, "file", blocked=reading.blocked is not None)
    return {(outcome.rule, outcome.subject): outcome for outcome in accepted}


def statuses(data, sheet=None, subjects=None):
    """The status of each pair, less the draft's idle catch-all."""
    found = {pair: outcome.status for pair, outcome in outcomes(data, sheet, subjects).items()}
    found.pop(("other-results", ""), None)
    return found


def result(rule, uri=None, /, **more):
    locations = [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 7}}}] if uri else []
    return {"ruleId": rule, "message": {"text": "found"}, "locations": locations} | more


def run(*results, name="lint", rules=(), **more):
    return {"tool": {"driver": {"name": name, "rules": list(rules)}}, "results": list(results)} | more


def sarif(*runs):
    return json.dumps({"version": "2.1.0", "runs": list(runs)}, indent=1).encode()


def workbook(**worksheets):
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yy"}) as book:
        for name, rows in worksheets.items():
            worksheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                worksheet.write_row(number, 0, row)
    return file.getvalue()
