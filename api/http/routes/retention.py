"""Erasure and legal holds."""

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from api.http.call import Bearer, Given, quick
from api.schemas import Erased, Holds, HoldView
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.requests import HoldRequest, ReasonRequest
from ledger.domain.access import PEOPLE_READERS


@post("/v1/runs/{id:str}/erasure", guards=[Bearer("admin")])
async def erase_run(commands: Given[Commands], id: FromPath[str], data: JSONBody[ReasonRequest]) -> Erased:
    """Erase a run's document, files, details and reasons. Its verdict and proofs stay."""
    return await commands.erase_run(id, data.reason)


@post("/v1/principals/{id:str}/erasure", guards=[Bearer("admin")])
async def erase_principal(commands: Given[Commands], id: FromPath[str], data: JSONBody[ReasonRequest]) -> Erased:
    """Erase a principal's name and aliases."""
    return await commands.erase_principal(id, data.reason)


@post("/v1/holds", guards=[Bearer("admin")])
async def place_hold(commands: Given[Commands], data: JSONBody[HoldRequest]) -> HoldView:
    """Forbid the erasure of a run, with the names in its report, or of one principal's name and runs."""
    return await commands.place_hold(data)


@get("/v1/holds", guards=[Bearer(*PEOPLE_READERS)])
@quick
def list_holds(queries: Given[Queries]) -> Holds:
    """Every hold, released ones included."""
    return Holds(queries.holds())


@post("/v1/holds/{id:str}/release", guards=[Bearer("admin")])
async def release_hold(commands: Given[Commands], id: FromPath[str], data: JSONBody[ReasonRequest]) -> HoldView:
    """End a hold."""
    return await commands.release_hold(id, data.reason)


router = Router(
    "/", route_handlers=[erase_run, erase_principal, place_hold, list_holds, release_hold], tags=["retention"]
)
