"""Waivers."""

from typing import Annotated

import msgspec
from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from api.http.call import Bearer, Given, quick, slow
from api.http.parameters import AtQuery, Position
from api.service import releases
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.requests import ReasonRequest, WaiverDecisionRequest, WaiverRequest
from ledger.domain.access import RUN_READERS
from ledger.domain.waiver import State
from projections.releases.waivers import Register, WaiverFilter, WaiverView


class WaiversQuery(AtQuery, frozen=True, kw_only=True):
    """A page of waivers."""

    sheet: str | None = None
    target: str | None = None
    run: Annotated[str, msgspec.Meta(description="The run whose finding it was requested for")] | None = None
    state: State | None = None
    expires_by: Annotated[str, msgspec.Meta(description="In force, and ending by a date or within 30d")] | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 100
    cursor: Position = 0

    def chosen(self) -> WaiverFilter:
        """The filter alone."""
        return msgspec.convert(self, WaiverFilter, from_attributes=True)


@post("/v1/waivers", guards=[Bearer(*RUN_READERS)])
async def request_waiver(commands: Given[Commands], data: JSONBody[WaiverRequest]) -> WaiverView:
    """Ask for a waiver of one finding of a run that you may read."""
    return await commands.request_waiver(data)


@get("/v1/waivers", guards=[Bearer(*RUN_READERS)])
@slow
def list_waivers(queries: Given[Queries], params: Given[WaiversQuery]) -> Register:
    """The register: requests, then waivers in force by how soon they end. A submitter sees those of its own runs."""
    return releases.waivers(queries, params.chosen(), params.limit, params.cursor, params.at)


@get("/v1/waivers/{id:str}", guards=[Bearer(*RUN_READERS)])
@quick
def get_waiver(queries: Given[Queries], id: FromPath[str], params: Given[AtQuery]) -> WaiverView:
    """One waiver, with who asked for it, granted it and ended it."""
    return releases.waiver(queries, id, params.at)


@post("/v1/waivers/{id:str}/approvals", guards=[Bearer("approver")])
async def decide_waiver(
    commands: Given[Commands], id: FromPath[str], data: JSONBody[WaiverDecisionRequest]
) -> WaiverView:
    """Grant a waiver or reject it. It is in force once the sheet's quorum has granted it."""
    return await commands.decide_waiver(id, data)


@post("/v1/waivers/{id:str}/revocation", guards=[Bearer(*RUN_READERS)])
async def revoke_waiver(commands: Given[Commands], id: FromPath[str], data: JSONBody[ReasonRequest]) -> WaiverView:
    """End a waiver, as an approver or as its requester."""
    return await commands.revoke_waiver(id, data.reason)


router = Router(
    "/", route_handlers=[request_waiver, list_waivers, get_waiver, decide_waiver, revoke_waiver], tags=["waivers"]
)
