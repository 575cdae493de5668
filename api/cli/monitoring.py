"""`log` and `monitor`."""

import time
from pathlib import Path

import click

from api.cli.options import NEW_FILE, read_text, with_client
from api.cli.terminal import inert, say
from api.client import Client
from ledger.errors import Unavailable, Unproven
from ledger.storage.files import write_private
from ledger.tlog.checkpoints import parse_checkpoint
from sheets.errors import Invalid


@click.group("log")
def log_group() -> None:
    """What an auditor keeps of the log. Each prints text in its standard format."""


def _print_text(text: str) -> None:
    click.echo("\n".join(map(inert, text.split("\n"))), nl=False)


@log_group.command("key")
@with_client
def print_key(client: Client) -> None:
    """Print the verifier key, to pin."""
    _print_text(client.log_text("key"))


@log_group.command("checkpoint")
@with_client
def print_checkpoint(client: Client) -> None:
    """Print the latest signed checkpoint, to keep."""
    _print_text(client.log_text("checkpoint"))


@log_group.command("proof")
@click.argument("position", type=click.IntRange(1))
@with_client
def print_proof(client: Client, position: int) -> None:
    """Print the proof that the entry at POSITION is in the log."""
    _print_text(client.log_text("proof", str(position)))


@click.command("monitor")
@click.option("--key", envvar="VERDICT_KEY", required=True, help="The pinned verifier key, or a file that holds it.")
@click.option("--state", type=NEW_FILE, default="monitor.checkpoint", show_default=True, help="The kept checkpoint.")
@click.option("--every", type=click.FloatRange(0.05), metavar="SECONDS", help="Keep checking. Without it, check once.")
@with_client
def monitor_command(client: Client, state: Path, every: float | None) -> None:
    """Check that the log has only grown since the last look. Run it where the ledger's operator cannot reach.

    It exits 1 saying "rolled back" or "forked". The kept checkpoint then stays, and the one that contradicts it is
    saved beside it: both are signed, so together they are proof.
    """
    _look(client, state)
    while every:
        time.sleep(every)
        try:
            _look(client, state)
        except Unavailable as error:
            click.echo(inert(f"Could not check: {error}"), err=True)


def _look(client: Client, state: Path) -> None:
    try:
        kept = parse_checkpoint(read_text(state)) if state.exists() else None
    except Unproven as error:
        raise Invalid(error.cause, str(state)) from None
    now = client.checkpoint()
    if kept:
        try:
            client.check_growth(kept, now)
        except Unproven:
            write_private(state.with_name(f"{state.name}.conflict"), now.note)
            raise
    if now != kept:
        write_private(state, now.note)
    say(
        f"Consistent: from size {kept.size:,} to {now.size:,}."
        if kept
        else f"Keeping a first checkpoint, of size {now.size:,}."
    )
