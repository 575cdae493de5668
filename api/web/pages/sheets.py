"""Sheets: their rules in plain words, their versions and differences, and trying a draft."""

from api.http.replies import Reply, attachment
from api.service.commands import Writes
from api.service.queries import Reader
from api.web.paging import paged
from api.web.rendering import Page
from api.web.routing import action, page
from api.web.visit import Visit, url
from ledger.domain.access import SHEET_READERS
from ledger.errors import Forbidden, NotFound
from projections.summary import RunFilter
from sheets.documents import looks_like_json
from sheets.errors import Unreadable
from sheets.language.parsing import parse_sheet
from sheets.language.versions import diff
from sheets.language.wording import describe


@page("/sheets")
def sheet_list(reader: Reader, visit: Visit) -> Page:
    """Every version of every sheet."""
    sheets, pager = paged(visit, reader.sheets())
    return Page("sheets", sheets=sheets, pager=pager)


@page("/sheets/{sheet}", *SHEET_READERS)
def sheet_page(reader: Reader, visit: Visit) -> Page:
    """One version. Only the rules on this page are put into words, since a sheet may have 20,000."""
    version = reader.view.registry.sheet(visit.params["sheet"])
    rules, pager = paged(visit, version.sheet.rules)
    versions = [listed for listed in reader.sheets() if listed.slug == version.sheet.slug]
    return Page("sheet", version=version, versions=versions, rules=rules, pager=pager, describe=describe)


@page("/sheets/{sheet}/changes/{earlier}", *SHEET_READERS)
def changes_page(reader: Reader, visit: Visit) -> Page:
    """What differs from another version."""
    new = reader.view.registry.sheet(visit.params["sheet"]).sheet
    old = reader.view.registry.sheet(f"{new.slug}@{visit.params['earlier']}").sheet
    found = diff(old, new)
    changes, pager = paged(visit, found.changes)
    return Page("sheet_changes", old=old, new=new, bump=found.bump, changes=changes, pager=pager)


@page("/sheets/{sheet}/source")
def download_source(reader: Reader, visit: Visit) -> Reply:
    """The sheet as its author sent it."""
    detail = reader.sheet(visit.params["sheet"])
    source = detail.source.encode()
    name = f"{detail.sheet.slug}-{detail.sheet.version}.{'json' if looks_like_json(source) else 'yaml'}"
    return Reply(source, "application/octet-stream", headers=attachment(name))


@action("/sheets/{sheet}/retirement", "author", again=sheet_page)
async def retire(writer: Writes, visit: Visit) -> Reply:
    """Close a version to new runs."""
    retired = await writer.retire_sheet(visit.params["sheet"])
    return visit.redirect(url(f"/sheets/{retired.slug}@{retired.version}"), "This version takes no more runs.")


@page("/draft", *SHEET_READERS)
def draft_form(reader: Reader, visit: Visit) -> Page:
    """An editor, empty or filled with a registered version."""
    start = visit.query.get("from")
    return Page("draft", source=visit.form.get("source") or (reader.sheet(start).source if start else ""), draft=None)


@page("/draft", *SHEET_READERS, method="POST", again=draft_form)
def try_draft(reader: Reader, visit: Visit) -> Page:
    """Compile a draft, set it against the highest version, and decide past runs under it. Nothing is appended."""
    source = _source(visit)
    draft = parse_sheet(source).sheet
    current = next((version.sheet for version in reader.view.registry.sheets.get(draft.slug, {}).values()), None)
    backtest = untried = None
    try:
        backtest = reader.backtest(source, RunFilter(start=visit.form.get("from"), end=visit.form.get("to")))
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


@action("/sheets", "author", again=draft_form)
async def register(writer: Writes, visit: Visit) -> Reply:
    """Register the draft."""
    sheet = await writer.register_sheet(_source(visit))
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
