"""Fetching exports, and reading them with other people's programs."""

import csv
import io
import json
import shutil
import subprocess

from python_calamine import CalamineWorkbook

from tests.shared import require
from tests.site import sheet_of

FORMATS = ("csv", "xlsx", "jsonl", "oscal", "bundle")


def reported(rule_id, **more):
    return {"id": rule_id, "label": f"Rule {rule_id}", "tier": "mid", "reported": True, **more}


def scan_sheet(**more):
    """The sheet `s`, whose rules `a` and `b` are reported."""
    return sheet_of(reported("a"), reported("b", tier="high"), **more)


def outcome(rule, status, subject="", **more):
    return {"rule": rule, "status": status, "subject": subject, **more}


PASSES = [outcome("a", "pass"), outcome("b", "pass")]


def export(user, format, **query):
    response = user.get("/v1/exports/runs", params={"format": format, **query})
    assert response.status_code == 200, response.text
    return response


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def json_lines(data):
    return [json.loads(line) for line in data.decode().splitlines()]


def sheets_of(data):
    """Each sheet of a workbook as a list of rows by header."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    tables = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    return {name: [dict(zip(header, row, strict=True)) for row in rows] for name, (header, *rows) in tables.items()}


def pdf_text(user, run):
    """The text of a run's record, with each run of white space as one space."""
    response = user.get(f"/v1/runs/{run['id']}/pdf")
    assert (response.status_code, response.headers["content-type"]) == (200, "application/pdf"), response.text
    command = [require(shutil.which("pdftotext"), "pdftotext"), "-raw", "-", "-"]
    return " ".join(
        subprocess.run(command, input=response.content, capture_output=True, check=True).stdout.decode().split()
    )
