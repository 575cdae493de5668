"""Sheets."""

from api.http.endpoint import Call, reads, writes
from api.http.queries import FilterQuery
from api.http.replies import JSON
from api.schemas import SheetDetail, Sheets, SheetView
from api.service.commands import Writes
from api.service.queries import Reader
from ledger.domain.access import RUN_READERS, SHEET_READERS
from projections.backtest import Backtest

_SOURCE = {JSON: dict, "application/yaml": dict}


@writes("POST", "/v1/sheets", "author", takes=_SOURCE, statuses=(201, 200))
async def register_sheet(writer: Writes, call: Call) -> SheetView:
    """Register a sheet, in JSON or YAML. /sheet.schema.json describes it. The same content again is 200."""
    return await writer.register_sheet(call.body)


@reads("/v1/sheets", *SHEET_READERS)
def list_sheets(reader: Reader, call: Call) -> Sheets:
    """Every version of every sheet."""
    return Sheets(reader.sheets())


@reads("/v1/sheets/{sheet}", *SHEET_READERS)
def get_sheet(reader: Reader, call: Call) -> SheetDetail:
    """One version, named as slug@version. A bare slug means the highest that is not retired."""
    return reader.sheet(call.path["sheet"])


@writes("POST", "/v1/sheets/{sheet}/retirement", "author")
async def retire_sheet(writer: Writes, call: Call) -> SheetView:
    """Close a version, named as slug@version, to new runs."""
    return await writer.retire_sheet(call.path["sheet"])


@reads("/v1/backtests", *RUN_READERS, query=FilterQuery, takes=_SOURCE)
def backtest_sheet(reader: Reader, call: Call) -> Backtest:
    """Decide past runs under a draft sheet, and list the verdicts that would change. Nothing is appended."""
    return reader.backtest(call.body, call.query.chosen(), call.query.at)
