"""Sheets."""

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody, RawBody

from api.http.call import Bearer, Given, quick, slow
from api.http.parameters import FilterQuery
from api.http.replies import JSON
from api.schemas import SheetDetail, Sheets, SheetView
from api.service.backtests import backtest_draft, review_of
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.requests import SheetDecisionRequest
from ledger.domain.access import SHEET_READERS
from projections.analysis.backtest import Backtest
from projections.reviewing.sheet_review import SheetReview

_SOURCE = {JSON: dict, "application/yaml": dict}


@post("/v1/sheets", guards=[Bearer("author")], takes=_SOURCE, may_append_nothing=True)
async def register_sheet(commands: Given[Commands], body: RawBody) -> SheetView:
    """Register a sheet, in JSON or YAML. /sheet.schema.json describes it. The same content again is 200."""
    return await commands.register_sheet(body)


@get("/v1/sheets", guards=[Bearer(*SHEET_READERS)])
@quick
def list_sheets(queries: Given[Queries]) -> Sheets:
    """Every version of every sheet."""
    return Sheets(queries.sheets())


@get("/v1/sheets/{sheet:str}", guards=[Bearer(*SHEET_READERS)])
@slow
def get_sheet(queries: Given[Queries], sheet: FromPath[str]) -> SheetDetail:
    """One version, named as slug@version. A bare slug means the highest that takes runs."""
    return queries.sheet(sheet)


@get("/v1/sheets/{sheet:str}/review", guards=[Bearer(*SHEET_READERS)])
@slow
def get_sheet_review(queries: Given[Queries], sheet: FromPath[str]) -> SheetReview:
    """How a version differs from the rules in force, a backtest of it on the latest runs, and who has accepted it."""
    return review_of(queries, sheet)


@post("/v1/sheets/{sheet:str}/approvals", guards=[Bearer("approver")])
async def review_sheet(
    commands: Given[Commands], sheet: FromPath[str], data: JSONBody[SheetDecisionRequest]
) -> SheetView:
    """Accept or reject a version that awaits review, naming the basis that you saw."""
    return await commands.review_sheet(sheet, data)


@post("/v1/sheets/{sheet:str}/retirement", guards=[Bearer("author")])
async def retire_sheet(commands: Given[Commands], sheet: FromPath[str]) -> SheetView:
    """Close a version, named as slug@version, to new runs."""
    return await commands.retire_sheet(sheet)


@post("/v1/backtests", guards=[Bearer(*SHEET_READERS)], takes=_SOURCE, status_code=200)
@slow
def backtest_sheet(queries: Given[Queries], params: Given[FilterQuery], body: RawBody) -> Backtest:
    """Decide past runs under a draft sheet, and say which verdicts would change. An author gets counts and rules."""
    return backtest_draft(queries, body, params.chosen(), params.at)


router = Router(
    "/",
    route_handlers=[
        register_sheet,
        list_sheets,
        get_sheet,
        get_sheet_review,
        review_sheet,
        retire_sheet,
        backtest_sheet,
    ],
    tags=["sheets"],
)
