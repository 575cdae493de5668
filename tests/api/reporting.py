"""A small release, and ways to send its tools' reports."""

import json

from tests.sheets.readers.helpers import run, sarif
from tests.site import ok, sheet_of

RELEASE = sheet_of(
    {"id": "tests", "reported": True, "match": "*", "tool": "junit", "tier": "high"},
    {"id": "B608", "label": "SQL injection", "reported": True, "tool": "scan", "tier": "mid"},
    {"id": "other", "reported": True, "match": "*", "tool": "scan", "tier": "low", "optional": True},
    slug="release",
)
SCAN = sheet_of(*RELEASE["eval_spec"]["rules"][1:], slug="scan")


def junit(name="t", inside="", **totals):
    counted = "".join(f' {total}="{count}"' for total, count in totals.items())
    return f'<testsuite{counted}><testcase classname="c" name="{name}">{inside}</testcase></testsuite>'.encode()


def found(code, line=1, uri="app/db.py", rule="B608", **more):
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line, "snippet": {"text": code}}}
    message = {"text": f"injection, from line {line} of {uri.removeprefix('file://')}"}
    return {"ruleId": rule, "message": message, "locations": [{"physicalLocation": place}]} | more


def scan(*results, **more):
    return sarif(run(*results, name="scan", **more))


def form(reports, fields):
    return [("run", json.dumps(fields)), *(("file", (f"report-{n}", data)) for n, data in enumerate(reports, 1))]


def submit(user, *reports, sheet="release", **fields):
    return ok(user.post("/v1/runs", files=form(reports, {"sheet": sheet} | fields)), 201)


def add(user, to, *reports, **fields):
    return user.post(f"/v1/runs/{to if isinstance(to, str) else to['id']}/reports", files=form(reports, fields))
