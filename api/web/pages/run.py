"""One run: its report, its document, its timeline and its downloads."""

from collections.abc import Sequence
from typing import Any

from litestar import Router, get
from litestar.params import FromPath
from msgspec.structs import replace

from api.http.call import Given
from api.http.replies import Reply, Streamed, attachment, download_reply
from api.service.exports import export_run
from api.service.queries import Queries
from api.web.charts import miss_scale
from api.web.documents import documents_as_text, small_document
from api.web.paging import PAGE_SIZE, Pager, paged
from api.web.rendering import Page
from api.web.routing import SignedIn, drawn
from api.web.visit import Visit
from ledger.domain.access import PEOPLE_READERS
from ledger.domain.holds import holds_on_run
from ledger.domain.report_policy import bar_to_reports
from ledger.domain.run import Pair, Run
from ledger.domain.times import date_of
from projections.report import Finding, assessment_of, load_report
from projections.wording import why
from sheets.engine.program import Working, explain
from sheets.model import Rule

_DECIDERS = {"engine": "the engine", "file": "a tool", "submitter": "the submitter", "approver": "an approver"}
_DECIDERS |= {"waiver": "a waiver"}
_DOCUMENT_PAGE = 40_000


@get("/runs/{id:str}", guards=[SignedIn()])
@drawn
def report_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The report, now or as it stood."""
    run = queries.run(id, visit.query.get("at"))
    rules, rule_pager = paged(visit, run.sheet.rules, "rules")
    reported = any(rule.kind == "reported" for rule in run.sheet.rules)
    context = report_context(queries, visit, run)
    context["takes_reports"] = reported and not (run.superseded_by or bar_to_reports(run))
    return Page("run", **context, rules=rules, rule_pager=rule_pager, deciders=_deciders(run, rules))


@get("/runs/{id:str}/document", guards=[SignedIn()])
@drawn
def document_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """The documents as text, and the run's files as downloads."""
    run = queries.run(id)
    text = documents_as_text(queries, run)
    pager = Pager(visit, len(text), size=_DOCUMENT_PAGE)
    return Page("document", **heading_context(queries, run), text=text[pager.window], pager=pager)


@get("/runs/{id:str}/timeline", guards=[SignedIn()])
@drawn
def timeline_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """One step of the run, with its events and the report as it stood after them."""
    run = queries.run(id, visit.query.get("at"))
    start = max(visit.number("events", 1) - 1, 0) * PAGE_SIZE
    story = queries.replay(run.id, window=slice(start, start + PAGE_SIZE))
    index = [step.position for step in story.steps].index(run.position)
    return Page(
        "timeline",
        **report_context(queries, visit, run),
        story=story,
        index=index,
        event_pager=Pager(visit, story.steps[index].event_count, "events"),
    )


@get("/runs/{id:str}/files/{part:str}", guards=[SignedIn()])
@drawn
def download_file(queries: Given[Queries], visit: Given[Visit], id: FromPath[str], part: FromPath[str]) -> Reply:
    """An uploaded file, which the browser saves and never renders."""
    file = queries.file(id, part)
    return Reply(file.data, "application/octet-stream", headers=attachment(file.name))


@get("/runs/{id:str}/export/{format:str}", guards=[SignedIn()])
@drawn
def download_run(queries: Given[Queries], visit: Given[Visit], id: FromPath[str], format: FromPath[str]) -> Streamed:
    """The evidence bundle or the PDF."""
    return download_reply(export_run(queries, id, format))


def heading_context(queries: Queries, run: Run, at: str | None = None) -> dict[str, Any]:
    """What the top of each of a run's pages shows."""
    moment = queries.view.as_of(at).moment()
    report = load_report(run, queries.view.registry, queries.view.bodies, slice(PAGE_SIZE), moment)
    report.cautions = [] if at else queries.cautions(run)
    knows_of_holds = queries.principal.on(run.submitted.sheet).scope(*PEOPLE_READERS)
    holds = holds_on_run(queries.view.registry, run) if knows_of_holds else []
    return {"report": report, "why": why(report), "as_of": moment, "holds": holds}


def report_context(queries: Queries, visit: Visit, run: Run) -> dict[str, Any]:
    """The heading, with a page each of findings, undecided rules and corrections."""
    context, assessment = heading_context(queries, run, visit.query.get("at")), assessment_of(run)
    totals = {
        "findings": len(assessment.flags),
        "undecided": len(assessment.undecided),
        "corrections": len(run.corrections),
    }
    context["pagers"] = pagers = {name: Pager(visit, total, name) for name, total in totals.items()}
    for name, pager in pagers.items():
        report = context["report"]
        if pager.number > 1:
            report = load_report(run, queries.view.registry, queries.view.bodies, pager.window, context["as_of"])
        context[name] = getattr(report, name)
    context["workings"] = workings = _workings(queries, run, context["findings"])
    context["scales"] = {
        pair: miss_scale(run.sheet.by_id[pair[0]], working.relative_miss)
        for pair, working in workings.items()
        if working.relative_miss is not None
    }
    return context


def _deciders(run: Run, rules: Sequence[Rule]) -> dict[str, str]:
    """Whose word the current outcomes of each rule are."""
    sources = {(outcome.rule, outcome.source) for outcome in run.outcomes.values()}
    named = {rule.id: [who for source, who in _DECIDERS.items() if (rule.id, source) in sources] for rule in rules}
    return {rule_id: " and ".join(who) or "nobody yet" for rule_id, who in named.items()}


def _workings(queries: Queries, run: Run, findings: list[Finding]) -> dict[Pair, Working]:
    flags = (run.outcomes[found.rule, found.subject] for found in findings)
    pairs = [(flag.rule, flag.subject) for flag in flags if flag.source == "engine" and not flag.missing_input]
    document = small_document(queries, run) if pairs else None
    if document is None:
        return {}
    # Only the rules on this page are worked out, with those that define what calc() means.
    shown = {rule for rule, _ in pairs}
    needed = tuple(rule for rule in run.sheet.rules if rule.id in shown or (rule.math and rule.math.calc))
    return explain(replace(run.sheet, rules=needed), document, date_of(run.submitted.time), set(pairs))


router = Router("/", route_handlers=[report_page, document_page, timeline_page, download_file, download_run])
