"""`verdict verify`."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from api.cli.options import FILE, Duration, as_json, read_file, read_text, text_or_file, with_folder
from api.cli.terminal import heading, print_json, progress, say, table
from api.operations.verifying import verify_copy, verify_folder
from ledger.domain.times import parse_time
from ledger.errors import Unproven
from ledger.storage.folder import Folder
from ledger.storage.sqlite import is_sqlite_file
from ledger.tlog.notes import Verifier
from ledger.tlog.witness_policy import WitnessPolicy
from projections.evidence.outcome import NO_MEMORY, Verification
from projections.evidence.outsiders import Outsiders
from projections.evidence.verify_bundle import verify_bundle
from projections.wording import moment
from sheets.errors import Invalid, Unsupported

_MOST_SEEN = 50


@click.command("verify")
@click.argument("bundle", type=FILE, required=False)
@click.option("--key", envvar="VERDICT_KEY", help="The verifier key that you pinned, or a file that holds it.")
@click.option("--checkpoint", type=FILE, help="A checkpoint that you kept: show that history was not rewritten since.")
@click.option("--standby", metavar="URL", help="Verify the ledger in this PostgreSQL database, which may be a standby.")
@click.option("--witnesses", type=FILE, help="A tlog-policy file: its quorum must have cosigned each entry.")
@click.option("--timestamp-roots", type=FILE, help="Certificates, in PEM, of the timestamp authorities that you trust.")
@click.option("--max-delay", type=Duration(), help="How long after its date an entry may first be seen. [default: 1h]")
@click.option("--witnessed-since", metavar="DATE", help="When witnessing began. Earlier entries count from then.")
@as_json
@with_folder(default=None)
def verify_command(
    folder: Folder | None,
    bundle: Path | None,
    key: str | None,
    checkpoint: Path | None,
    standby: str | None,
    as_json: bool,
    **believed: Any,
) -> None:
    """Verify BUNDLE with no server, or with --data a whole ledger: hash every entry, and decide every rule again.

    BUNDLE may be a backup. That, or a --standby, needs only --key.

    Exits 0 if everything was checked, 1 if something is wrong, and 3 if nothing wrong was found but something could
    not be checked.
    """
    pinned = Verifier.parse(text_or_file(key)) if key is not None else None
    outsiders = _outsiders(**believed)
    if pinned is None and outsiders and outsiders.policy and len(outsiders.policy.logs) == 1:
        [pinned] = outsiders.policy.logs
    kept = read_text(checkpoint) if checkpoint else None
    try:
        with progress("Verifying") as advance:
            if bundle and not is_sqlite_file(bundle):
                result = verify_bundle(bundle, pinned, kept, advance, outsiders)
            elif copy := bundle or standby:
                result = verify_copy(copy, pinned or _first_key(folder), kept, advance, outsiders)
            elif folder:
                result = verify_folder(folder, pinned, kept, advance, outsiders)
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


def _outsiders(
    witnesses: Path | None, timestamp_roots: Path | None, max_delay: timedelta | None, witnessed_since: str | None
) -> Outsiders | None:
    if not (witnesses or timestamp_roots):
        if max_delay is not None or witnessed_since is not None:
            raise click.UsageError("dates are checked only with --witnesses or --timestamp-roots")
        return None
    policy, roots = WitnessPolicy(read_text(witnesses), str(witnesses)) if witnesses else None, None
    if policy and not policy.demands_any:
        raise Invalid("its quorum is `none`, so it would prove nothing; name a witness or a group", str(witnesses))
    if timestamp_roots:
        from ledger.tlog.timestamps import TimestampRoots

        roots = TimestampRoots(read_file(timestamp_roots), str(timestamp_roots))
    since = "" if witnessed_since is None else parse_time(witnessed_since, "--witnessed-since", end_of_day=True)
    return Outsiders(policy, roots, timedelta(hours=1) if max_delay is None else max_delay, since)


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
    if result.seen:
        heading("First seen by outsiders")
        rows = (
            (
                one.position,
                one.type,
                one.run,
                moment(one.time),
                moment(one.seen) if one.seen else "never",
                "late" * one.late,
            )
            for one in result.seen[:_MOST_SEEN]
        )
        table(("position", "entry", "run", "dated", "seen", ""), rows, indent=2)
        if more := len(result.seen[_MOST_SEEN:]):
            say(f"and {more:,} more, which --json and --report list", indent=2, dim=True)
