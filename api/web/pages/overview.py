"""The front page: the sign-in form, or the state of the whole ledger."""

from datetime import date, timedelta

from litestar import Router, get

from api.http.call import Given
from api.service.queries import Queries
from api.web.charts import verdict_mix
from api.web.rendering import Page
from api.web.routing import drawn
from api.web.visit import Visit
from ledger.domain.access import REVIEWERS, RUN_READERS
from ledger.domain.times import date_of
from ledger.errors import Forbidden
from projections.summary import RunFilter
from sheets.errors import Invalid, VerdictError

_SPANS = (30, 90, 180, 365)


@get("/")
@drawn
def front(visit: Given[Visit]) -> Page:
    """Those whose roles do not reach the overview get a page that says what they can do."""
    return _overview(visit.queries, visit) if visit.queries else Page("sign_in")


def _overview(queries: Queries, visit: Visit) -> Page:
    span, today = visit.number("days", 180), date.fromisoformat(date_of(visit.node.ledger.now()))
    if span not in _SPANS:
        raise Invalid(f"must be one of {', '.join(map(str, _SPANS))}", "days")
    since = (today - timedelta(span - 1)).isoformat()
    try:
        figures = queries.overview(since)
    except Forbidden:
        return Page("welcome")
    # The figures leave out the sheets under which a reader only submits, so the lists behind them must too.
    scope = queries.principal.scope(*REVIEWERS)
    sheets = None if scope == queries.principal.scope(*RUN_READERS) else scope
    return Page(
        "overview",
        sheets=sheets,
        span=span,
        spans=_SPANS,
        since=since,
        figures=figures,
        mix=verdict_mix(figures.days, today, span),
        waiting=queries.runs(RunFilter(sheet=sheets, review="awaiting"), 5).items,
        head=queries.view.head,
        refusal=_write_refusal(visit),
    )


def _write_refusal(visit: Visit) -> str | None:
    try:
        visit.node.check_ready()
    except VerdictError as error:
        return error.cause
    return None


router = Router("/", route_handlers=[front])
