"""`verdict notices`."""

import sys

import click

from api.cli.options import as_json, with_client
from api.cli.terminal import print_json, say, table
from api.client import Client


@click.command("notices")
@as_json
@with_client
def notices_command(client: Client, as_json: bool) -> None:
    """Show how far each destination of notices has come. The exit code is 1 if one is failing."""
    destinations = client.destinations()
    if as_json:
        print_json(destinations)
    elif destinations.items:
        rows = ((one.name, ", ".join(one.sheets), one.status) for one in destinations.items)
        table(("destination", "sheets", "status"), rows)
    else:
        say("There are no destinations. The operator names them with `verdict serve --notices FILE`.")
    sys.exit(1 if any(one.fault for one in destinations.items) else 0)
