"""The sheet editor: starting a draft, checking it, trying it on a document and on past runs, and registering it."""

from pathlib import PurePosixPath
from typing import Any

from litestar import Router, get, post

from api.http.call import Given
from api.http.replies import Reply
from api.inputs import sort_inputs
from api.service.backtests import backtest_draft
from api.service.commands import Commands
from api.service.drafts import is_registered, predecessor, version_refusal
from api.service.queries import Queries
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.visit import Visit, url
from ledger.commands.drafts import File, Submission
from ledger.commands.requests import RunRequest
from ledger.domain.access import SHEET_READERS
from ledger.errors import Forbidden, NotFound
from projections.report import Report
from projections.reviewing.sheet_review import source_of
from projections.summary import RunFilter
from projections.trial import trial_report
from sheets import library
from sheets.errors import Invalid, Unreadable
from sheets.language.draft import draft_sheet
from sheets.language.mistakes import Mistake, find_mistakes
from sheets.language.parsing import ParsedSheet, parse_sheet
from sheets.language.versions import diff
from sheets.readers.documents.uses import uses_of
from sheets.readers.reports import Upload


@get("/draft", guards=[SignedIn(*SHEET_READERS)])
@drawn
def draft_form(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """An editor: empty, or filled with a registered version or with a sheet of the library."""
    if "from" in visit.query:
        visit.form.setdefault("source", queries.sheet(visit.query["from"]).source)
    elif "library" in visit.query:
        visit.form.setdefault("source", library.files(visit.query["library"])["sheet.yaml"].decode())
    return _editor()


@post("/draft", guards=[SignedIn(*SHEET_READERS)])
@again(draft_form)
@drawn
def try_draft(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Ask of a draft all that registering would, and decide a document and past runs under it. Nothing is appended."""
    source = _source(visit)
    if mistakes := find_mistakes(source):
        return _editor(mistakes=mistakes)
    parsed = parse_sheet(source)
    if refusal := version_refusal(queries, parsed):
        mistakes = [Mistake(refusal)]
    earlier, backtest, untried = predecessor(queries, parsed.sheet), None, None
    try:
        backtest = backtest_draft(queries, source, RunFilter(start=visit.form.get("from"), end=visit.form.get("to")))
    except (Forbidden, NotFound) as error:
        untried = error.cause if earlier else "you can read no past runs of it"
    return _editor(
        mistakes=mistakes,
        draft=parsed.sheet,
        registered=is_registered(queries, parsed),
        earlier=earlier and earlier.sheet,
        difference=earlier and diff(earlier.current, parsed.sheet, (source_of(queries.view, earlier), source)),
        trial=_trial(parsed, visit),
        backtest=backtest,
        untried=untried,
    )


@post("/sheets", guards=[SignedIn("author")])
@again(draft_form)
async def register(commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Register the draft."""
    if visit.file("reports"):
        raise Invalid("choose Check and backtest first, to read the draft that they give", "reports")
    sheet = await commands.register_sheet(_source(visit))
    notice = "The sheet is registered." if sheet.receipt else "This version was already registered."
    return visit.redirect(url(f"/sheets/{sheet.slug}@{sheet.version}"), notice)


def _editor(**found: Any) -> Page:
    return Page("draft", **{"library": library.names(), "mistakes": [], "draft": None} | found)


def _source(visit: Visit) -> bytes:
    """An uploaded sheet, or one drafted from reports, takes the editor's place and fills it for the next try."""
    files, reports = visit.files.pop("file", None), visit.files.pop("reports", None)
    if files:
        try:
            visit.form["source"] = files[0].data.decode()
        except UnicodeDecodeError:
            raise Unreadable("is not UTF-8 text", "file") from None
    elif reports:
        visit.form["source"] = draft_sheet([Upload(report.data, report.name) for report in reports], "new-sheet")
    return visit.field("source").encode()


def _trial(parsed: ParsedSheet, visit: Visit) -> Report | None:
    pasted = visit.form.get("pasted", "").strip()
    if not (pasted or visit.file("tried")):
        return None
    files = visit.files.get("tried") or [File("document.json", pasted.encode())]
    # A file whose name, without its extension, is one that the rules read is that named document.
    read = {use.place[0] for use in uses_of(parsed.sheet) if use.place[1:]} if files[1:] else set()
    named = [(stem, file) for file in files if (stem := PurePosixPath(file.name).stem) in read]
    others = [file for file in files if PurePosixPath(file.name).stem not in read]
    documents, reports = sort_inputs(others, named, {rule.kind for rule in parsed.sheet.rules})
    return trial_report(parsed, Submission(RunRequest(parsed.sheet.slug), reports=reports, documents=documents))


router = Router("/", route_handlers=[draft_form, try_draft, register])
