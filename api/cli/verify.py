"""`verdict verify`."""

import sys
from pathlib import Path

import click

from api.cli.options import FILE, as_json, read_text, text_or_file, with_folder
from api.cli.terminal import heading, print_json, progress, say
from api.operations.verifying import verify_copy, verify_folder
from ledger.errors import Unproven
from ledger.storage.folder import Folder
from ledger.storage.sqlite import is_sqlite_file
from ledger.tlog.notes import Verifier
from projections.evidence.outcome import NO_MEMORY, Verification
from projections.evidence.verify_bundle import verify_bundle
from sheets.errors import Unsupported


@click.command("verify")
@click.argument("bundle", type=FILE, required=False)
@click.option("--key", envvar="VERDICT_KEY", help="The verifier key that you pinned, or a file that holds it.")
@click.option("--checkpoint", type=FILE, help="A checkpoint that you kept: show that history was not rewritten since.")
@click.option("--standby", metavar="URL", help="Verify the ledger in this PostgreSQL database, which may be a standby.")
@as_json
@with_folder(default=None)
def verify_command(
    folder: Folder | None,
    bundle: Path | None,
    key: str | None,
    checkpoint: Path | None,
    standby: str | None,
    as_json: bool,
) -> None:
    """Verify BUNDLE with no server, or with --data a whole ledger: hash every entry, and decide every rule again.

    BUNDLE may be a backup. That, or a --standby, needs only --key.

    Exits 0 if everything was checked, 1 if something is wrong, and 3 if nothing wrong was found but something could
    not be checked.
    """
    pinned = Verifier.parse(text_or_file(key)) if key is not None else None
    kept = read_text(checkpoint) if checkpoint else None
    try:
        with progress("Verifying") as advance:
            if bundle and not is_sqlite_file(bundle):
                result = verify_bundle(bundle, pinned, kept, advance)
            elif copy := bundle or standby:
                result = verify_copy(copy, pinned or _first_key(folder), kept, advance)
            elif folder:
                result = verify_folder(folder, pinned, kept, advance)
            else:
                raise click.UsageError("name a BUNDLE, or a ledger with --data")
    except Unproven as error:
        if as_json:
            print_json({"result": "failed", "field": error.field, "detail": str(error)})
        raise
    except (Unsupported, MemoryError) as error:
        cause = str(error) if isinstance(error, Unsupported) else NO_MEMORY
        result = Verification(subject=str(bundle or "the ledger"), proved=[], unchecked=[cause], on_trust=[])
    print_verification(result, as_json=as_json)
    sys.exit(3 if result.unchecked else 0)


def _first_key(folder: Folder | None) -> Verifier:
    if folder is None:
        raise click.UsageError("a backup or a standby needs --key, or --data for the key in that folder")
    return folder.keyring().first.verifier


def print_verification(result: Verification, *, as_json: bool = False) -> None:
    """What was proved, what was not checked, and what rests on the operator's word."""
    if as_json:
        fields = {name: getattr(result, name) for name in result.__struct_fields__}
        print_json({"result": "incomplete" if result.unchecked else "verified"} | fields)
        return
    if result.unchecked:
        say(f"NOT FULLY CHECKED, though nothing wrong was found: {result.subject}", bold=True, colour="yellow")
    else:
        say(f"VERIFIED: {result.subject}", bold=True, colour="green")
    for title, lines in {
        "Not checked": result.unchecked,
        "Proved": result.proved,
        "On the operator's word": result.on_trust,
    }.items():
        if lines:
            heading(title)
            for line in lines:
                say(f"- {line}", indent=2)
