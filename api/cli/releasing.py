"""`verdict gate`."""

import sys
from pathlib import Path

import click
import msgspec

from api.cli.gate import summary_option
from api.cli.markdown import gate_lines, write_summary
from api.cli.options import NEW_FILE, as_json, with_client
from api.cli.terminal import print_json, say, table
from api.client import Client
from projections.wording import plural


@click.command("gate")
@click.argument("sheets", metavar="SHEET...", nargs=-1, required=True)
@click.option("--reference", required=True, help="The commit or digest that is to ship, as its runs name it.")
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="Wait this long for it to clear.")
@click.option("--attest", type=NEW_FILE, help="If it clears, write a signed attestation. The reference is sha256:HEX.")
@summary_option
@as_json
@with_client
def gate_command(
    client: Client,
    sheets: tuple[str, ...],
    reference: str,
    wait: float,
    attest: Path | None,
    summary: Path | None,
    as_json: bool,
) -> None:
    """Ask whether the work with a reference may ship under every SHEET, and exit 1 with the reasons if not.

    For each sheet and target, the newest run with the reference must be current, complete, under the highest rules and
    approved, with nothing undecided and every flag accepted.
    """
    if attest and attest.is_file():
        attest.unlink()  # A later step must not take an earlier answer for this one.
    gate = client.gate(sheets, reference, attest=attest is not None, wait=wait)
    if attest and gate.attestation:
        attest.write_bytes(msgspec.json.encode(gate.attestation) + b"\n")
    if as_json:
        print_json(gate)
    else:
        word, colour = ("CLEARED", "green") if gate.cleared else ("NOT CLEARED", "red")
        say(f"{word}  {gate.reference}", colour=colour, bold=True)
        for reason in gate.reasons:
            say(reason, indent=2)
        rows = [
            (
                *(f"{run.sheet}@{run.version}", run.target or "(no target)", run.id),
                *(run.verdict, run.review, plural(len(run.waivers), "waiver")),
            )
            for run in gate.runs
        ]
        table((), rows, indent=2)
    if summary:
        write_summary(summary, gate_lines(gate))
    sys.exit(0 if gate.cleared else 1)
