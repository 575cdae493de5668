"""`verdict verify`."""

import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from api.cli.options import FILE, NEW_FILE, Duration, as_json, read_file, read_text, text_or_file, with_folder
from api.cli.terminal import heading, print_json, progress, say, table
from api.operations.verifying import verify_copy, verify_folder
from ledger.domain.times import parse_time
from ledger.errors import Unproven
from ledger.ssh.allowed_signers import read_allowed_signers
from ledger.storage.folder import Folder
from ledger.storage.sqlite import is_sqlite_file
from ledger.tlog.checkpoints import follow_rotations, is_proof
from ledger.tlog.notes import Verifier
from ledger.tlog.witness_policy import WitnessPolicy
from projections.evidence.outcome import NO_MEMORY, Verification
from projections.evidence.outsiders import Outsiders
from projections.evidence.verify_bundle import ProvenBundle, open_proven
from projections.evidence.verify_proof import verify_proof
from projections.evidence.verify_sample import verify_sample
from projections.pages import Progress
from projections.wording import moment
from sheets.errors import Invalid, Unsupported

_MOST_SEEN = 50


@click.command("verify")
@click.argument("evidence", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--key", envvar="VERDICT_KEY", help="The verifier key that you pinned, or a file that holds it.")
@click.option("--checkpoint", type=FILE, help="A checkpoint that you kept: show that history was not rewritten since.")
@click.option("--standby", metavar="URL", help="Verify the ledger in this PostgreSQL database, which may be a standby.")
@click.option("--witnesses", type=FILE, help="A tlog-policy file: its quorum must have cosigned each entry.")
@click.option("--timestamp-roots", type=FILE, help="Certificates, in PEM, of the timestamp authorities that you trust.")
@click.option("--max-delay", type=Duration(), help="How long after its date an entry may first be seen. [default: 1h]")
@click.option("--witnessed-since", metavar="DATE", help="When witnessing began. Earlier entries count from then.")
@click.option("--signers", type=FILE, help="An OpenSSH allowed-signers file: who holds which key, by id or name.")
@click.option("--entry", type=FILE, help="For a proof: its entry, as `verdict log entry` printed it.")
@click.option("--rotations", type=FILE, help="For a proof by a later key: what `verdict log rotations` printed.")
@click.option("--population", type=FILE, help="For a sample: a bundle of all that it was drawn from, to draw again.")
@click.option(
    "--report", type=NEW_FILE, metavar="FILE.html", help="Write the result and each run's replay as one page."
)
@as_json
@with_folder(default=None)
def verify_command(
    folder: Folder | None,
    evidence: Path | None,
    key: str | None,
    checkpoint: Path | None,
    standby: str | None,
    signers: Path | None,
    entry: Path | None,
    rotations: Path | None,
    population: Path | None,
    report: Path | None,
    as_json: bool,
    **believed: Any,
) -> None:
    """Verify EVIDENCE with no server, or with --data a whole ledger: hash every entry, and decide every rule again.

    EVIDENCE is a bundle, a sample's folder, a backup, or a saved proof with its --entry. None of them, nor a
    --standby, needs more of the ledger than --key.

    Exits 0 if everything was checked, 1 if something is wrong, and 3 if nothing wrong was found but something could
    not be checked.
    """
    kind = _kind_of(evidence)
    if (kind == "proof") != bool(entry) or (rotations and not entry):
        raise click.UsageError("a proof needs --entry, and only a proof takes that or --rotations")
    if signers and entry:
        raise click.UsageError("a proof has no signature checked; --signers is for a bundle, a sample or a ledger")
    if population and kind != "sample":
        raise click.UsageError("--population is for a sample's folder")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--report writes a page, so its name must end in .html")
    pinned = Verifier.parse(text_or_file(key)) if key is not None else None
    outsiders = _outsiders(**believed)
    if pinned is None and outsiders and outsiders.policy and len(outsiders.policy.logs) == 1:
        [pinned] = outsiders.policy.logs
    kept = read_text(checkpoint) if checkpoint else None
    allowed = read_allowed_signers(read_text(signers), str(signers)) if signers else None

    def check(advance: Progress, visit: Callable[[ProvenBundle], None]) -> Verification:
        opened = partial(open_proven, pinned=pinned, outsiders=outsiders, signers=allowed)
        if evidence and kind == "bundle":
            with opened(evidence, kept=kept, progress=advance) as proven:
                visit(proven)
                return proven.result
        if evidence and kind == "sample":
            return verify_sample(evidence, lambda path, own: opened(path, kept=own), kept, population, advance, visit)
        if evidence and entry:
            keys = _keys(pinned or _first_key(folder), rotations)
            return verify_proof(read_text(evidence), read_text(entry).rstrip("\n").encode(), keys, kept, outsiders)
        if copy := evidence or standby:
            return verify_copy(copy, pinned or _first_key(folder), kept, advance, outsiders, allowed)
        if folder:
            return verify_folder(folder, pinned, kept, advance, outsiders, allowed)
        raise click.UsageError("name a bundle or other EVIDENCE, or a ledger with --data")

    def finished(visit: Callable[[ProvenBundle], None]) -> Verification | Unproven:
        try:
            with progress("Verifying") as advance:
                return check(advance, visit)
        except Unproven as error:
            return error
        except (Unsupported, MemoryError) as error:
            cause = str(error) if isinstance(error, Unsupported) else NO_MEMORY
            return Verification(subject=str(evidence or "the ledger"), proved=[], unchecked=[cause], on_trust=[])

    if report:
        from api.cli.audit_page import write_page

        result = write_page(report, finished, evidence, pinned, outsiders, allowed)
    else:
        result = finished(lambda _: None)
    if isinstance(result, Unproven):
        if as_json:
            print_json({"result": "failed", "field": result.field, "detail": str(result)})
        raise result
    print_verification(result, as_json=as_json)
    sys.exit(3 if result.unchecked else 0)


def _kind_of(evidence: Path | None) -> Literal["bundle", "sample", "proof", "ledger"]:
    if evidence and evidence.is_dir():
        return "sample"
    if evidence is None or is_sqlite_file(evidence):
        return "ledger"
    with evidence.open("rb") as file:
        return "proof" if is_proof(file.read(64)) else "bundle"


def _keys(pinned: Verifier, rotations: Path | None) -> list[Verifier]:
    """A statement is four lines: two of text, an empty one and its signature."""
    lines = read_text(rotations).splitlines(keepends=True) if rotations else []
    return follow_rotations(pinned, ("".join(lines[start : start + 4]) for start in range(0, len(lines), 4)))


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
        raise click.UsageError("a backup, a proof or a standby needs --key, or --data for the key in that folder")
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
