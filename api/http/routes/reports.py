"""Adding tools' reports to a run."""

import msgspec
from litestar import Router, post
from litestar.params import FromPath, RawBody

from api.http.call import Bearer, Call, Given
from api.http.openapi import Upload
from api.http.replies import MULTIPART
from api.http.requests import parts_by_name
from api.service.commands import Commands
from ledger.commands.requests import ReportsRequest
from projections.report import Report
from sheets.decoding import decode_as
from sheets.errors import Invalid


class ReportsForm(msgspec.Struct):
    """`file` is a tool's report, and may repeat. `run` is JSON about these reports."""

    file: list[Upload]
    run: ReportsRequest = ReportsRequest()


@post("/v1/runs/{id:str}/reports", guards=[Bearer("submitter")], takes={MULTIPART: ReportsForm})
async def add_reports(request: Call, commands: Given[Commands], id: FromPath[str], body: RawBody) -> Report:
    """Add tools' reports to a run. The sender becomes one of its submitters, and no earlier flag is erased."""
    if request.parts is None:
        raise Invalid("is required: send the reports as multipart/form-data", "file")
    parts = parts_by_name(request.parts, "run", "file")
    if parts["run"][1:]:
        raise Invalid("may be given once", "run")
    about = await request.decode(
        lambda data: decode_as(data, ReportsRequest), parts["run"][0].data if parts["run"] else b"{}"
    )
    return await commands.add_reports(id, about, parts["file"])


router = Router("/", route_handlers=[add_reports], tags=["runs"])
