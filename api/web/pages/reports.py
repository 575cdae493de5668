"""Adding tools' reports to a run."""

from litestar import get, post
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import Reply
from api.http.requests import convert
from api.inputs import split_subjects
from api.service.commands import Commands
from api.service.queries import Queries
from api.web.pages.run import heading_context
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.visit import Visit
from ledger.commands.requests import ReportsRequest


@get("/runs/{id:str}/reports", guards=[SignedIn("submitter")])
@drawn
def reports_form(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The upload form."""
    return Page("add_reports", **heading_context(queries, queries.run(id)))


@post("/runs/{id:str}/reports", guards=[SignedIn("submitter")])
@again(reports_form)
async def add_reports(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Add the uploaded reports."""
    report = await commands.add_reports(id, about_reports(visit), visit.files.get("file", ()))
    return visit.redirect(f"/runs/{report.id}", "The reports are added.")


def about_reports(visit: Visit) -> ReportsRequest:
    """What a form says was scanned, and how the tool exited."""
    subjects, tool_exit = split_subjects(visit.form.get("subjects", "")), visit.form.get("tool_exit", "").strip()
    return convert({"subjects": subjects or None, "tool_exit": tool_exit or None}, ReportsRequest)
