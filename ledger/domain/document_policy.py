"""What must hold of a submission's documents."""

from ledger.domain.events import RunSubmitted
from sheets.errors import Invalid
from sheets.readers.documents.names import check_names, format_of, parts_of
from sheets.readers.names import reader_name
from sheets.scoring_versions import scoring_version


def document_parts(submitted: RunSubmitted) -> list[str]:
    """The parts that hold documents."""
    return [part for part in submitted.content or () if part.startswith("document") and not part.endswith(".name")]


def check_documents(submitted: RunSubmitted) -> None:
    """Raise unless each stored document has a reader of the run's scoring version, and each reader its document."""
    readers, scoring = submitted.documents or {}, scoring_version(submitted.scoring_version)
    found = set(document_parts(submitted))
    if not readers and found <= {"document"}:
        return
    for reader in readers.values():
        if reader != reader_name(format_of(reader), scoring):
            raise Invalid(f"{reader} does not read for scoring version {scoring.number}", "documents")
    check_names(readers)
    expected = set(parts_of(readers).values())
    if scoring.reads_documents and not expected <= found <= expected | {"document"}:
        raise Invalid("are not the documents that the run stores", "documents")
