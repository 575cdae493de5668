"""A run's stored files by the name of their part, and why its reports are not whole."""

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.events import Event, ReportAdded, RunSubmitted
from ledger.domain.run import Run
from sheets.outcomes import GAP_CAUSES
from sheets.readers.documents.names import parts_of

_WORDS = ("blocked", "incomplete")
_TOLD_GAPS = 10


def stored_files(run: Run) -> dict[str, tuple[Event, str]]:
    """The event that holds each file, and its part there. Reports are `file`, `file.2` and so on."""
    files: dict[str, tuple[Event, str]] = {part: (run.submitted, part) for part in _files_of(run.submitted)}
    for number, event in enumerate(run.reports, 1):
        if type(event) is ReportAdded:
            for part in _files_of(event):
                files[part if number == 1 and part not in files else f"{part}.{number}"] = event, part
    return files


def read_as(submitted: RunSubmitted, part: str) -> tuple[str | None, str | None]:
    """The name and the reader of the document in a part, if it came as a file."""
    for name, reader in (submitted.documents or {}).items():
        if parts_of(submitted.documents or ())[name] == part:
            return name or None, reader
    return None, None


def label_slots(run: Run) -> list[int]:
    """The names of the files, and the words on why the run was blocked or is incomplete."""
    events: list[Event] = [run.submitted, *(event for event in run.reports if event is not run.submitted)]
    return [
        slot
        for event in events
        for name, slot in content.slots(event).items()
        if name in _WORDS or name.endswith(".name")
    ]


def why_incomplete(run: Run, bodies: Bodies) -> str | None:
    """Each cause with its file and the tool's own message. Only the causes outlast an erasure."""
    if not run.incomplete:
        return None
    told = []
    for event in run.reports:
        if event.incomplete:
            name = content.text(bodies, event, "file.name") if run.reports[1:2] else None
            said = content.text(bodies, event, "incomplete")
            told.append(f"{name + ': ' if name else ''}{GAP_CAUSES[event.incomplete]}{f' ({said})' if said else ''}")
    more = [f"and {len(told) - _TOLD_GAPS:,} more"] if told[_TOLD_GAPS:] else []
    return "; ".join(told[:_TOLD_GAPS] + more)


def _files_of(event: Event) -> list[str]:
    return [part for part in event.content or () if part not in _WORDS and not part.endswith(".name")]
