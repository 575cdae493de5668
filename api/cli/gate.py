"""What `check` and `submit` share: reading the user's file, and exiting by the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from api.cli.options import FILE, Command, read_file, read_text
from api.inputs import sort_inputs, split_subjects
from ledger.commands.drafts import File
from projections.report import Report
from sheets.errors import Invalid

FAIL_ON = {
    "any": "a flag or an undecided rule",
    "flag": "a flag",
    "high": "a high flag",
    "new": "a flag that the run before did not have",
    "never": "nothing",
}

subjects_option = click.option("--subjects", type=FILE, help="A file that lists what was scanned, one to a line.")
document_option = click.option("--document", type=FILE, help="The document, when FILE is a tool's report.")
all_option = click.option("--all", "everything", is_flag=True, help="List every finding, not only the first 50.")


def fail_on_option(*levels: str) -> Callable[[Command], Command]:
    """The option that relaxes the exit code."""
    meanings = "; ".join(f"{level}: {FAIL_ON[level]}" for level in levels)
    return click.option("--fail-on", type=click.Choice(levels), default="any", help=f"What exits 1. {meanings}.")


def read_inputs(file: Path | None, document: Path | None, kinds: set[str]) -> tuple[bytes | None, File | None]:
    """The JSON of the document, and the tool's report. `kinds` are those of the sheet's rules."""
    main, beside = (File(str(path), read_file(path)) if path else None for path in (file, document))
    return sort_inputs(main, beside, kinds)


def read_subjects(path: Path | None) -> dict[str, Any]:
    """The `subjects` field of a request, if a list was given."""
    if path is None:
        return {}
    subjects = split_subjects(read_text(path))
    if not subjects:
        raise Invalid("it lists no subjects, so nothing was scanned", str(path))
    return {"subjects": subjects}


def holds(report: Report, fail_on: str) -> bool:
    """Whether a run gets through the gate."""
    if fail_on == "any":
        return not report.findings and not report.rules.undecided
    return fail_on == "never" or not (report.risk_breakdown["high"] if fail_on == "high" else report.findings)
