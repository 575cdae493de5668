"""The gate, and the figures of a period."""

from collections.abc import Callable

import msgspec
from litestar import Router, get

from api.http.call import Given
from api.http.replies import JSON, Reply, attachment, problem_of
from api.service import releases
from api.service.queries import Queries
from api.web.filters import filter_of
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, drawn
from api.web.visit import Visit
from ledger.domain.access import GATE_ASKERS, RUN_READERS
from ledger.errors import Conflict, NotFound
from projections.analysis.statistics import GROUPINGS
from projections.releases.gate import Gate
from sheets.errors import Invalid


@get("/gate", guards=[SignedIn(*GATE_ASKERS)])
@drawn
def gate_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Ask whether a commit or a digest may ship."""
    return _answered(visit, "gate", lambda: {"found": _ask(queries, visit) if visit.query else None})


@get("/gate/attestation", guards=[SignedIn(*GATE_ASKERS)])
@drawn
def download_attestation(queries: Given[Queries], visit: Given[Visit]) -> Reply:
    """The signed answer of a gate that clears."""
    gate = _ask(queries, visit, attested=True)
    if gate.attestation is None:
        raise Conflict(f"the gate is not cleared: {gate.reasons[0]}")
    return Reply(msgspec.json.encode(gate.attestation), JSON, headers=attachment("gate.intoto.json"))


@get("/controls", guards=[SignedIn(*RUN_READERS)])
@drawn
def controls_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """The chosen runs by control."""

    def read() -> dict[str, object]:
        query = filter_of(visit, "page")
        found = releases.controls(queries, query.chosen(), query.at)
        rows, pager = paged(visit, found.controls)
        return {"found": found, "rows": rows, "pager": pager}

    return _answered(visit, "controls", read)


@get("/stats", guards=[SignedIn(*RUN_READERS)])
@drawn
def statistics_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """The figures of the chosen runs, in groups."""

    def read() -> dict[str, object]:
        query, by = filter_of(visit, "page", "by", "name"), visit.query.get("by", "month")
        by = f"label:{visit.query.get('name', '')}" if by == "label" else by
        found = releases.stats(queries, query.chosen(), by, query.at)
        rows, pager = paged(visit, found.groups)
        return {"found": found, "rows": rows, "pager": pager}

    return _answered(visit, "statistics", read, groupings=[*GROUPINGS, "label"])


def _ask(queries: Queries, visit: Visit, *, attested: bool = False) -> Gate:
    slugs, reference = visit.query.get("sheet", "").replace(",", " ").split(), visit.query.get("reference", "").strip()
    return releases.gate(visit.node.ledger, queries, slugs, reference, attested=attested)


def _answered(visit: Visit, template: str, read: Callable[[], dict[str, object]], **context: object) -> Page:
    """A question that cannot be answered is shown again with its fault."""
    try:
        return Page(template, **read(), **context)
    except (Invalid, NotFound) as error:
        visit.problem = problem_of(error)
        return Page(template, found=None, **context)


router = Router("/", route_handlers=[gate_page, download_attestation, controls_page, statistics_page])
