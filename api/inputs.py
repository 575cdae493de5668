"""What people hand in, read alike for the command line and the console."""

from collections.abc import Set
from pathlib import PurePath

from ledger.commands.drafts import File
from sheets.documents import read_document
from sheets.errors import Invalid, VerdictError
from sheets.submission import ENGINE_KINDS


def split_subjects(text: str) -> list[str]:
    """The subjects in a list of one to a line."""
    return [line.strip() for line in text.split("\n") if line.strip()]


def sort_inputs(file: File | None, document: File | None, kinds: Set[str]) -> tuple[bytes | None, File | None]:
    """The JSON of the document, and the tool's report. `kinds` are those of the sheet's rules."""
    report = None
    if file and "reported" in kinds:
        from sheets.readers.reports import recognise

        if document or not kinds & ENGINE_KINDS or recognise(file.data):
            report, file = File(PurePath(file.name).name, file.data), None
    if file and document:
        raise Invalid("this sheet has no reported rules, so it takes one file and no separate document", "document")
    source = file or document
    if source is None:
        return None, report
    try:
        return read_document(source.data, source.name), report
    except VerdictError as error:
        raise type(error)(error.cause, error.field or source.name) from None
