"""The log's entries as one reader may see them: all, or those that concern the sheets in a scope."""

from collections.abc import Collection, Sequence
from itertools import compress

from ledger.domain.events import (
    REGISTRY_STREAM,
    Event,
    HoldPlaced,
    HoldReleased,
    RunSubmitted,
    TokenRevoked,
    decode_entries,
    decode_entry,
    sheet_named,
)
from ledger.domain.narrowing import concerns
from ledger.domain.scopes import EVERY_SHEET
from ledger.storage.blocks import ENTRIES
from ledger.view import View

Placed = tuple[int, bytes]
"""An entry, after its position."""

_STEP = 2_000


def entries_after(view: View, after: int, limit: int) -> list[Placed]:
    """The first entries in scope that follow a position. Fewer than `limit` means that the view has no more."""
    if view.registry.scope == EVERY_SHEET:
        return list(enumerate(view.entries(after, limit), after + 1))
    found: list[Placed] = []
    while len(found) < limit and after < view.position:
        found += _step(view, after, _STEP)
        after += _STEP
    return found[:limit]


def entries_until(view: View, last: int, limit: int) -> list[Placed]:
    """The last entries in scope up to a position, oldest first."""
    if view.registry.scope == EVERY_SHEET:
        return entries_after(view, max(last - limit, 0), min(limit, last))
    found: list[Placed] = []
    while len(found) < limit and last > 0:
        found[:0] = _step(view, max(last - _STEP, 0), min(_STEP, last))
        last -= _STEP
    return found[-limit:]


def in_scope(view: View, events: Sequence[Event]) -> list[bool]:
    """For each event, whether it exists in the view's scope."""
    registry = view.registry
    if registry.scope == EVERY_SHEET:
        return [True] * len(events)

    def run_of(event: Event) -> str | None:
        """In format 1, a hold names only its run."""
        if isinstance(event, HoldPlaced | HoldReleased) and event.id in registry.holds:
            return registry.holds[event.id].placed.run
        return None if event.stream == REGISTRY_STREAM else event.stream

    def is_of_outsider(event: Event) -> bool:
        subject = registry.tokens[event.id].issued if type(event) is TokenRevoked else event
        return getattr(subject, "principal", None) in registry.outsiders

    runs = list(map(run_of, events))
    sheets: dict[str, str | None] = {event.stream: event.sheet for event in events if type(event) is RunSubmitted}
    sheets |= _sheets_of(view, set(filter(None, runs)) - sheets.keys())
    return [
        sheets.get(run) in registry.sheets if run else concerns(event, registry) and not is_of_outsider(event)
        for event, run in zip(events, runs, strict=True)
    ]


def _step(view: View, after: int, count: int) -> list[Placed]:
    entries = view.entries(after, count)
    return list(compress(enumerate(entries, after + 1), in_scope(view, decode_entries(entries))))


def _sheets_of(view: View, run_ids: Collection[str]) -> dict[str, str | None]:
    if not run_ids:
        return {}
    with view.ledger.database.session() as session:
        rows = session.rows(f"SELECT stream, {ENTRIES} FROM events WHERE stream = ANY(?) AND version = 1", [*run_ids])
    return {run_id: sheet_named(decode_entry(entries.partition(b"\n")[0])) for run_id, entries in rows}
