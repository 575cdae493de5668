"""Sheets: their rules in plain words, their versions and differences."""

from litestar import Router, get, post
from litestar.params import FromPath
from msgspec.structs import replace

from api.http.call import Given
from api.http.replies import Reply, attachment
from api.http.requests import convert
from api.service.backtests import review_of
from api.service.commands import Commands
from api.service.queries import Queries
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.signing import signable, signing_given
from api.web.visit import Visit, url
from ledger.commands.requests import SheetDecisionRequest
from ledger.domain.access import SHEET_READERS
from ledger.domain.change_policy import check_may_review
from ledger.errors import Conflict, Forbidden
from projections.reviewing.sheet_review import diff_versions
from sheets.documents import looks_like_json
from sheets.language.wording import describe


@get("/sheets", guards=[SignedIn()])
@drawn
def sheet_list(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Every version of every sheet."""
    sheets, pager = paged(visit, queries.sheets())
    return Page("sheets", sheets=sheets, pager=pager)


@get("/sheets/{sheet:str}", guards=[SignedIn(*SHEET_READERS)])
@drawn
def sheet_page(queries: Given[Queries], visit: Given[Visit], sheet: FromPath[str]) -> Page:
    """One version. Only the rules on this page are put into words, since a sheet may have 20,000."""
    version = queries.view.registry.sheet(sheet)
    rules, pager = paged(visit, version.current.rules)
    versions = [listed for listed in queries.sheets() if listed.slug == version.sheet.slug]
    return Page("sheet", version=version, versions=versions, rules=rules, pager=pager, describe=describe)


@get("/sheets/{sheet:str}/changes/{earlier:str}", guards=[SignedIn(*SHEET_READERS)])
@drawn
def changes_page(queries: Given[Queries], visit: Given[Visit], sheet: FromPath[str], earlier: FromPath[str]) -> Page:
    """What differs from another version."""
    new = queries.view.registry.sheet(sheet)
    old = queries.view.registry.sheet(f"{new.sheet.slug}@{earlier}")
    found = diff_versions(queries.view, old, new)
    changes, pager = paged(visit, found.changes)
    return Page("sheet_changes", old=old.sheet, new=new.sheet, bump=found.bump, changes=changes, pager=pager)


@get("/sheets/{sheet:str}/review", guards=[SignedIn(*SHEET_READERS)])
@drawn
def sheet_review_page(queries: Given[Queries], visit: Given[Visit], sheet: FromPath[str]) -> Page:
    """A version's differences and backtest, with the form that accepts or rejects it."""
    review, registry, refusal = review_of(queries, sheet), queries.view.registry, None
    try:
        check_may_review(registry, queries.principal, registry.sheet(sheet))
    except (Conflict, Forbidden) as error:
        refusal = error.cause
    changes, pager = paged(visit, review.changes)
    return Page(
        "sheet_review", review=review, changes=changes, pager=pager, refusal=refusal, seen=queries.view.position
    )


@post("/sheets/{sheet:str}/approvals", guards=[SignedIn("approver")])
@again(sheet_review_page)
@signable
async def review_sheet(commands: Given[Commands], visit: Given[Visit], sheet: FromPath[str]) -> Reply:
    """Accept or reject a version."""
    fields = {name: visit.form[name] for name in ("decision", "basis", "seen", "reason") if name in visit.form}
    done = await commands.review_sheet(
        sheet, replace(convert(fields, SheetDecisionRequest), signing=signing_given(visit))
    )
    return visit.redirect(url(f"/sheets/{done.slug}@{done.version}/review"), "Your decision is recorded.")


@get("/sheets/{sheet:str}/source", guards=[SignedIn()])
@drawn
def download_source(queries: Given[Queries], visit: Given[Visit], sheet: FromPath[str]) -> Reply:
    """The sheet as its author sent it."""
    detail = queries.sheet(sheet)
    source = detail.source.encode()
    name = f"{detail.sheet.slug}-{detail.sheet.version}.{'json' if looks_like_json(source) else 'yaml'}"
    return Reply(source, "application/octet-stream", headers=attachment(name))


@post("/sheets/{sheet:str}/retirement", guards=[SignedIn("author")])
@again(sheet_page)
async def retire(commands: Given[Commands], visit: Given[Visit], sheet: FromPath[str]) -> Reply:
    """Close a version to new runs."""
    retired = await commands.retire_sheet(sheet)
    return visit.redirect(url(f"/sheets/{retired.slug}@{retired.version}"), "This version takes no more runs.")


router = Router(
    "/",
    route_handlers=[
        sheet_list,
        sheet_page,
        changes_page,
        sheet_review_page,
        review_sheet,
        download_source,
        retire,
    ],
)
