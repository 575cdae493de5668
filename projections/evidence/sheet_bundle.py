"""Writing a bundle for some sheets, which holds nothing of any other.

Its completeness rests on the numbers of each sheet's commands. It has them all from the sheet's last submission before
the period up to the checkpoint, and the whole of every run that one of them is in.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby

from ledger.domain.numbering import unpack_serials
from ledger.storage.streams import load_streams
from ledger.view import View
from projections.evidence.bundle import BundleWriter, Span, spans_of
from projections.evidence.grounds import Ids, ids_in, registry_for
from projections.index.listing import each_summary, list_runs
from projections.pages import SHORT_PAGE
from projections.summary import RunFilter, Summary


def sheet_bundle(view: View, chosen: RunFilter, since: int | None = None) -> Iterator[bytes]:
    """A zip for the sheet that the filter names, or those that it is within, with content for the runs it chooses.

    The view must not be narrowed yet, since the head lists the numbers of all sheets.
    """
    given = unpack_serials(view.registry, view.head.serials)
    view = view.within(chosen.slug or chosen.within or "")
    writer, present = BundleWriter(view, since, chosen), view.at(view.head.size)
    before = present.span(chosen.start, chosen.end)[0]
    if chosen.start and before:
        before = writer.sightings.seen_before(chosen.start, before)
    rows = sorted((row.position, row.id) for slug in view.registry.sheets for row in _runs_since(present, slug, before))
    groups = ([run_id for _, run_id in page] for _, page in groupby(rows, lambda row: row[0] // SHORT_PAGE))
    pages = [partial(load_streams, run_ids=run_ids, at=view.head.size) for run_ids in groups]

    spans: list[Span] = []
    ids: Ids = set()
    ends: set[int] = set()
    for page in pages:
        with view.ledger.database.session() as session:
            streams = page(session)
        for events, _ in streams:
            spans += spans_of(events)
            ids |= ids_in(events)
            ends.update([event.end for event in events])
    registered = list(registry_for(view.registry, ids, every_command=True))
    ends.update(event.end for event in registered)
    sighted = chain(writer.sightings.of_entries(ends), writer.sightings.of_all_from(view.head.size))
    serials = {slug: given.get(slug, 0) for slug in view.registry.sheets}
    return writer.write(spans, registered, pages, sighted, serials=serials)


def _runs_since(view: View, slug: str, before: int) -> Iterator[Summary]:
    """A sheet's last run submitted up to a position, and every run that has a command after that one's submission."""
    of_sheet = RunFilter(sheet=slug)
    anchors = list_runs(view, of_sheet, 1, before + 1, pinned=True).items
    first = anchors[0].position if anchors else 0
    return (row for row in each_summary(view, of_sheet) if row.updated >= first)
