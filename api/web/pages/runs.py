"""The list of runs, its exports, and submitting a run."""

from functools import partial
from pathlib import PurePosixPath

import msgspec
from litestar import Router, get, post
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Reply, Streamed, download_reply, problem_of
from api.inputs import sort_inputs
from api.service.capacity import SHARE
from api.service.commands import Commands
from api.service.exports import export_runs
from api.service.queries import Queries
from api.web.filters import filter_of
from api.web.pages.reports import about_reports, add_reports, reports_form
from api.web.paging import PAGE_SIZE
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.visit import Visit
from ledger.commands.drafts import File, Submission, read_submission
from ledger.domain.access import RUN_READERS
from ledger.domain.run_policy import check_may_submit
from sheets.errors import Invalid, quoted
from sheets.readers.documents.names import UNNAMED

_MOST_COUNTED = 1_000


@get("/runs", guards=[SignedIn(*RUN_READERS)])
@drawn
def run_list(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Runs, newest first. A filter that cannot be read is shown with its fault, and lists nothing."""
    try:
        query, cursor = filter_of(visit, "cursor"), visit.number("cursor", 0)
        # The rows, the count and the exports are all of one moment, whatever arrives later.
        chosen, at = query.chosen(), query.at or str(queries.view.position)
        found = queries.runs(chosen, PAGE_SIZE, cursor, at)
    except Invalid as error:
        visit.problem = problem_of(error)
        return Page("runs", found=None)
    counted = queries.runs(chosen, _MOST_COUNTED, at=at) if cursor or found.next else found
    return Page("runs", found=found, counted=counted, newer=queries.newer_cursor(chosen, PAGE_SIZE, cursor, at), at=at)


@get("/export/{format:str}", guards=[SignedIn(*RUN_READERS)])
@drawn
def export(queries: Given[Queries], visit: Given[Visit], format: FromPath[str]) -> Streamed:
    """The runs that the list's filters choose, as a file."""
    query = filter_of(visit)
    return download_reply(export_runs(queries, query.chosen(), format, query.at))


@get("/submit", guards=[SignedIn("submitter", "approver")])
@drawn
def submit_form(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """The upload form."""
    check_may_submit(queries.principal, visit.query.get("supersedes") or visit.form.get("supersedes"))
    return Page("submit", sheets=[sheet for sheet in queries.sheets() if sheet.standing == "open"])


@post("/submit", guards=[SignedIn("submitter", "approver")])
@again(submit_form)
async def submit(queries: Given[Queries], commands: Given[Commands], visit: Given[Visit]) -> Reply:
    """Record an uploaded document or tool's report as a run."""
    report = await commands.submit(await SHARE.get().decide(partial(_submission, queries, visit)))
    return visit.redirect(f"/runs/{report.id}", "The run is recorded.")


def _submission(queries: Queries, visit: Visit) -> Submission:
    sheet = queries.view.registry.sheet(visit.field("sheet")).sheet
    kinds = {rule.kind for rule in sheet.rules}
    if not any(map(visit.file, ("file", "document", "named"))) and kinds != {"checklist"}:
        raise Invalid("choose a document or a tool's report", "file")
    given_apart = [(UNNAMED, file) for file in visit.files.get("document", ())] + _named_documents(visit)
    documents, reports = sort_inputs(visit.files.get("file", ()), given_apart, kinds)
    fields = {name: visit.form.get(name, "").strip() for name in ("sheet", "target", "reference", "supersedes")}
    request = fields | {"authors": visit.lines("authors")}
    about = msgspec.to_builtins(about_reports(visit))
    given = msgspec.json.encode({name: value for name, value in request.items() if value} | about)
    return read_submission(given, reports, visit.files.get("attachment", ()), documents)


def _named_documents(visit: Visit) -> list[tuple[str, File]]:
    """Each is named by a line NAME=FILE, or else by its file's name without the extension."""
    files = visit.files.get("named", ())
    names = {file.strip(): name.strip() for name, _, file in (line.partition("=") for line in visit.lines("names"))}
    for filename in sorted(names.keys() - {file.name for file in files}):
        raise Invalid(f"{quoted(filename)} is not among the named documents; write NAME=FILE", "names")
    return [(names.get(file.name) or PurePosixPath(file.name).stem, file) for file in files]


router = Router("/", route_handlers=[run_list, export, submit_form, submit, reports_form, add_reports])
