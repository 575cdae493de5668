"""The list of runs, its exports, and submitting a run."""

import msgspec

from api.http.queries import FilterQuery
from api.http.replies import Reply, Streamed, download_reply, problem_of
from api.http.requests import convert
from api.inputs import sort_inputs, split_subjects
from api.service.commands import Writes
from api.service.exports import export_runs
from api.service.queries import Reader
from api.web.paging import PAGE_SIZE
from api.web.rendering import Page
from api.web.routing import action, page
from api.web.visit import Visit
from ledger.commands.drafts import Submission, read_submission
from ledger.domain.access import RUN_READERS
from ledger.domain.run_policy import check_may_submit
from sheets.errors import Invalid


@page("/runs", *RUN_READERS)
def run_list(reader: Reader, visit: Visit) -> Page:
    """Runs, newest first. A filter that cannot be read is shown with its fault, and lists nothing."""
    try:
        query = _filters(visit, "cursor")
        found = reader.runs(query.chosen(), PAGE_SIZE, visit.number("cursor", 0), query.at)
    except Invalid as error:
        visit.problem, found = problem_of(error), None
    return Page("runs", found=found)


@page("/export/{format}", *RUN_READERS)
def export(reader: Reader, visit: Visit) -> Streamed:
    """The runs that the list's filters choose, as a file."""
    query = _filters(visit)
    return download_reply(export_runs(reader, query.chosen(), visit.params["format"], query.at))


@page("/submit", "submitter", "approver")
def submit_form(reader: Reader, visit: Visit) -> Page:
    """The upload form."""
    check_may_submit(reader.principal, visit.query.get("supersedes") or visit.form.get("supersedes"))
    return Page("submit", sheets=[sheet for sheet in reader.sheets() if not sheet.retired])


@action("/submit", "submitter", "approver", again=submit_form)
async def submit(writer: Writes, visit: Visit) -> Reply:
    """Record an uploaded document or tool's report as a run."""
    report = await writer.submit(await visit.service.offload(_submission, visit))
    return visit.redirect(f"/runs/{report.id}", "The run is recorded.")


def _filters(visit: Visit, *others: str) -> FilterQuery:
    return convert({name: value for name, value in visit.query.items() if name not in others}, FilterQuery)


def _submission(visit: Visit) -> Submission:
    sheet = visit.service.ledger.registry.sheet(visit.field("sheet")).sheet
    kinds = {rule.kind for rule in sheet.rules}
    if not (visit.file("file") or visit.file("document")) and kinds != {"checklist"}:
        raise Invalid("choose a document or a tool's report", "file")
    document, report = sort_inputs(visit.file("file"), visit.file("document"), kinds)
    fields = {name: visit.form.get(name, "").strip() for name in ("sheet", "target", "reference", "supersedes")}
    subjects = split_subjects(visit.form.get("subjects", ""))
    request = fields | {"subjects": subjects, "document": document and msgspec.Raw(document)}
    given = msgspec.json.encode({name: value for name, value in request.items() if value})
    return read_submission(given, report, visit.files.get("attachment", ()))
