"""`verdict submit`."""

from pathlib import Path
from typing import Any

import click

from api.cli import gate
from api.cli.options import FILE, as_json, read_file, with_client
from api.cli.reports import print_report
from api.client import Client
from ledger.commands.drafts import File


@click.command("submit")
@click.argument("sheet")
@gate.files_argument(metavar="[FILE]...")
@click.option("--target", help="What was assessed: a deal, a site, a branch. Runs of one target are compared.")
@click.option("--reference", help="Your own id for this run.")
@click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", help="A label; may repeat.")
@click.option(
    "--author",
    "authors",
    multiple=True,
    metavar="WHO",
    help="Who did the work, by id or by an alias such as a commit e-mail address; may repeat. They cannot approve it.",
)
@click.option("--attach", "attachments", multiple=True, type=FILE, help="A file to keep with the run; may repeat.")
@click.option("--supersedes", metavar="RUN", help="The run that this one replaces.")
@click.option("--blocked", metavar="REASON", help="Record that the target could not be assessed.")
@click.option("--idempotency-key", help="Repeating the command with this key records nothing twice.")
@click.option("--key", envvar="VERDICT_KEY", help="Check the receipt against this verifier key, or file.")
@gate.subjects_option
@gate.document_option
@gate.tool_exit_option
@gate.fail_on_option(*gate.FAIL_ON)
@gate.summary_option
@gate.all_option
@as_json
@with_client
def submit_command(
    client: Client,
    sheet: str,
    files: tuple[Path, ...],
    labels: tuple[str, ...],
    attachments: tuple[Path, ...],
    subjects: Path | None,
    documents: tuple[str, ...],
    fail_on: str,
    summary: Path | None,
    everything: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Record FILE as a run under the registered SHEET, which is a slug or slug@version.

    FILE is a document (JSON, YAML, text, XML, CSV or XLSX), or, where the sheet's rules are reported, any number of
    tools' reports and folders of them.
    """
    if fail_on == "new" and not fields["target"]:
        raise click.UsageError("--fail-on new needs --target, to find the last approved run of that target")
    kinds: set[str] = {rule.kind for rule in client.sheet(sheet).rules} if files else set()
    sent, reports = gate.read_inputs(files, documents, kinds)
    named = {name: value for name, _, value in (label.partition("=") for label in labels)}
    if len(named) < len(labels):
        raise click.BadParameter("a name is given twice", param_hint="--label")
    report = client.submit(
        sheet,
        documents=sent,
        report=reports,
        attachments=[File(path.name, read_file(path)) for path in attachments],
        labels=named or None,
        **gate.read_subjects(subjects) | fields,
    )
    print_report(report, as_json=as_json, everything=everything)
    gate.leave(report, fail_on, summary, client)
