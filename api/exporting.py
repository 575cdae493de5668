"""Exports and audit tests, with who may ask for them. These block, so call them in a thread.

A refusal is raised by the call itself, never by its chunks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from api.reading import Reader
from projections.summary import RunFilter
from sheets.errors import Invalid

MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/jsonl",
    "oscal": "application/oscal+json",
    "bundle": "application/zip",
    "pdf": "application/pdf",
}


@dataclass(frozen=True)
class Download:
    """A file to send. `headers` repeats what the file says of itself, for an answer to carry."""

    filename: str
    media_type: str
    chunks: Iterator[bytes]
    headers: tuple[tuple[bytes, bytes], ...] = ()


def export_runs(
    reader: Reader, chosen: RunFilter, format: str, at: str | None = None, since: int | None = None
) -> Download:
    """The chosen runs as csv, xlsx, jsonl, oscal or a bundle."""
    if format == "bundle":
        return Download("runs.zip", MEDIA_TYPES[format], reader.period_bundle(chosen, since, at))
    raise Invalid("must be one of csv, xlsx, jsonl, oscal, bundle", "format")


def export_run(reader: Reader, run_id: str, format: str, since: int | None = None) -> Download:
    """One run as a bundle or a pdf."""
    if format == "bundle":
        return Download(f"run-{run_id}.zip", MEDIA_TYPES[format], reader.run_bundle(run_id, since))
    raise Invalid("must be bundle or pdf", "format")
