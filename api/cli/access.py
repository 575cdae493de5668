"""`verdict access`."""

import sys
from pathlib import Path
from typing import Literal

import click

from api.cli.options import NEW_FILE, as_json, as_of, with_client
from api.cli.saving import whole_file
from api.cli.terminal import heading, inert, print_json, say, table
from api.client import Client
from projections.people.access_review import AccessChanges, AccessReview
from projections.report import ERASED_TEXT
from projections.wording import moment, plural

_FORMATS: dict[str, Literal["csv", "xlsx"]] = {"csv": "csv", "xlsx": "xlsx"}


@click.command("access")
@as_of
@click.option("--from", "start", metavar="DATE", help="List the changes made on or after a date or time.")
@click.option("--to", "end", metavar="DATE", help="List the changes made on or before a date or time.")
@click.option(
    "--format",
    type=click.Choice(["table", *_FORMATS], case_sensitive=False),
    help="By default, that of the output's suffix, or with no output a table.",
)
@click.option("--output", "-o", type=NEW_FILE, help="The file to write. By default, standard output.")
@as_json
@with_client
def access_command(
    client: Client,
    at: str | None,
    start: str | None,
    end: str | None,
    format: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Show who held which role over what, who granted it, and each credential with when it last wrote.

    That is now, or as of --at. With --from or --to, show what changed instead.
    """
    if at and (start or end):
        raise click.UsageError("give either --at, or a period with --from and --to")
    output = None if output == Path("-") else output
    as_file = _FORMATS.get(format or (output.suffix[1:].lower() if output else ""))
    if (output and not as_file) or (as_json and as_file):
        raise click.UsageError("a file is csv or xlsx: give --format, or an --output that ends so, and no --json")
    if as_file and output:
        with whole_file(output) as file:
            client.export_access(as_file, file, at=at, start=start, end=end)
        click.echo(inert(f"Wrote {output}"), err=True)
    elif as_file:
        if as_file == "xlsx" and sys.stdout.isatty():
            raise click.UsageError("give --output: the format xlsx is not text")
        client.export_access(as_file, sys.stdout.buffer, at=at, start=start, end=end)
    elif start or end:
        (print_json if as_json else _print_changes)(client.access_changes(start, end))
    else:
        (print_json if as_json else _print_review)(client.access(at))


def _print_review(review: AccessReview) -> None:
    say(f"Access at {moment(review.time)}, position {review.position:,}", bold=True)
    heading("Roles")
    table(
        ("name", "principal", "role", "sheets", "status", "granted by", "granted"),
        (
            (one.name or ERASED_TEXT, one.principal, one.role, one.sheets, one.status, one.granter, _short(one.time))
            for one in review.roles
        ),
    )
    heading("Credentials")
    table(
        ("name", "kind", "id", "status", "granted by", "granted", "expires", "last wrote"),
        (
            (
                *(one.name or ERASED_TEXT, one.kind, one.id, one.status, one.granter),
                *(_short(one.time), _short(one.expires), _short(one.last_wrote) or "never"),
            )
            for one in review.credentials
        ),
    )


def _print_changes(found: AccessChanges) -> None:
    if found.changes:
        table(
            ("when", "name", "principal", "change", "what", "by"),
            (
                (_short(one.time), one.name or ERASED_TEXT, one.principal, one.change, one.what, one.granter)
                for one in found.changes
            ),
        )
    say(f"{plural(len(found.changes), 'change')} {found.period}, at position {found.position:,}", bold=True)


def _short(time: str | None) -> str | None:
    return time and moment(time)[:16]
