"""The review inbox, and the page on which an approver settles rules and signs a decision."""

from typing import NamedTuple, get_args
from urllib.parse import quote, unquote

from litestar import Router, get, post
from litestar.params import FromPath
from msgspec.structs import replace

from api.http.call import Given
from api.http.replies import Reply
from api.http.requests import convert, whole_number
from api.service.commands import Commands
from api.service.inbox import waiting_for_me
from api.service.queries import Queries
from api.web.pages.run import report_context
from api.web.paging import PAGE_SIZE, paged
from api.web.rendering import Page
from api.web.routing import Shown, SignedIn, again, drawn, redraw
from api.web.signing import signable, signing_given
from api.web.visit import Visit
from ledger.commands.requests import DecisionRequest, OutcomesRequest
from ledger.domain.access import RUN_READERS
from ledger.domain.cautions import own_cautions
from ledger.domain.events import ApprovalRecorded, Decision, Event, RuleOutcomeRecorded
from ledger.domain.run import Pair, Run
from ledger.domain.run_policy import check_run_command, is_excuse, needs_reason
from ledger.errors import Unsigned
from projections.replay import Step
from projections.report import assessment_of
from projections.reviewing.inbox import QUEUES
from projections.summary import RunFilter
from sheets.errors import Invalid, VerdictError
from sheets.model import Rule
from sheets.outcomes import OPEN, is_flag

_OUTCOME = "outcome:"
_WITH_REASON = {"reason": b""}


class _Choice(NamedTuple):
    field: str
    rule: Rule
    subject: str
    status: str
    excuses: bool
    refusal: str | None


@get("/review", guards=[SignedIn(*RUN_READERS)])
@drawn
def inbox(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """The runs that wait for this person, a queue at a time. It opens at the first queue that has any."""
    queues = {queue: waiting_for_me(queries, RunFilter(review=queue), PAGE_SIZE) for queue in QUEUES}
    first = next((queue for queue in QUEUES if queues[queue].items), QUEUES[0])
    chosen, cursor = convert({"review": visit.query.get("review", first)}, RunFilter), visit.number("cursor", 0)
    is_first_page = chosen.review in queues and not cursor
    found = queues[chosen.review or first] if is_first_page else waiting_for_me(queries, chosen, PAGE_SIZE, cursor)
    return Page("inbox", found=found, shown=chosen.review, queues=queues)


@get("/runs/{id:str}/review", guards=[SignedIn("approver")])
@drawn
def review_page(queries: Given[Queries], visit: Given[Visit], id: FromPath[str]) -> Page:
    """One form holds the answers and the decision, with the basis of the very run that is shown beside it."""
    run = queries.run(id)
    undecided = assessment_of(run).undecided
    unsettled = [pair for pair in undecided if run.has_report or run.sheet.by_id[pair[0]].kind != "reported"]
    correctable = [
        pair
        for pair, outcome in run.outcomes.items()
        if (outcome.source == "approver" and outcome.status not in OPEN)
        or (outcome.source != "engine" and is_flag(outcome))
    ]
    (to_settle, settle_pager), (to_correct, correct_pager) = (
        paged(visit, unsettled, "settle"),
        paged(visit, correctable, "correct"),
    )
    off_page = {*unsettled, *correctable} - {*to_settle, *to_correct}
    decisions = {
        decision: ApprovalRecorded(
            decision=decision,
            basis=run.basis,
            content=_WITH_REASON,
            despite=own_cautions(run) if decision == "approve" else (),
        )
        for decision in get_args(Decision)
    }
    context = report_context(queries, visit, run)
    return Page(
        "review",
        **context,
        to_settle=[_choice(queries, run, pair) for pair in to_settle],
        to_correct=[_choice(queries, run, pair) for pair in to_correct],
        off_page={_field(pair): status for pair, status in _answers(visit).items() if pair in off_page},
        settle_pager=settle_pager,
        correct_pager=correct_pager,
        refusals={decision: _refusal(queries, run, event) for decision, event in decisions.items()},
        needs_reason=needs_reason(run, "approve") or bool(context["report"].cautions),
        changes=_changes(queries, visit, run),
    )


@post("/runs/{id:str}/outcomes", guards=[SignedIn("approver")])
@again(review_page)
@signable
async def settle(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Shown:
    """Record the answers that were given. A decision that was begun stays on the page."""
    outcomes = [
        {"rule": rule, "subject": subject, "status": status} for (rule, subject), status in _answers(visit).items()
    ]
    if not outcomes:
        raise Invalid("choose an answer for at least one rule")
    fields = {"outcomes": outcomes, "basis": visit.field("basis"), "reason": visit.form.get("note")}
    request = replace(convert(fields, OutcomesRequest), signing=signing_given(visit))
    try:
        report = await commands.record_outcomes(id, request)
    except Invalid as refusal:
        raise Invalid(refusal.cause, "note") if refusal.field == "reason" else refusal from None
    notice = "Your answers are recorded." if report.receipt else "Nothing changed: those answers already stood."
    visit.form = {name: visit.form[name] for name in ("decision", "reason") if name in visit.form}
    if not visit.form:
        return visit.redirect(f"/runs/{report.id}/review", notice)
    visit.leave_notice(notice)
    return await redraw(review_page, visit=visit, id=id)


@post("/runs/{id:str}/decision", guards=[SignedIn("approver")])
@again(review_page)
@signable
async def decide(commands: Given[Commands], visit: Given[Visit], id: FromPath[str]) -> Reply:
    """Sign a decision on the run as it was shown."""
    if _answers(visit) or visit.form.get("note", "").strip():
        raise Invalid(
            "your answers and note are not recorded yet, so nothing was signed; "
            "choose “Record the answers” first, or take them back"
        )
    fields = {name: visit.field(name) for name in ("decision", "basis", "seen")} | {"reason": visit.form.get("reason")}
    report = await commands.record_decision(id, replace(convert(fields, DecisionRequest), signing=signing_given(visit)))
    return visit.redirect(f"/runs/{report.id}", f"Your decision is recorded at position {report.position:,}.")


def _answers(visit: Visit) -> dict[Pair, str]:
    """The status that the form gives to each rule and subject."""
    given = (
        (name.removeprefix(_OUTCOME).partition("/"), status)
        for name, status in visit.form.items()
        if name.startswith(_OUTCOME)
    )
    return {(unquote(rule), unquote(subject)): status for (rule, _, subject), status in given}


def _field(pair: Pair) -> str:
    return _OUTCOME + "/".join(quote(part, safe="") for part in pair)


def _choice(queries: Queries, run: Run, pair: Pair) -> _Choice:
    rule, subject = pair
    trial = RuleOutcomeRecorded(
        rule=rule, subject=subject, status="pass", evidence="direct", source="approver", content=_WITH_REASON
    )
    trial = replace(trial, excused=is_excuse(run, trial))
    status = run.outcomes[pair].status if pair in run.outcomes else "not_evaluated"
    return _Choice(_field(pair), run.sheet.by_id[rule], subject, status, trial.excused, _refusal(queries, run, trial))


def _refusal(queries: Queries, run: Run, event: Event) -> str | None:
    """What the ledger would say against this event, so that the form offers only what it would take."""
    placed = replace(event, actor=queries.principal.id, position=queries.view.position + 1)
    try:
        check_run_command(queries.view.registry, queries.principal, run, [placed])
    except Unsigned:
        return None
    except VerdictError as error:
        return error.cause
    return None


def _changes(queries: Queries, visit: Visit, run: Run) -> list[Step]:
    """What happened since a refused form was drawn. It is shown whatever the refusal, since the basis is renewed."""
    seen = whole_number(visit.form.get("seen", str(run.position)), "seen")
    if seen >= run.position:
        return []
    return [step for step in queries.replay(run.id, window=slice(PAGE_SIZE)).steps if step.position > seen]


router = Router("/", route_handlers=[inbox, review_page, settle, decide])
