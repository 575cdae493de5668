"""The access review, with who may ask for it. These block, so call them in a thread."""

from typing import Literal

from api.service.exports import MEDIA_TYPES, Download
from api.service.queries import Queries
from ledger.domain.access import PEOPLE_READERS
from projections.exports.access import write_access_csv, write_access_xlsx
from projections.people.access_review import AccessChanges, AccessReview, review_access, review_changes
from sheets.errors import Invalid

TableFormat = Literal["csv", "xlsx"]


def access_at(queries: Queries, at: str | None) -> AccessReview:
    """Who held what, as far as it concerns the reader's sheets."""
    return review_access(queries.acting_as(*PEOPLE_READERS).view, at)


def access_changes(queries: Queries, start: str | None, end: str | None) -> AccessChanges:
    """How that changed in a period."""
    return review_changes(queries.acting_as(*PEOPLE_READERS).view, start, end)


def access_or_changes(
    queries: Queries, at: str | None, start: str | None, end: str | None
) -> AccessReview | AccessChanges:
    """The changes if a period is named, and otherwise the review."""
    if not (start or end):
        return access_at(queries, at)
    if at:
        raise Invalid("give either a moment, or a period with from and to", "at")
    return access_changes(queries, start, end)


def export_access(queries: Queries, review: AccessReview | AccessChanges, format: TableFormat) -> Download:
    """Either of them as a file."""
    name = f"access-{'at' if isinstance(review, AccessReview) else 'changes-to'}-{review.position}.{format}"
    if format == "csv":
        return Download(name, MEDIA_TYPES[format], write_access_csv(review))
    checkpoint = queries.view.checkpoint_at(max(review.position, 1))
    return Download(name, MEDIA_TYPES[format], write_access_xlsx(review, checkpoint))
