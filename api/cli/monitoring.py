"""`log` and `monitor`."""

import sys
import time
from datetime import timedelta
from pathlib import Path

import click

from api.cli.options import NEW_FILE, Duration, with_client
from api.cli.terminal import inert, say
from api.client import Client
from api.witnessing.monitor import Look, Monitor
from ledger.domain.events import decode_entry
from ledger.errors import NotFound, Unavailable
from ledger.tlog.envelopes import public_pem
from ledger.tlog.notes import Verifier


@click.group("log")
def log_group() -> None:
    """What an auditor keeps of the log. Each prints text in its standard format."""


def _print_text(text: str) -> None:
    click.echo("\n".join(map(inert, text.split("\n"))), nl=False)


@log_group.command("key")
@click.option("--pem", is_flag=True, help="As a PEM public key, with which cosign checks the gate's attestations.")
@with_client
def print_key(client: Client, pem: bool) -> None:
    """Print the verifier key, to pin."""
    _print_text(public_pem(Verifier.parse(client.key())) if pem else client.log_text("key"))


@log_group.command("rotations")
@with_client
def print_rotations(client: Client) -> None:
    """Print the signed statements that lead from the first key to the present one."""
    _print_text("".join(client.keys().rotations))


@log_group.command("checkpoint")
@with_client
def print_checkpoint(client: Client) -> None:
    """Print the latest signed checkpoint, to keep."""
    _print_text(client.log_text("checkpoint"))


@log_group.command("entry")
@click.argument("position", type=click.IntRange(1))
@with_client
def print_entry(client: Client, position: int) -> None:
    """Print the entry at POSITION byte for byte, to keep with its proof. Needs the auditor role."""
    entries = client.entries(position - 1, 1)
    if not entries or decode_entry(entries[0]).position != position:
        raise NotFound(f"there is no entry at position {position}")
    click.echo(inert(entries[0].decode()) if sys.stdout.isatty() else entries[0])


@log_group.command("proof")
@click.argument("position", type=click.IntRange(1))
@with_client
def print_proof(client: Client, position: int) -> None:
    """Print the proof that the entry at POSITION is in the log."""
    _print_text(client.proof(position))


@click.command("monitor")
@click.option("--key", envvar="VERDICT_KEY", required=True, help="The pinned verifier key, or a file that holds it.")
@click.option("--state", type=NEW_FILE, default="monitor.checkpoint", show_default=True, help="The kept checkpoint.")
@click.option("--every", type=click.FloatRange(0.05), metavar="SECONDS", help="Keep checking. Without it, check once.")
@click.option(
    "--clock-skew", type=Duration(), default="1m", show_default=True, help="How far the ledger's clock may be behind."
)
@with_client
def monitor_command(client: Client, state: Path, every: float | None, clock_skew: timedelta) -> None:
    """Check that the log has only grown since the last look. Run it where the ledger's operator cannot reach.

    With the auditor role it also checks that no new entry is dated before the last look.

    It exits 1 saying "rolled back", "forked" or "backdated". The kept checkpoint then stays, and the one that
    contradicts it is saved beside it.
    """
    monitor = Monitor(client, state, clock_skew)
    _report(monitor.look())
    while every:
        time.sleep(every)
        try:
            _report(monitor.look())
        except Unavailable as error:
            click.echo(inert(f"Could not check: {error}"), err=True)


def _report(look: Look) -> None:
    found = (
        f"Consistent: from size {look.kept.size:,} to {look.now.size:,}."
        if look.kept
        else f"Keeping a first checkpoint, of size {look.now.size:,}."
    )
    say(found if look.dated else f"{found} Dates are not checked: that takes the auditor role.")
