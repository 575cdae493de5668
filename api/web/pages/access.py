"""The access review."""

from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Streamed, download_reply, problem_of
from api.http.requests import convert
from api.service.access import TableFormat, access_or_changes, export_access
from api.service.queries import Queries
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, drawn
from api.web.visit import Visit
from ledger.domain.access import PEOPLE_READERS
from projections.people.access_review import AccessChanges, AccessReview
from sheets.errors import Invalid


@get("/access", guards=[SignedIn(*PEOPLE_READERS)])
@drawn
def access_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Access at a moment, or its changes in a period. A date that cannot be read is shown with its fault."""
    try:
        review = _asked(queries, visit)
    except Invalid as error:
        visit.problem = problem_of(error)
        return Page("access", review=None, lists={})
    names = ("roles", "credentials") if isinstance(review, AccessReview) else ("changes",)
    return Page("access", review=review, lists={name: paged(visit, getattr(review, name), name) for name in names})


@get("/access/{format:str}", guards=[SignedIn(*PEOPLE_READERS)])
@drawn
def download_access(queries: Given[Queries], visit: Given[Visit], format: FromPath[str]) -> Streamed:
    """The same as a file."""
    chosen = convert({"format": format}, dict[str, TableFormat])["format"]
    return download_reply(export_access(queries, _asked(queries, visit), chosen))


def _asked(queries: Queries, visit: Visit) -> AccessReview | AccessChanges:
    return access_or_changes(queries, *map(visit.query.get, ("at", "from", "to")))


router = Router("/", route_handlers=[access_page, download_access])
