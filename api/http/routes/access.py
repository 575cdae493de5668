"""The access review."""

from typing import Annotated, get_args

import msgspec
from litestar import Router, get

from api.http.call import Bearer, Given, slow
from api.http.parameters import At, AtQuery, NoQuery
from api.http.replies import Streamed, download_reply
from api.service.access import TableFormat, access_at, access_changes, access_or_changes, export_access
from api.service.exports import MEDIA_TYPES
from api.service.queries import Queries
from ledger.domain.access import PEOPLE_READERS
from projections.people.access_review import AccessChanges, AccessReview

_From = Annotated[str, msgspec.Meta(description="Changed at or after")] | None
_To = Annotated[str, msgspec.Meta(description="Changed at or before")] | None


class PeriodQuery(NoQuery, frozen=True, kw_only=True):
    """Two dates or times. Either end may be left open."""

    start: _From = msgspec.field(default=None, name="from")
    end: _To = msgspec.field(default=None, name="to")


class AccessExportQuery(PeriodQuery, frozen=True, kw_only=True):
    """A moment or a period, and in which form."""

    format: TableFormat
    at: At = None


@get("/v1/access", guards=[Bearer(*PEOPLE_READERS)])
@slow
def review_access(queries: Given[Queries], params: Given[AtQuery]) -> AccessReview:
    """Who held which role over what and who granted it, and each credential with when it last wrote."""
    return access_at(queries, params.at)


@get("/v1/access/changes", guards=[Bearer(*PEOPLE_READERS)])
@slow
def list_access_changes(queries: Given[Queries], params: Given[PeriodQuery]) -> AccessChanges:
    """Each change to a role, a credential or a principal's standing."""
    return access_changes(queries, params.start, params.end)


@get(
    "/v1/exports/access",
    guards=[Bearer(*PEOPLE_READERS)],
    gives={MEDIA_TYPES[name]: bytes for name in get_args(TableFormat)},
)
@slow
def export_access_review(queries: Given[Queries], params: Given[AccessExportQuery]) -> Streamed:
    """The access review as a file or, with `from` or `to`, the changes."""
    review = access_or_changes(queries, params.at, params.start, params.end)
    return download_reply(export_access(queries, review, params.format))


router = Router("/", route_handlers=[review_access, list_access_changes, export_access_review], tags=["people"])
