"""The operator's commands, which need the database and no server."""

from contextlib import closing

import click

from api.cli.options import needs_reason, with_folder
from api.cli.terminal import progress, say
from api.opening import open_ledger
from ledger.commands import operator
from ledger.commands.people import new_secret
from ledger.folder import Folder
from projections.index.rebuild import rebuild
from projections.wording import plural


@click.command("rebuild")
@with_folder()
def rebuild_command(folder: Folder) -> None:
    """Build the run index again from events. Servers go on serving, and switch to it in one commit."""
    with closing(open_ledger(folder)) as ledger, progress("Rebuilding") as advance:
        runs = rebuild(ledger, advance)
    say(f"Rebuilt the index of {plural(runs, 'run')}; it is in use now.")


@click.command("rotate-key")
@click.option("--prepare", is_flag=True, help="Only add the next key to the key file, to hand to every node first.")
@with_folder()
def rotate_key_command(folder: Folder, prepare: bool) -> None:
    """Hand over to a new signing key, in an event that the old key signs.

    Nodes that share the key file pick it up at once. Where each has a copy, or a read-only secret, use --prepare on
    a copy, give that copy to every node, and then run this again without it.
    """
    with closing(open_ledger(folder)) as ledger:
        new = ledger.keyring.spare(ledger.view().registry.keys)
        if prepare:
            say(f"The next key waits in {folder.key_path}. Give that file to every node, then run rotate-key.")
        else:
            done = ledger.execute(operator.rotate_key(ledger.keyring, new))
            say(f"Rotated at position {done.event.position:,}. A key that was pinned before leads to this one:")
    say(str(new.verifier), bold=True)
    say(f"Save a new copy of {folder.key_path}: backups do not hold it.")


@click.command("record-restore")
@needs_reason
@with_folder()
def record_restore_command(folder: Folder, reason: str) -> None:
    """Record that the history under the guard's checkpoint is given up, so that writes resume.

    Run it only when no copy of the later events is left. The event holds the abandoned checkpoint for good.
    """
    with closing(open_ledger(folder)) as ledger:
        how, position = operator.record_restore(ledger, reason)
    say(f"Recorded at position {position:,} that the log {how}. Writes resume.")
    say("Tell those who keep checkpoints: a monitor that saw the lost events will say so until it starts afresh.")


@click.command("recover-admin")
@click.option("--name", default="Recovered administrator", show_default=True, help="The new principal's name.")
@with_folder()
def recover_admin_command(folder: Folder, name: str) -> None:
    """Create a person with the admin role, on the record as the operator's act, and print their token."""
    secret = new_secret()
    with closing(open_ledger(folder)) as ledger:
        done = ledger.execute(operator.recover_admin(name, secret))
    click.echo(f"Recorded at position {done.event.position:,}. The new admin's token is shown only now:", err=True)
    say(secret)
