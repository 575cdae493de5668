"""Two runs side by side, and a target's trend."""

from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import problem_of
from api.service.queries import Queries
from api.web.charts import trend
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, drawn
from api.web.visit import Visit
from ledger.domain.access import RUN_READERS
from ledger.errors import NotFound
from projections.history import Baseline
from projections.summary import RunFilter, summarise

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
        return Page("compare", found=None, recent=queries.runs(RunFilter(), 10).items)
    old, new = queries.run(found.before, at), queries.run(found.after, at)
    return Page(
        "compare",
        found=found,
        sides={"Before": summarise(old), "After": summarise(new)},
        rules=old.sheet.by_id | new.sheet.by_id,
        lists={name: paged(visit, getattr(found, name), name) for name in _LISTS},
    )


@get("/runs/{id:str}/trend", guards=[SignedIn()])
@drawn
def trend_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The runs of this one's sheet and target over time."""
    run = queries.run(id)
    sheet, chosen = run.sheet, RunFilter(sheet=run.sheet.slug, target=run.submitted.target or "")
    history = queries.history(chosen, _TREND_RUNS, visit.number("cursor", 0), visit.query.get("at"))
    return Page("trend", sheet=sheet, target=chosen.target, history=history, points=trend(history, sheet.headline))


router = Router("/", route_handlers=[compare_page, trend_page])
