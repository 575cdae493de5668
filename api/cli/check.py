"""`verdict check`."""

from datetime import datetime
from pathlib import Path

import click

from api.cli import gate
from api.cli.options import FILE, as_json, read_file
from api.cli.reports import print_report
from ledger.commands.drafts import Submission
from ledger.commands.requests import RunRequest
from projections.trial import trial_report
from sheets.language.parsing import parse_sheet


@click.command("check")
@click.argument("sheet", type=FILE)
@gate.files_argument(metavar="[FILE]...")
@gate.subjects_option
@gate.document_option
@gate.tool_exit_option
@gate.fail_on_option("any", "flag", "high", "never")
@click.option(
    "--today", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="What today() gives. By default, the UTC date."
)
@gate.summary_option
@gate.all_option
@as_json
def check_command(
    sheet: Path,
    files: tuple[Path, ...],
    tool_exit: int | None,
    subjects: Path | None,
    documents: tuple[str, ...],
    fail_on: str,
    summary: Path | None,
    today: datetime | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Decide and score FILE under the sheet in the file SHEET. Nothing is recorded, and no server is needed.

    FILE is a document (JSON, YAML, text, XML, CSV or XLSX), or, where the sheet's rules are reported, any number of
    tools' reports and folders of them.
    """
    if not files and not documents:
        raise click.UsageError("give a FILE, or --document NAME=FILE")
    parsed = parse_sheet(read_file(sheet))
    named, reports = gate.read_inputs(files, documents, {rule.kind for rule in parsed.sheet.rules})
    request = RunRequest(parsed.sheet.slug, tool_exit=tool_exit, **gate.read_subjects(subjects))
    submission = Submission(request, reports=reports, documents=named)
    report = trial_report(parsed, submission, today.date().isoformat() if today else None)
    print_report(report, as_json=as_json, everything=everything)
    gate.leave(report, fail_on, summary)
