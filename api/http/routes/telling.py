"""How people learn what waits for them."""

from litestar import Router, get

from api.http.call import Bearer, Call, Given, quick, slow
from api.http.parameters import PageQuery
from api.schemas import Destinations
from api.service.inbox import waiting_for_me
from api.service.queries import Queries
from ledger.domain.access import PEOPLE_READERS, RUN_READERS, require_on
from projections.reviewing.inbox import Inbox
from sheets.errors import Invalid


@get("/v1/inbox", guards=[Bearer(*RUN_READERS)])
@slow
def get_inbox(queries: Given[Queries], params: Given[PageQuery]) -> Inbox:
    """The runs and versions of sheets that you can still decide on, and the rejected runs that wait for you."""
    if params.at is not None:
        raise Invalid("does not go with an inbox, which is of the present", "at")
    return waiting_for_me(queries, params.chosen(), params.limit, params.cursor)


@get("/v1/notices", guards=[Bearer(*PEOPLE_READERS)])
@quick
def list_destinations(request: Call, queries: Given[Queries]) -> Destinations:
    """How far each destination of notices has come. They are of all sheets, so a scoped role does not do."""
    require_on(queries.principal, None, *PEOPLE_READERS)
    return Destinations(request.node.deliveries.standings())


router = Router("/", route_handlers=[get_inbox, list_destinations], tags=["people"])
