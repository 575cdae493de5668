"""Sheets."""

from litestar import Router, get, post
from litestar.params import FromPath, RawBody

from api.http.call import Bearer, Given, quick, slow
from api.http.parameters import FilterQuery
from api.http.replies import JSON
from api.schemas import SheetDetail, Sheets, SheetView
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.domain.access import RUN_READERS, SHEET_READERS
from projections.backtest import Backtest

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
    """One version, named as slug@version. A bare slug means the highest that is not retired."""
    return queries.sheet(sheet)


@post("/v1/sheets/{sheet:str}/retirement", guards=[Bearer("author")])
async def retire_sheet(commands: Given[Commands], sheet: FromPath[str]) -> SheetView:
    """Close a version, named as slug@version, to new runs."""
    return await commands.retire_sheet(sheet)


@post("/v1/backtests", guards=[Bearer(*RUN_READERS)], takes=_SOURCE, status_code=200)
@slow
def backtest_sheet(queries: Given[Queries], params: Given[FilterQuery], body: RawBody) -> Backtest:
    """Decide past runs under a draft sheet, and list the verdicts that would change. Nothing is appended."""
    return queries.backtest(body, params.chosen(), params.at)


router = Router(
    "/", route_handlers=[register_sheet, list_sheets, get_sheet, retire_sheet, backtest_sheet], tags=["sheets"]
)
