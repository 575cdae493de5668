"""`verdict check`."""

import sys
from pathlib import Path

import click
import msgspec

from api.cli import gate
from api.cli.options import FILE, as_json, read_file
from api.cli.reports import print_report
from ledger.commands.drafts import Submission
from ledger.commands.requests import RunRequest
from projections.trial import trial_report
from sheets.decoding import decode_json
from sheets.language.parsing import parse_sheet


@click.command("check")
@click.argument("sheet", type=FILE)
@click.argument("file", type=FILE)
@gate.subjects_option
@gate.document_option
@gate.fail_on_option("any", "flag", "high", "never")
@gate.all_option
@as_json
def check_command(
    sheet: Path, file: Path, subjects: Path | None, document: Path | None, fail_on: str, everything: bool, as_json: bool
) -> None:
    """Decide and score FILE under the sheet in the file SHEET. Nothing is recorded, and no server is needed.

    FILE is a document (JSON, YAML or text), or a tool's report where the sheet's rules are reported.
    """
    parsed = parse_sheet(read_file(sheet))
    content, tool_report = gate.read_inputs(file, document, {rule.kind for rule in parsed.sheet.rules})
    request = RunRequest(parsed.sheet.slug, msgspec.Raw(content or b""), **gate.read_subjects(subjects))
    report = trial_report(parsed, Submission(request, content and decode_json(content), tool_report))
    print_report(report, as_json=as_json, everything=everything)
    sys.exit(0 if gate.holds(report, fail_on) else 1)
