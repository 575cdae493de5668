"""Edge cases with their recorded results, which no Python or expat may change. Version 1's are the first release's."""

import json
from pathlib import Path

import pytest

from sheets.errors import VerdictError
from sheets.language.parsing import parse_sheet
from sheets.outcomes import accept
from sheets.readers.reports import Upload, read_reports

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_bytes())
RULES = [
    {"id": "r", "reported": True},
    {"id": "other", "reported": True, "match": ["*"], "optional": True, "tier": "low"},
]
SHEET = json.dumps({"slug": "s", "version": "1.0.0", "tool": "scan", "eval_spec": {"rules": RULES}}).encode()


def read(report, version):
    sheet = parse_sheet(SHEET, version).sheet
    try:
        reading = read_reports([Upload(report.encode())], sheet)
    except VerdictError:
        return "refused"
    gap, found = reading.files[0].gap, accept(sheet, reading.outcomes, "file", blocked=False)
    outcomes = [[o.rule, o.subject, o.status, o.tier, o.occurrences, o.identities] for o in found]
    return {"gap": gap and gap.cause, "outcomes": outcomes}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", RECORDED)
def test_a_report_reads_as_it_was_recorded(name, version):
    assert read(RECORDED[name]["report"], version) == RECORDED[name][str(version)]
