"""A run's documents, as its pages show them."""

from typing import Any

import msgspec

from api.service.queries import Queries
from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.document_policy import document_parts
from ledger.domain.run import Run
from projections.redecide import has_documents, stored_document
from projections.stored_files import read_as
from sheets.decoding import encode_json
from sheets.readers.documents.files import DocumentSource, read_source
from sheets.readers.documents.names import format_of
from sheets.scoring_versions import ScoringVersion

_WORKED_BYTES = 2 * 2**20
"""Larger documents are neither laid out nor decided again for a page. The timeline still shows their working."""
_COSTS = {"xlsx": 10, "yaml": 2}
"""How much more a byte of these takes to read."""


def small_document(queries: Queries, run: Run) -> Any:
    """What the rules read, unless it was erased or is too large for a page."""
    bodies = _bodies(queries, run)
    if not has_documents(run.submitted, bodies) or sum(map(_cost, _sources(run, bodies))) > _WORKED_BYTES:
        return None
    return stored_document(run.sheet, run.submitted, bodies)


def documents_as_text(queries: Queries, run: Run) -> str:
    """Each document as it was written, and a workbook as it was read."""
    sources = _sources(run, _bodies(queries, run))
    texts = (_as_text(source, run.sheet.scoring) for source in sources)
    titles = (f"=== {source.filename} ===\n" if source.filename else "" for source in sources)
    return "\n\n".join(title + text for title, text in zip(titles, texts, strict=True))


def _bodies(queries: Queries, run: Run) -> Bodies:
    parts = document_parts(run.submitted)
    return queries.view.bodies(content.slots_of([run.submitted], *parts)) if parts else {}


def _sources(run: Run, bodies: Bodies) -> list[DocumentSource]:
    sources = []
    for part in document_parts(run.submitted):
        name, reader = read_as(run.submitted, part)
        if data := content.part(bodies, run.submitted, part):
            sources.append(DocumentSource(data, reader or "", name or ""))
    return sources


def _format(source: DocumentSource) -> str:
    return format_of(source.reader) if source.reader else "json"


def _cost(source: DocumentSource) -> int:
    return len(source.data) * _COSTS.get(_format(source), 1)


def _as_text(source: DocumentSource, scoring: ScoringVersion) -> str:
    form, is_small = _format(source), _cost(source) <= _WORKED_BYTES
    if form == "xlsx":
        if not is_small:
            return "This workbook is too large to show. Download it under Files."
        return msgspec.json.format(encode_json(read_source(source, scoring).value["tabs"])).decode()
    text = source.data.decode("utf-8-sig", "replace")
    if form == "json" and text.startswith('"'):
        return msgspec.json.decode(text, type=str)
    return msgspec.json.format(text) if form == "json" and is_small else text
