"""Exports and audit tests, with who may ask for them. These block, so call them in a thread.

A refusal is raised by the call itself, never by its chunks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args
from urllib.parse import urlencode

from api.service.queries import Queries
from ledger.domain.access import PEOPLE_READERS
from ledger.tlog.notes import to_base64
from projections.exports.exceptions import Exceptions
from projections.exports.extract import Extract
from projections.exports.lines import write_csv, write_jsonl
from projections.exports.oscal import write_oscal
from projections.exports.sampling import Sample, draw_sample
from projections.exports.workbook import write_xlsx
from projections.summary import RunFilter
from sheets.errors import Invalid

RunsFormat = Literal["csv", "xlsx", "jsonl", "oscal", "bundle"]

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
    queries: Queries,
    chosen: RunFilter,
    format: str,
    at: str | None = None,
    since: int | None = None,
    *,
    whole_log: bool = False,
) -> Download:
    """The chosen runs as csv, xlsx, jsonl, oscal or a bundle."""
    _check(format, get_args(RunsFormat), since)
    if format == "bundle":
        return Download("runs.zip", MEDIA_TYPES[format], queries.period_bundle(chosen, since, at, whole_log=whole_log))
    if whole_log:
        raise Invalid("is only for a bundle", "whole_log")
    extract = _extract(queries, chosen, at)
    if format == "xlsx":
        chunks = write_xlsx(_exceptions(queries, extract))
    else:
        chunks = {"csv": write_csv, "jsonl": write_jsonl, "oscal": write_oscal}[format](extract)
    filename = f"runs-at-{extract.view.position}.{'oscal.json' if format == 'oscal' else format}"
    return Download(filename, MEDIA_TYPES[format], chunks, _headers(extract))


def export_run(queries: Queries, run_id: str, format: str, since: int | None = None) -> Download:
    """One run as a bundle or a pdf."""
    _check(format, ("bundle", "pdf"), since)
    if format == "bundle":
        return Download(f"run-{run_id}.zip", MEDIA_TYPES[format], queries.run_bundle(run_id, since))
    # Typst is large, and most servers never print.
    from projections.exports.pdf import write_pdf

    return Download(f"run-{run_id}.pdf", MEDIA_TYPES[format], iter([write_pdf(queries.view, queries.run(run_id))]))


def export_exceptions(queries: Queries, chosen: RunFilter, at: str | None = None) -> Download:
    """The exceptions report of the chosen runs, as JSON."""
    extract = _extract(queries, chosen, at)
    chunks = _exceptions(queries, extract).write_json()
    return Download(f"exceptions-at-{extract.view.position}.json", "application/json", chunks, _headers(extract))


def sample_runs(queries: Queries, chosen: RunFilter, seed: str, size: int, at: str | None = None) -> Sample:
    """A reproducible sample of the chosen runs."""
    return draw_sample(_extract(queries, chosen, at), seed, size)


def _check(format: str, formats: tuple[str, ...], since: int | None) -> None:
    if format not in formats:
        raise Invalid(f"must be one of {', '.join(formats)}", "format")
    if since is not None and format != "bundle":
        raise Invalid("asks for a consistency proof, which only a bundle carries", "since")


def _extract(queries: Queries, chosen: RunFilter, at: str | None) -> Extract:
    allowed = queries.allowed(chosen)
    return Extract.of(queries.long_view(at), allowed)


def _exceptions(queries: Queries, extract: Extract) -> Exceptions:
    return Exceptions(extract, with_names=bool(queries.principal.scope(*PEOPLE_READERS)))


def _headers(extract: Extract) -> tuple[tuple[bytes, bytes], ...]:
    return (
        (b"x-export-rows", b"%d" % extract.rows),
        (b"x-export-filter", (urlencode(extract.chosen.parameters()) or "all runs").encode()),
        (b"x-export-position", b"%d" % extract.view.position),
        (b"x-export-checkpoint", to_base64(extract.checkpoint.note.encode()).encode()),
    )
