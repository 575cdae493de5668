"""Waivers: the register, one waiver, and asking for one."""

from urllib.parse import parse_qsl, urlencode

from litestar import Router, get, post
from litestar.params import FromPath
from msgspec.structs import replace

from api.http.call import Given
from api.http.replies import Reply, problem_of
from api.http.requests import convert
from api.service import releases
from api.service.commands import Commands
from api.service.queries import Queries
from api.web.paging import PAGE_SIZE, Pager
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.signing import signable, signing_given
from api.web.visit import Visit
from ledger.commands.requests import WaiverDecisionRequest, WaiverRequest
from ledger.domain import content
from ledger.domain.access import RUN_READERS, is_visible
from ledger.domain.coverage import Coverage
from ledger.domain.run import Pair
from ledger.domain.times import date_of
from ledger.domain.waiver_policy import kinds_for, may_decide, may_revoke
from projections.releases.waivers import WaiverFilter
from sheets.errors import Invalid


@get("/waivers", guards=[SignedIn(*RUN_READERS)])
@drawn
def register_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Requests, then the waivers in force by how soon they end, and then the rest."""
    skipped = max(visit.number("page", 1) - 1, 0) * PAGE_SIZE
    try:
        found = releases.waivers(queries, convert(visit.query, WaiverFilter), PAGE_SIZE, skipped)
    except Invalid as error:
        visit.problem = problem_of(error)
        return Page("waivers", found=None)
    return Page("waivers", found=found, pager=Pager(visit, found.total))


@get("/waivers/{id:str}", guards=[SignedIn(*RUN_READERS)])
@drawn
def waiver_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """One waiver, with the finding as its run reported it, and what this person can do about it."""
    shown, view = releases.waiver(queries, id), queries.view
    waiver = view.registry.waivers[id]
    run = view.at(waiver.requested.position).run(shown.run)
    outcome = run.outcomes[shown.rule, shown.subject]
    slots = content.slots_of([outcome], "detail") if is_visible(queries.principal, run) else []
    return Page(
        "waiver",
        waiver=shown,
        detail=content.text(view.bodies(slots), outcome, "detail"),
        may_decide=may_decide(view.registry, queries.principal, waiver),
        may_revoke=may_revoke(view.registry, queries.principal, waiver),
    )


@get("/runs/{id:str}/waiver", guards=[SignedIn(*RUN_READERS)])
@drawn
def request_form(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The form that asks for a waiver of one finding."""
    run = queries.run(id)
    rule, subject = _finding(visit.form if visit.posted else visit.query)
    kinds = kinds_for(run, rule, subject)
    now = queries.view.moment()
    others = Coverage(queries.view.registry, run, now.position).placed_at((rule, subject))
    return Page(
        "waiver_request",
        run=run,
        rule=run.sheet.by_id.get(rule),
        subject=subject,
        finding=urlencode({"rule": rule, "subject": subject}),
        kinds=kinds,
        others=[one for one in others if one.requested.run == run.id and one.state(now) in ("requested", "in_force")],
        today=date_of(now.time),
    )


@post("/runs/{id:str}/waiver", guards=[SignedIn(*RUN_READERS)])
@again(request_form)
async def request_waiver(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Ask for a waiver."""
    fields = {name: visit.field(name) for name in ("kind", "expires", "reason")}
    finding = dict(zip(("rule", "subject"), _finding(visit.form), strict=True))
    waiver = await commands.request_waiver(convert(fields | finding | {"run": id}, WaiverRequest))
    return visit.redirect(f"/waivers/{waiver.id}", "The request is recorded.")


@post("/waivers/{id:str}/decision", guards=[SignedIn("approver")])
@again(waiver_page)
@signable
async def decide_waiver(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Grant a waiver, or reject the request for it."""
    fields = {"decision": visit.field("decision"), "reason": visit.form.get("reason")}
    await commands.decide_waiver(id, replace(convert(fields, WaiverDecisionRequest), signing=signing_given(visit)))
    return visit.redirect(f"/waivers/{id}", "Your decision is recorded.")


@post("/waivers/{id:str}/revocation", guards=[SignedIn(*RUN_READERS)])
@again(waiver_page)
async def revoke_waiver(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """End a waiver."""
    await commands.revoke_waiver(id, visit.field("reason"))
    return visit.redirect(f"/waivers/{id}", "The waiver is revoked.")


def _finding(given: dict[str, str]) -> Pair:
    """A form carries the finding percent-encoded, since a page spells out some characters that a subject may hold."""
    given = dict(parse_qsl(given["finding"])) if "finding" in given else given
    return given.get("rule", ""), given.get("subject", "")


router = Router(
    "/", route_handlers=[register_page, waiver_page, request_form, request_waiver, decide_waiver, revoke_waiver]
)
