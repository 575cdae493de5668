"""The inbox, with who may ask for it."""

from api.service.queries import Queries
from ledger.domain.access import RUN_READERS
from projections.inbox import inbox
from projections.index.listing import RunPage
from projections.summary import RunFilter


def waiting_for_me(
    queries: Queries, chosen: RunFilter, limit: int, before: int | None = None, at: str | None = None
) -> RunPage:
    """A page of the runs on which the reader has the next move. This blocks."""
    view = queries.acting_as(*RUN_READERS).view.as_of(at)
    return inbox(view, queries.principal, queries.allowed(chosen), limit, before)
