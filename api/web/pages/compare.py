"""Two runs side by side, and a target's trend."""

from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Reply, problem_of
from api.service.queries import Queries
from api.web.charts import trend
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, drawn
from api.web.visit import Visit, url
from ledger.domain.access import RUN_READERS
from ledger.errors import NotFound
from projections.analysis.comparison import REVERSED
from projections.analysis.history import Baseline, deltas
from projections.summary import RunFilter, summarise
from sheets.errors import Invalid

_LISTS = ("new", "unverified", "persisting", "resolved", "no_longer_reported", "lifted", "entered", "left")
_TREND_RUNS = 60


@get("/compare", guards=[SignedIn(*RUN_READERS)])
@drawn
def compare_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Without `before`, a run is set against the one before it of the same sheet and target."""
    before, after = (visit.query.get(side, "").strip() for side in ("before", "after"))
    at = visit.query.get("at")
    baseline: Baseline = "approved" if visit.query.get("baseline") == "approved" else "previous"
    try:
        found = queries.compare(before, after, at, baseline) if after else None
    except NotFound as error:
        visit.problem, found = problem_of(error), None
    if found is None:
        return Page("compare", found=None, recent=queries.runs(RunFilter(), 10, at=at).items)
    old, new = queries.run(found.before, at), queries.run(found.after, at)
    return Page(
        "compare",
        found=found,
        is_reversed=REVERSED in found.notes,
        sides={"Before": summarise(old), "After": summarise(new)},
        rules=old.sheet.by_id | new.sheet.by_id,
        lists={name: paged(visit, getattr(found, name), name) for name in _LISTS},
    )


@get("/compare/ticked", guards=[SignedIn(*RUN_READERS)])
@drawn
def compare_ticked(queries: Given[Queries], visit: Given[Visit]) -> Reply:
    """Compare the two runs that were ticked in a list, the earlier one as before."""
    ticked = [value for name, value in visit.query.items() if name != "at"]
    if len(ticked) != 2:
        raise Invalid("go back and tick exactly two runs")
    before, after = sorted(map(queries.run, ticked), key=lambda run: run.submitted.position)
    return visit.redirect(url("/compare", before=before.id, after=after.id, at=visit.query.get("at")))


@get("/runs/{id:str}/trend", guards=[SignedIn()])
@drawn
def trend_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The runs of this one's sheet and target over time."""
    run = queries.run(id)
    sheet, chosen = run.sheet, RunFilter(sheet=run.sheet.slug, target=run.submitted.target or "")
    cursor, at = visit.number("cursor", 0), visit.query.get("at")
    history = queries.history(chosen, _TREND_RUNS, cursor, at)
    return Page(
        "trend",
        sheet=sheet,
        target=chosen.target,
        history=history,
        points=trend(history, deltas(queries.view, history), sheet.headline),
        newer=queries.newer_cursor(chosen, _TREND_RUNS, cursor, at),
    )


router = Router("/", route_handlers=[compare_page, compare_ticked, trend_page])
