"""`verdict add`."""

from pathlib import Path

import click

from api.cli import gate
from api.cli.folders import read_paths
from api.cli.options import as_json, with_client
from api.cli.reports import print_report
from api.client import Client


@click.command("add")
@click.argument("run")
@gate.files_argument(required=True, metavar="FILE...")
@click.option("--reference", help="Name the run by its reference. RUN is then its sheet.")
@click.option("--target", help="Whose run is meant, where the reference has runs of several targets.")
@click.option("--idempotency-key", help="Repeating the command with this key records nothing twice.")
@click.option("--key", envvar="VERDICT_KEY", help="Check the receipt against this verifier key, or file.")
@gate.subjects_option
@gate.tool_exit_option
@gate.fail_on_option(*gate.FAIL_ON)
@gate.summary_option
@gate.all_option
@as_json
@with_client
def add_command(
    client: Client,
    run: str,
    files: tuple[Path, ...],
    reference: str | None,
    target: str | None,
    idempotency_key: str | None,
    subjects: Path | None,
    tool_exit: int | None,
    fail_on: str,
    summary: Path | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Add tools' reports, or folders of them, to RUN. You become one of its submitters.

    With --reference, RUN is a sheet, and the reports go to its newest run of that reference.
    """
    report = client.add_reports(
        run,
        read_paths(files),
        reference=reference,
        target=target,
        tool_exit=tool_exit,
        idempotency_key=idempotency_key,
        **gate.read_subjects(subjects),
    )
    print_report(report, as_json=as_json, everything=everything)
    gate.leave(report, fail_on, summary, client)
