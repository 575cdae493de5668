"""Erasure and legal holds."""

from api.http.endpoint import Call, reads, writes
from api.schemas import Erased, Holds, HoldView
from api.service.commands import Writes
from api.service.queries import Reader
from ledger.commands.requests import HoldRequest, ReasonRequest
from ledger.domain.access import PEOPLE_READERS


@writes("POST", "/v1/runs/{id}/erasure", "admin", takes=ReasonRequest)
async def erase_run(writer: Writes, call: Call) -> Erased:
    """Erase a run's document, files, details and reasons. Its verdict and proofs stay."""
    return await writer.erase_run(call.path["id"], (await call.json(ReasonRequest)).reason)


@writes("POST", "/v1/principals/{id}/erasure", "admin", takes=ReasonRequest)
async def erase_principal(writer: Writes, call: Call) -> Erased:
    """Erase a principal's name."""
    return await writer.erase_principal(call.path["id"], (await call.json(ReasonRequest)).reason)


@writes("POST", "/v1/holds", "admin", takes=HoldRequest)
async def place_hold(writer: Writes, call: Call) -> HoldView:
    """Forbid the erasure of a run, with the names in its report, or of one principal's name."""
    return await writer.place_hold(await call.json(HoldRequest))


@reads("/v1/holds", *PEOPLE_READERS)
def list_holds(reader: Reader, call: Call) -> Holds:
    """Every hold, released ones included."""
    return Holds(reader.holds())


@writes("POST", "/v1/holds/{id}/release", "admin", takes=ReasonRequest)
async def release_hold(writer: Writes, call: Call) -> HoldView:
    """End a hold."""
    return await writer.release_hold(call.path["id"], (await call.json(ReasonRequest)).reason)
