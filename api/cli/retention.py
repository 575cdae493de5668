"""`hold` and `erase`."""

import sys

import click

from api.cli.options import as_json, needs_reason, principal_id, with_client
from api.cli.terminal import print_json, say, table
from api.client import Client
from ledger.commands.requests import HoldRequest
from projections.wording import moment

_run = click.argument("run", required=False)
_user = click.option("--user", metavar="WHO", help="A principal's id or name, in place of RUN.")


def _check_one(run: str | None, user: str | None) -> None:
    if (run is None) == (user is None):
        raise click.UsageError("name either a RUN or a --user")


@click.command("erase")
@_run
@_user
@needs_reason
@as_json
@with_client
def erase_command(client: Client, run: str | None, user: str | None, reason: str, as_json: bool) -> None:
    """Erase the document, files, details and reasons of RUN, or a person's name. Verdicts and proofs stay.

    It cannot be undone, so a terminal asks first. A legal hold refuses it.
    """
    _check_one(run, user)
    if sys.stdin.isatty():
        click.confirm("This cannot be undone. Erase?", abort=True, err=True)
    erased = client.erase_principal(principal_id(client, user), reason) if user else client.erase_run(run or "", reason)
    print_json(erased) if as_json else say(f"Erased {erased.id}. Earlier backups and exports still hold what it had.")


@click.group("hold")
def hold_group() -> None:
    """Legal holds, which forbid erasure."""


@hold_group.command("place")
@_run
@_user
@needs_reason
@as_json
@with_client
def place_hold(client: Client, run: str | None, user: str | None, reason: str, as_json: bool) -> None:
    """Hold RUN with the names in its report, or one person's name and runs."""
    _check_one(run, user)
    hold = client.place_hold(HoldRequest(reason, run, user and principal_id(client, user)))
    print_json(hold) if as_json else say(f"Placed the hold {hold.id}.")


@hold_group.command("list")
@as_json
@with_client
def list_holds(client: Client, as_json: bool) -> None:
    """List every hold."""
    holds = client.holds()
    rows = [
        (h.id, h.run or h.principal, moment(h.time), h.released and moment(h.released), h.reason) for h in holds.items
    ]
    print_json(holds) if as_json else table(("id", "on", "placed", "released", "reason"), rows)


@hold_group.command("release")
@click.argument("hold_id")
@needs_reason
@as_json
@with_client
def release_hold(client: Client, hold_id: str, reason: str, as_json: bool) -> None:
    """End a hold."""
    hold = client.release_hold(hold_id, reason)
    print_json(hold) if as_json else say(f"Released the hold {hold.id}.")
