"""`verdict witness`."""

import signal
from pathlib import Path

import click

from api.cli.options import text_or_file
from api.cli.terminal import say
from api.server import address_of, listen
from api.witnessing.witness import Witness
from api.witnessing.witness_app import witness_server
from ledger.tlog.notes import Verifier


@click.command("witness")
@click.option(
    "--key", "keys", multiple=True, required=True, help="A ledger's pinned key, or its file. Repeat for more."
)
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), default="witness-data", show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65_535), default=8001, show_default=True, help="0 takes any free port.")
@click.option("--name", help="The witness's name, fixed at first start, like audit.example.com/witness.")
@click.option("--origin", help="The log's name in its checkpoints, if that is not the name of its key.")
@click.option("--accept-restore", is_flag=True, help="Give up the history cosigned so far for this log, and exit.")
def witness_command(
    keys: tuple[str, ...], data: Path, host: str, port: int, name: str | None, origin: str | None, accept_restore: bool
) -> None:
    """Run a witness: it cosigns a ledger's checkpoint, with the time, only if that extends the last one it cosigned.

    On first start it creates its own key in --data, where it also keeps the evidence of a fork.
    """
    logs = {origin or key.name: key for key in (Verifier.parse(text_or_file(text)) for text in keys)}
    if len(keys) > 1 and (origin or accept_restore):
        raise click.UsageError("--origin and --accept-restore are about one log, so they take one --key")
    if len(logs) < len(keys):
        raise click.UsageError("give one --key for each log; the witness follows its rotations")
    witness = Witness(data, logs, name)
    if accept_restore:
        kept = witness.accept_restore(*logs)
        say(f"The history so far is given up, and kept in {kept}" if kept else "Nothing was cosigned yet.")
        return
    with listen(host, port) as listener:
        url = address_of(listener, host)
        say(f"The witness is at {url}")
        say(f"Its verifier key is {witness.key}")
        for log in logs:
            say(f"What it has cosigned of {log} is in {witness.folder_of(log)}")
        say("A policy file, with the address at which the ledger reaches it:")
        say(f"witness {witness.key.name} {witness.key} {url}", indent=2)
        say(f"quorum {witness.key.name}", indent=2)
        # uvicorn raises the signal again once it has stopped.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: None)
        witness_server(witness).run([listener])
