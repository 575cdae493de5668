"""The inbox, with who may ask for it."""

from api.service.queries import Queries
from ledger.domain.access import RUN_READERS
from projections.reviewing.inbox import Inbox, inbox
from projections.summary import RunFilter


def waiting_for_me(queries: Queries, chosen: RunFilter, limit: int, before: int | None = None) -> Inbox:
    """A page of the runs on which the reader has the next move. This blocks."""
    view = queries.acting_as(*RUN_READERS).view
    return inbox(view, queries.principal, queries.allowed(chosen), limit, before)
