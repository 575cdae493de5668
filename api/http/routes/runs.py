"""Runs: submitting, reading and reviewing them."""

import msgspec
from litestar import Router, get, post
from litestar.params import FromPath, JSONBody, RawBody

from api.http.call import Bearer, Call, Given, quick, raw, slow
from api.http.openapi import Upload
from api.http.parameters import AtQuery, PageQuery
from api.http.replies import JSON, MULTIPART, Reply, attachment
from api.http.requests import parts_by_name
from api.inputs import by_name
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.drafts import File, Submission, read_submission
from ledger.commands.requests import DecisionRequest, OutcomesRequest, RunRequest
from ledger.domain.access import REPORT_READERS, RUN_READERS
from projections.analysis.comparison import Comparison
from projections.analysis.history import Baseline, History
from projections.index.listing import RunPage
from projections.replay import Replay
from projections.report import Report
from sheets.errors import Invalid
from sheets.readers.documents.names import UNNAMED


class RunForm(msgspec.Struct):
    """A run with files: `run` is its JSON, and `file`, a tool's report, and `attachment` may repeat.

    `document` is the document as a file, and a part `document.NAME` is one that rules read as NAME.
    """

    run: RunRequest
    document: Upload | None = None
    file: list[Upload] = []
    attachment: list[Upload] = []


class ComparisonQuery(AtQuery, frozen=True, kw_only=True):
    """Without `before`, `baseline` picks the `previous` or the last `approved` run of the same sheet and target."""

    after: str
    before: str | None = None
    baseline: Baseline = "previous"


@post(
    "/v1/runs", guards=[Bearer("submitter", "approver")], takes={JSON: RunRequest, MULTIPART: RunForm}, middleware=[raw]
)
async def submit_run(request: Call, commands: Given[Commands], body: RawBody) -> Report:
    """Submit a document, outcomes or a tool's report. An approver may only submit a run that supersedes another."""
    if request.parts is None:
        return await commands.submit(await request.decode(read_submission, body))
    return await commands.submit(await request.decode(_read_form, request.parts))


def _read_form(form: list[tuple[str, File]]) -> Submission:
    named = [(name.removeprefix("document."), file) for name, file in form if name.startswith("document.")]
    others = [part for part in form if not part[0].startswith("document.")]
    parts = parts_by_name(others, "run", "document", "file", "attachment")
    documents = by_name([*((UNNAMED, file) for file in parts["document"]), *named])
    if len(parts["run"]) != 1:
        raise Invalid("is required, once", "run")
    return read_submission(parts["run"][0].data, parts["file"], parts["attachment"], documents)


@get("/v1/runs", guards=[Bearer(*RUN_READERS)])
@quick
def list_runs(queries: Given[Queries], params: Given[PageQuery]) -> RunPage:
    """List runs, newest first. A submitter sees its own."""
    return queries.runs(params.chosen(), params.limit, params.cursor, params.at)


@get("/v1/runs/{id:str}", guards=[Bearer(*REPORT_READERS)])
@quick
def get_run(queries: Given[Queries], id: FromPath[str], params: Given[AtQuery]) -> Report:
    """The report of a run, now or as it stood."""
    return queries.report(id, params.at)


@get("/v1/runs/{id:str}/replay", guards=[Bearer(*RUN_READERS)])
@slow
def replay_run(queries: Given[Queries], id: FromPath[str], params: Given[AtQuery]) -> Replay:
    """How the verdict was reached, one command at a time."""
    return queries.replay(id, params.at)


@get("/v1/runs/{id:str}/files/{part:str}", guards=[Bearer(*RUN_READERS)], gives={"application/octet-stream": bytes})
@slow
def get_run_file(queries: Given[Queries], id: FromPath[str], part: FromPath[str]) -> Reply:
    """A run's document, tool's report or attachment, byte for byte. The report's `files` names the parts."""
    file = queries.file(id, part)
    return Reply(file.data, "application/octet-stream", headers=attachment(file.name))


@post("/v1/runs/{id:str}/outcomes", guards=[Bearer("submitter", "approver")], may_append_nothing=True)
async def record_outcomes(commands: Given[Commands], id: FromPath[str], data: JSONBody[OutcomesRequest]) -> Report:
    """Add, settle or correct outcomes. If all equal the current ones, nothing is appended."""
    return await commands.record_outcomes(id, data)


@post("/v1/runs/{id:str}/approvals", guards=[Bearer("approver", "relay")], middleware=[raw])
async def decide_run(commands: Given[Commands], id: FromPath[str], data: JSONBody[DecisionRequest]) -> Report:
    """Approve, reject, escalate or withdraw, naming the basis that you saw."""
    return await commands.record_decision(id, data)


@get("/v1/comparisons", guards=[Bearer(*RUN_READERS)])
@slow
def compare_runs(queries: Given[Queries], params: Given[ComparisonQuery]) -> Comparison:
    """Compare two runs. There is a delta only if both assessed the same things under the same rules."""
    return queries.compare(params.before, params.after, params.at, params.baseline)


@get("/v1/history", guards=[Bearer(*RUN_READERS)])
@slow
def get_history(queries: Given[Queries], params: Given[PageQuery]) -> History:
    """The runs of a target, split wherever they stop being comparable."""
    return queries.history(params.chosen(), params.limit, params.cursor, params.at)


router = Router(
    "/",
    route_handlers=[
        submit_run,
        list_runs,
        get_run,
        replay_run,
        get_run_file,
        record_outcomes,
        decide_run,
        compare_runs,
        get_history,
    ],
    tags=["runs"],
)
