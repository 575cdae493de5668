"""`serve` and `demo`."""

import secrets
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from api.cli.options import FILE, read_file, read_text, setting, with_folder
from api.cli.terminal import say
from api.notices.channels import open_channel
from api.notices.destinations import Destination, read_destinations
from api.operations.demo import prepare_demo, what_to_try
from api.operations.demo_witness import running_witness
from api.server import default_workers, serve
from api.settings import OpenID, Settings
from api.witnessing.observers import observers_of
from ledger.storage.folder import Folder
from ledger.tlog.witness_policy import WitnessPolicy
from sheets.errors import Invalid, VerdictError

_port = setting("--port", type=click.IntRange(0, 65_535), default=8000, help="0 takes any free port.")


@click.command("serve")
@with_folder()
@setting("--host", default="127.0.0.1", help="The address to listen on.")
@_port
@setting("--workers", type=click.IntRange(1, 64), help="Server processes. By default, one for each core, up to 4.")
@setting("--origin", help="The log's name in its checkpoints, fixed at first start, like example.com/ledger.")
@setting("--standby", metavar="URL", help="A PostgreSQL standby to read long exports from.")
@setting("--trusted-proxies", default="127.0.0.1,::1", help="Addresses whose X-Forwarded-Proto is believed.")
@setting("--public-url", metavar="URL", help="Where browsers reach the console, like https://ledger.example.com.")
@setting("--oidc-issuer", metavar="URL", help="An OpenID provider for signing in to the console.")
@setting("--oidc-client-id", help="This ledger's client id at that provider.")
@setting("--oidc-client-secret", help="The client's secret, unless it is a public client.")
@setting(
    "--oidc-enrol-domains",
    metavar="DOMAINS",
    help="Let anyone with a verified address at one of these, with commas between, sign in and get no role.",
)
@setting("--notices", type=FILE, help="A file of destinations for webhooks, mail and chat messages.")
@setting("--witnesses", type=FILE, help="A tlog-policy file: offer each checkpoint to the witnesses in it.")
@setting("--timestamp-url", metavar="URL", help="An RFC 3161 authority: have it timestamp each checkpoint.")
def serve_command(
    folder: Folder,
    workers: int | None,
    witnesses: Path | None,
    timestamp_url: str | None,
    public_url: str | None,
    oidc_issuer: str | None,
    oidc_client_id: str | None,
    oidc_client_secret: str | None,
    oidc_enrol_domains: str | None,
    notices: Path | None,
    **settings: Any,
) -> None:
    """Run the server. On first start it creates the ledger, its signing key, and an admin token in the data folder."""

    def announce(url: str) -> None:
        say(f"Verdict Ledger is at {url}")
        if folder.admin_token_path.exists():
            say(f"The first admin's token is in {folder.admin_token_path}")

    if oidc_issuer or oidc_client_id or oidc_client_secret or oidc_enrol_domains:
        domains = tuple((oidc_enrol_domains or "").lower().replace(",", " ").split())
        settings["openid"] = OpenID(oidc_issuer or "", oidc_client_id or "", oidc_client_secret, domains)
    settings["destinations"] = _destinations(notices) if notices else ()
    policy = WitnessPolicy(read_text(witnesses), str(witnesses)) if witnesses else None
    settings["observers"] = observers_of(policy, timestamp_url)
    settings["workers"] = workers or default_workers()
    serve(Settings(folder=folder, public_url=public_url and public_url.rstrip("/"), **settings), announce)


@click.command("demo")
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), default="verdict-demo", show_default=True)
@_port
def demo_command(data: Path, port: int) -> None:
    """Run the server on loopback with some months of example runs, a principal for each role, and a witness."""
    folder, secret = Folder(data), secrets.token_urlsafe(16)
    prepare_demo(folder)
    with running_witness(folder) as witness:
        settings = Settings(folder=folder, port=port, log_requests=False, demo_secret=secret, observers=(witness,))
        serve(settings, lambda url: click.echo(what_to_try(folder, url, secret, _command())))


def _destinations(file: Path) -> tuple[Destination, ...]:
    """A mistake in the file stops the server from starting, rather than a notice from arriving."""
    try:
        destinations = read_destinations(read_file(file))
        for destination in destinations:
            open_channel(destination).close()
    except VerdictError as error:
        raise Invalid(str(error), str(file)) from None
    return destinations


def _command() -> str:
    """How to run this very program from another terminal in this folder."""
    found, mine = shutil.which("verdict"), Path(sys.argv[0])
    return "verdict" if found and Path(found).resolve() == mine.resolve() else shlex.quote(sys.argv[0])
