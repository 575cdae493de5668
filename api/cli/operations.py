"""The operator's commands, which need the database and no server."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from api.cli.options import FILE, NEW_FILE, needs_reason, setting, with_folder
from api.cli.terminal import progress, say
from api.operations.backups import back_up, migrate, restore
from api.service.wiring import open_ledger, start_ledger
from ledger.commands import mending, operator
from ledger.commands.people import new_secret
from ledger.storage.folder import Folder
from ledger.storage.log import Head
from ledger.tlog.checkpoints import parse_checkpoint
from ledger.tlog.notes import to_base64
from projections.index.rebuild import rebuild
from projections.wording import plural

_keep = click.option("--keep", type=NEW_FILE, help="Where the old SQLite ledger goes. By default, beside its folder.")


@click.command("init")
@with_folder()
@setting("--origin", help="The log's name in its checkpoints, fixed for good, like example.com/ledger.")
def init_command(folder: Folder, origin: str | None) -> None:
    """Create whatever is missing of the tables, the key and the first admin, and stop.

    `serve` does the same by itself. Use this as the tables' owner, where servers run under a role that owns nothing.
    """
    with closing(start_ledger(folder, origin=origin)) as ledger:
        view = ledger.view()
        say(f"The ledger is ready, at size {view.head.size:,}. Its verifier key is {view.signer.verifier}")
    say(f"The signing key is in {folder.key_path}")
    if folder.admin_token_path.exists():
        say(f"The first admin's token is in {folder.admin_token_path}")


@click.command("backup")
@click.argument("file", type=NEW_FILE)
@with_folder()
def backup_command(folder: Folder, file: Path) -> None:
    """Copy the ledger as it stands into FILE, a new SQLite file outside the data folder. Servers go on serving."""
    with progress("Copying") as advance:
        head = back_up(folder, file, advance)
    say(f"Backed up {_describe(head)}, to {file}")
    say(f"The signing key is not in it: keep a copy of {folder.key_path} somewhere else.")


@click.command("restore")
@click.argument("file", type=FILE)
@click.option("--replace", is_flag=True, help="Move the data folder's own SQLite ledger out of the way.")
@_keep
@with_folder()
def restore_command(folder: Folder, file: Path, replace: bool, keep: Path | None) -> None:
    """Verify the backup FILE against the signing key, and put it in the data folder or in an empty --database."""
    keep = (keep or _beside(folder, "replaced")) if replace else None
    with progress("Restoring") as advance:
        head, verification = restore(folder, file, keep, advance)
    say(f"Verified and restored {_describe(head)}.")
    for line in verification.unchecked:
        say(f"Not checked: {line}")
    if keep and keep.exists():
        say(f"The ledger that was here is now {keep}. No erasure reaches it, so delete it when you can.")
    with closing(start_ledger(folder)) as ledger:
        kept, how, undone = ledger.guard.read(), ledger.setback(), len(ledger.withdrawals.undone)
    if undone:
        say(f"This undoes {plural(undone, 'revocation, erasure or the like', 'revocations, erasures and the like')}.")
        say("Nothing is served until `verdict record-restore --reason ...` has applied them again.", bold=True)
    if not kept:
        say("This folder has no guard, so only a monitor's kept checkpoint can show whether later events were lost.")
        say(f"Erasures, revocations and key rotations made after {head.time} must be repeated by hand.", bold=True)
    elif how:
        say(f"The log {how}.", colour="yellow")
        say("Writes are refused until you run `verdict record-restore --reason ...`.", colour="yellow")


@click.command("migrate")
@_keep
@with_folder()
def migrate_command(folder: Folder, keep: Path | None) -> None:
    """Move the data folder's SQLite ledger into the empty PostgreSQL --database, with every hash and proof.

    A server that is still running answers 503 from then on: start it again with --database.
    """
    if folder.database_url is None:
        raise click.UsageError("name the PostgreSQL database with --database")
    keep = keep or _beside(folder, "migrated")
    with progress("Migrating") as advance:
        head = migrate(folder, keep, advance)
    say(f"Verified and migrated {_describe(head)}.")
    if keep.exists():
        say(f"The SQLite ledger is now the backup {keep}. No erasure reaches it, so delete it when you can.")
    say(f"Start servers with --data {folder.path} and the same --database.")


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
    say(f"Keep a new copy of {folder.key_path}: backups do not hold it.")


@click.command("record-restore")
@needs_reason
@with_folder()
def record_restore_command(folder: Folder, reason: str) -> None:
    """Record that the history under the guard's checkpoint is given up, so that writes resume.

    Run it only when no copy of the later events is left. The event holds the abandoned checkpoint for good. The
    same commit repeats the revocations, erasures, holds, changes of role and key rotations that the restore undid.
    """
    with closing(open_ledger(folder)) as ledger:
        done = mending.record_restore(ledger, reason)
    say(f"Recorded at position {done.position:,} that the log {done.how}. Writes resume.")
    if done.repeated:
        say(f"Applied {plural(done.repeated, 'undone event')} again.")
    for event, why in done.refused:
        say(f"Not applied again: the {type(event).__name__} of {event.time}: {why}", colour="yellow")
    say("Tell those who keep checkpoints: a monitor that saw the lost events will say so until it starts afresh.")


@click.command("correct-clock")
@needs_reason
@click.option(
    "--from", "first", type=click.IntRange(1), help="The first wrongly dated position, if it is not in the future."
)
@with_folder()
def correct_clock_command(folder: Folder, reason: str, first: int | None) -> None:
    """Record that a wrong clock dated entries in the future, and go on from this machine's time, which must be right.

    Those entries keep their dates. Their runs also count in every period in which they may really have been written.
    """
    with closing(open_ledger(folder)) as ledger:
        event = mending.correct_clock(ledger, reason, first)
    say(f"Recorded that positions {event.first:,} to {event.position - 1:,} were dated ahead, up to {event.until}.")
    say(f"Times go on from {event.time}. Restart any server whose own clock was set back.")
    say("Tokens and sign-in links that were issued meanwhile may last too long: revoke them.")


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


def _describe(head: Head) -> str:
    return f"{plural(head.size, 'event')}, with the root {to_base64(parse_checkpoint(head.checkpoint).root)}"


def _beside(folder: Folder, what: str) -> Path:
    return Path(f"{folder.path.resolve()}-{what}-{datetime.now(UTC):%Y%m%dT%H%M%S}.db")
