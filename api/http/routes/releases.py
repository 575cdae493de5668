"""The gate, and the figures of a period."""

from typing import Annotated

import msgspec
from litestar import Router, get

from api.http.call import Bearer, Call, Given, quick, slow
from api.http.parameters import FilterQuery, NoQuery
from api.service import releases
from api.service.queries import Queries
from ledger.domain.access import GATE_ASKERS, RUN_READERS
from projections.analysis.controls import ControlsReport
from projections.analysis.statistics import GROUPINGS, Statistics
from projections.releases.gate import Gate


class GateQuery(NoQuery, frozen=True):
    """Which sheets must pass which work."""

    sheet: Annotated[list[str], msgspec.Meta(description="A slug. Repeat it for each sheet")]
    reference: str
    attest: Annotated[bool, msgspec.Meta(description="Sign a cleared answer. The reference is sha256:HEX")] = False


class StatisticsQuery(FilterQuery, frozen=True, kw_only=True):
    """Which runs, and how to group them."""

    by: Annotated[str, msgspec.Meta(description=f"{', '.join(GROUPINGS)} or label:NAME")] = "month"


@get("/v1/gate", guards=[Bearer(*GATE_ASKERS)])
@quick
def ask_gate(request: Call, queries: Given[Queries], params: Given[GateQuery]) -> Gate:
    """Whether the work with a reference may ship, by the newest run of each sheet and target, and if not then why."""
    return releases.gate(request.node.ledger, queries, params.sheet, params.reference, attested=params.attest)


@get("/v1/controls", guards=[Bearer(*RUN_READERS)])
@slow
def list_controls(queries: Given[Queries], params: Given[FilterQuery]) -> ControlsReport:
    """For each control, the chosen runs with their passes, flags, waivers and gaps."""
    return releases.controls(queries, params.chosen(), params.at)


@get("/v1/stats", guards=[Bearer(*RUN_READERS)])
@slow
def get_stats(queries: Given[Queries], params: Given[StatisticsQuery]) -> Statistics:
    """Verdicts, scores, most-flagged rules and time to approval, by period, sheet, target or label."""
    return releases.stats(queries, params.chosen(), params.by, params.at)


router = Router("/", route_handlers=[ask_gate, list_controls, get_stats], tags=["releases"])
