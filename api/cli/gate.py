"""What `check`, `submit` and `add` share: reading the user's files, and exiting by the result."""

import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from api.cli.folders import FILE_OR_FOLDER, read_paths
from api.cli.markdown import report_lines, write_summary
from api.cli.options import FILE, NEW_FILE, Command, read_file, read_text
from api.cli.terminal import inert
from api.inputs import sort_inputs, split_subjects
from ledger.commands.drafts import File
from ledger.domain.subjects import portable
from ledger.errors import NotFound
from projections.report import Report
from projections.wording import plural
from sheets.errors import Invalid
from sheets.readers.documents.names import UNNAMED

if TYPE_CHECKING:
    from api.client import Client
    from projections.analysis.comparison import Comparison

FAIL_ON = {
    "any": "a flag or an undecided rule",
    "flag": "a flag",
    "high": "a high flag",
    "new": "a flag, occurrence, tier or size of miss that the target's last approved run did not have",
    "never": "nothing",
}

subjects_option = click.option("--subjects", type=FILE, help="A file that lists what was scanned, one to a line.")
document_option = click.option(
    "--document",
    "documents",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A document, which rules read as NAME; may repeat. Without a name, the document beside tools' reports.",
)
tool_exit_option = click.option(
    "--tool-exit",
    type=click.IntRange(-(2**31), 2**32 - 1),
    metavar="CODE",
    help="The tool's exit code. One that its report does not account for makes the run incomplete.",
)
files_argument = partial(click.argument, "files", nargs=-1, type=FILE_OR_FOLDER)
summary_option = click.option("--summary", type=NEW_FILE, help="Also write Markdown, for a job or a pull request.")
all_option = click.option("--all", "everything", is_flag=True, help="List every finding, not only the first 50.")


def fail_on_option(*levels: str) -> Callable[[Command], Command]:
    """The option that relaxes the exit code."""
    meanings = "; ".join(f"{level}: {FAIL_ON[level]}" for level in levels)
    always = "All but never also fail a run that is incomplete or blocked, or assessed nothing."
    return click.option(
        "--fail-on", type=click.Choice(levels), default="any", help=f"What exits 1. {meanings}. {always}"
    )


def read_inputs(paths: Sequence[Path], documents: Sequence[str], kinds: set[str]) -> tuple[dict[str, File], list[File]]:
    """The documents by name, and the tools' reports. `kinds` are those of the sheet's rules."""
    return sort_inputs(read_paths(paths), list(map(_named_file, documents)), kinds)


def _named_file(option: str) -> tuple[str, File]:
    name, _, rest = option.partition("=")
    if not rest or Path(option).is_file():
        name, rest = UNNAMED, option
    path = FILE.convert(rest, None, None)
    return name, File(path.name, read_file(path))


def read_subjects(path: Path | None) -> dict[str, Any]:
    """The `subjects` field of a request, if a list was given."""
    if path is None:
        return {}
    subjects = split_subjects(read_text(path))
    if not subjects:
        raise Invalid("it lists no subjects, so nothing was scanned", str(path))
    return {"subjects": subjects}


def leave(report: Report, fail_on: str, summary: Path | None, client: "Client | None" = None) -> NoReturn:
    """Write the summary, and exit by whether a run gets through the gate. A flag that is accepted does."""
    if summary:
        write_summary(summary, report_lines(report))
    if fail_on == "never":
        sys.exit(0)
    if flaw := _flaw(report):
        click.echo(f"\nThe gate fails, because {flaw}.", err=True)
        sys.exit(1)
    flags = {(finding.rule, finding.subject): finding.tier for finding in report.findings if not finding.accepted}
    if fail_on == "new" and client:
        sys.exit(1 if _has_new_flags(client, report, flags) else 0)
    waived = len(flags) < len(report.findings) or any(change.waiver for change in report.corrections)
    if waived and client and report.target:
        with suppress(NotFound):
            _stop_if_cut_off(client.compare(None, report.id, at=report.position, baseline="approved"))
    failing = {"any": flags or report.rules.undecided, "high": "high" in flags.values()}
    sys.exit(1 if failing.get(fail_on, flags) else 0)


def _flaw(report: Report) -> str | None:
    """Why the absence of flags would prove nothing."""
    if report.blocked or report.incomplete:
        return "the run was blocked" if report.blocked else "the run is incomplete"
    return None if report.readiness.coverage else "nothing was assessed"


def _stop_if_cut_off(comparison: "Comparison") -> None:
    """A failure that is let through must not hide the tests after it, as it does under `pytest -x`."""
    if missing := comparison.cut_off:
        click.echo(
            f"\nThe gate fails, because a test failed and {plural(len(missing), 'test')} of the approved run "
            f"{comparison.before} did not run. Let the runner go on after a failure; if they were removed on purpose, "
            "have this run approved.",
            err=True,
        )
        for pair in missing[:50]:
            click.echo(inert(f"  {pair.rule} {pair.subject}"), err=True)
        sys.exit(1)


def _has_new_flags(client: "Client", report: Report, flags: Collection[tuple[str, str]]) -> bool:
    if not report.target:
        raise Invalid("new needs a run with a target, to find the last approved run of that target", "--fail-on")
    try:
        comparison = client.compare(None, report.id, at=report.position, baseline="approved")
    except NotFound as error:
        click.echo(f"\n{inert(error.cause.capitalize())}, so every flag is new.", err=True)
        return bool(flags)
    _stop_if_cut_off(comparison)
    # That run was approved with its waivers, so a flag is no longer known once its waiver has ended.
    before = client.run(comparison.before).findings if flags else []
    lapsed = {(found.rule, portable(found.subject)) for found in before if found.waiver and not found.accepted}
    compared = {(pair.rule, pair.subject) for pair in comparison.new}
    new = [pair for pair in flags if pair in compared or (pair[0], portable(pair[1])) in lapsed]
    click.echo(f"\n{plural(len(new), 'new flag')} since the approved run {comparison.before}", err=True)
    for rule, subject in new[:50]:
        click.echo(inert(f"  {rule} {subject}"), err=True)
    return bool(new)
