"""What people hand in, read alike for the command line and the console."""

from collections.abc import Sequence, Set

from ledger.commands.drafts import File
from sheets.documents import read_document
from sheets.errors import Invalid, VerdictError, quoted
from sheets.submission import ENGINE_KINDS


def split_subjects(text: str) -> list[str]:
    """The subjects in a list of one to a line."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def sort_inputs(files: Sequence[File], document: File | None, kinds: Set[str]) -> tuple[bytes | None, list[File]]:
    """The JSON of the document, and the tools' reports. `kinds` are those of the sheet's rules."""
    reports: list[File] = []
    others = [document] if document else []
    for file in files:
        is_report = "reported" in kinds and (document or not kinds & ENGINE_KINDS or _is_report(file))
        (reports if is_report else others).append(file)
    if others[1:] and "reported" in kinds:
        names = f"{quoted(others[0].name)} and {quoted(others[1].name)}"
        raise Invalid(f"{names} are no tool's report, and a run takes one document", "file")
    if others[1:]:
        raise Invalid("this sheet has no reported rules, so it takes one file and no separate document", "document")
    if not others:
        return None, reports
    [source] = others
    try:
        return read_document(source.data, source.name), reports
    except VerdictError as error:
        raise type(error)(error.cause, error.field or source.name) from None


def _is_report(file: File) -> bool:
    from sheets.readers.reports import recognise

    return recognise(file.data) is not None
