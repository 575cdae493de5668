"""Sheets: their rules in plain words, their versions and differences, and trying a draft."""

from litestar import Router, get, post
from litestar.params import FromPath
from msgspec.structs import replace

from api.http.call import Given
from api.http.replies import Reply, attachment
from api.http.requests import convert
from api.service.backtests import backtest_draft, review_of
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
from ledger.errors import Conflict, Forbidden, NotFound
from projections.summary import RunFilter
from sheets.documents import looks_like_json
from sheets.errors import Unreadable
from sheets.language.parsing import parse_sheet
from sheets.language.versions import diff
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
    new = queries.view.registry.sheet(sheet).current
    old = queries.view.registry.sheet(f"{new.slug}@{earlier}").current
    found = diff(old, new)
    changes, pager = paged(visit, found.changes)
    return Page("sheet_changes", old=old, new=new, bump=found.bump, changes=changes, pager=pager)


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
    return Page("sheet_review", review=review, changes=changes, pager=pager, refusal=refusal)


@post("/sheets/{sheet:str}/approvals", guards=[SignedIn("approver")])
@again(sheet_review_page)
@signable
async def review_sheet(commands: Given[Commands], visit: Given[Visit], sheet: FromPath[str]) -> Reply:
    """Accept or reject a version."""
    fields = {name: visit.form[name] for name in ("decision", "basis", "reason") if name in visit.form}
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


@get("/draft", guards=[SignedIn(*SHEET_READERS)])
@drawn
def draft_form(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """An editor, empty or filled with a registered version."""
    start = visit.query.get("from")
    return Page("draft", source=visit.form.get("source") or (queries.sheet(start).source if start else ""), draft=None)


@post("/draft", guards=[SignedIn(*SHEET_READERS)])
@again(draft_form)
@drawn
def try_draft(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Compile a draft, set it against the highest version, and decide past runs under it. Nothing is appended."""
    source = _source(visit)
    draft = parse_sheet(source).sheet
    current = next((version.current for version in queries.view.registry.sheets.get(draft.slug, {}).values()), None)
    backtest = untried = None
    try:
        backtest = backtest_draft(queries, source, RunFilter(start=visit.form.get("from"), end=visit.form.get("to")))
    except (Forbidden, NotFound) as error:
        untried = error.cause
    return Page(
        "draft",
        source=visit.form["source"],
        draft=draft,
        current=current,
        difference=current and diff(current, draft),
        backtest=backtest,
        untried=untried,
    )


@post("/sheets", guards=[SignedIn("author")])
@again(draft_form)
async def register(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Register the draft."""
    sheet = await commands.register_sheet(_source(visit))
    notice = "The sheet is registered." if sheet.receipt else "This version was already registered."
    return visit.redirect(url(f"/sheets/{sheet.slug}@{sheet.version}"), notice)


def _source(visit: Visit) -> bytes:
    """An uploaded file takes the editor's place, and fills it for the next try."""
    if file := visit.file("file"):
        try:
            visit.form["source"] = file.data.decode()
        except UnicodeDecodeError:
            raise Unreadable("is not UTF-8 text", "file") from None
    return visit.field("source").encode()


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
        draft_form,
        try_draft,
        register,
    ],
)
