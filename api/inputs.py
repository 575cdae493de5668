"""What people hand in, sorted alike for the command line and the console."""

from collections.abc import Iterable, Sequence, Set

from ledger.commands.drafts import File
from sheets.errors import Invalid, quoted
from sheets.readers.documents.names import UNNAMED
from sheets.submission import ENGINE_KINDS


def split_subjects(text: str) -> list[str]:
    """The subjects in a list of one to a line."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def by_name(documents: Iterable[tuple[str, File]]) -> dict[str, File]:
    """Documents by name, none of which may replace another."""
    named: dict[str, File] = {}
    for name, file in documents:
        if name in named:
            both = f"{quoted(named[name].name)} and {quoted(file.name)}"
            cause = f"are both called {quoted(name)}" if name else "are both documents, so each needs a name"
            raise Invalid(f"{both} {cause}, as in --document NAME=FILE", "document")
        named[name] = file
    return named


def sort_inputs(
    files: Sequence[File], documents: Sequence[tuple[str, File]], kinds: Set[str]
) -> tuple[dict[str, File], list[File]]:
    """The documents by name, and the tools' reports. `kinds` are those of the sheet's rules."""
    only_reports = not kinds & ENGINE_KINDS or any(name == UNNAMED for name, _ in documents)
    reports, others = list[File](), list(documents)
    for file in files:
        if "reported" in kinds and (only_reports or _is_report(file)):
            reports.append(file)
        else:
            others.append((UNNAMED, file))
    return by_name(others), reports


def _is_report(file: File) -> bool:
    from sheets.readers.documents.files import is_report
    from sheets.readers.reports import naming

    with naming(file.name):
        return is_report(file.data)
