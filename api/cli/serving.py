"""`serve` and `demo`."""

from pathlib import Path
from typing import Any

import click

from api.cli.options import setting, with_folder
from api.cli.terminal import say
from api.demo import prepare_demo, what_to_try
from api.server import serve
from api.settings import Settings
from ledger.folder import Folder

_port = setting("--port", type=click.IntRange(0, 65_535), default=8000, help="0 takes any free port.")


@click.command("serve")
@with_folder()
@setting("--host", default="127.0.0.1", help="The address to listen on.")
@_port
@setting("--workers", type=click.IntRange(1, 64), default=1, help="Server processes.")
@setting("--origin", help="The log's name in its checkpoints, fixed at first start, like example.com/ledger.")
@setting("--standby", metavar="URL", help="A PostgreSQL standby to read long exports from.")
@setting("--trusted-proxies", default="127.0.0.1,::1", help="Addresses whose X-Forwarded-Proto is believed.")
def serve_command(folder: Folder, **settings: Any) -> None:
    """Run the server. On first start it creates the ledger, its signing key, and an admin token in the data folder."""

    def announce(url: str) -> None:
        say(f"Verdict Ledger is at {url}")
        if folder.admin_token_path.exists():
            say(f"The first admin's token is in {folder.admin_token_path}")

    serve(Settings(folder=folder, **settings), announce)


@click.command("demo")
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), default="verdict-demo", show_default=True)
@_port
def demo_command(data: Path, port: int) -> None:
    """Run the server on loopback with some months of example runs, and a principal for each role."""
    folder = Folder(data)
    prepare_demo(folder)
    serve(Settings(folder=folder, port=port, log_requests=False), lambda url: click.echo(what_to_try(folder, url)))
